"""The text of a page, from its text layer or by OCR. Nothing here knows of the index.

- `ocr_networks`: the detection and recognition networks that the rapidocr package ships.
- `ocr`: from an image to words, at any text size and angle.
- `components`, `enclosed_text`: ink that can be characters, and reading it inside a symbol.
- `page_text`: the words in a region of a page.
- `blocks`, `tags`: from words to labels of several lines, and their assignment to hits.
- `leaders`, `tag_reader`: tags on pages that need OCR, also at the end of a leader.
- `crop_text`, `labels`: the text in a query's crop, and which of it an instance must bear.
- `label_verifier`, `pattern_search`: whether a hit bears a label, by its text or else by its pixels.
"""
