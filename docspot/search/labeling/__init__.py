"""The stages of a symbol search that read text.

- `page_loader`: an indexed page's text sources, with the results of OCR cached in the index.
- `example_text`: a query's labels, and its graphic without them.
- `pipeline`, `label_stage`, `color_stage`: between detection and competition, compare labels and colors.
- `tagging`: the `tag` of each hit.
"""
