"""Seeded generators of technical drawings, with ground truth for every symbol instance.

They produce the samples, the default vocabulary, the training data, the tests' inputs and archives of any
size. A seed determines every output byte, so the order of random draws is part of the behavior.

1. `shapes`, `stroke_font`, `canvas`: geometry, text and the sheet that records annotations.
2. `diagrams`: realistic sheets from a fixed symbol library. `procedural`: training data from random symbols.
3. `rendering`, `degradation`: PDF and raster output, and simulated scan damage.
4. `datasets`: directories of pages, queries and COCO annotations (`python -m docspot.synthetic`).
"""
