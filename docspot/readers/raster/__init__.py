"""Reads raster images with Pillow.

- `reader`: the pages of an image file, oriented and converted to 8 bits.
- `decoding`: opens a file, so that large metadata or one unsupported TIFF frame does not reject it.
- `group4`: validates CCITT Group 4 data, whose damage Pillow does not report.
"""
