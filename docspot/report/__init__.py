"""Search results as tables, images and files, and their evaluation.

- `tables`, `page_labels`: count rows and JSON lines, with short names for pages.
- `pictures`, `png_writer`, `output_directory`: write the images of a search to a managed directory.
- `rendering`: draws those images.
- `exports`: CSV, Excel, PDF, COCO and HTML files.
- `changes`: the overlays and exports of a comparison.
- `coco`, `evaluation`: read ground truth, and score hits against it.
"""
