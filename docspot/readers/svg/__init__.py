"""Reads SVG as a browser shows it.

- `reader`: the page, with its background and its working resolution.
- `document`: parses the XML, and removes links to other files.
- `scene`: traverses the document; yields a simplified copy for the renderer, the shapes and the text.
- `styles`: the CSS cascade, custom properties and colors.
- `geometry`: lengths, transforms, viewports and the outlines of basic shapes.
- `text_layout`, `flowed_text`: the boxes of words; HTML labels and flowed text as `text` elements.
- `renderer`: rasterizes markup with resvg.
"""
