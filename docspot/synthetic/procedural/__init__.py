"""Procedural training data, in which both the symbol classes and the drawing style are random.

1. `symbol_generators`: random symbol designs.
2. `hard_negatives`: families of near-identical classes. `distinctness`: the test that two classes differ.
3. `styles`, `clutter`: per-page and per-class parameters, and the objects around each instance.
4. `training_pages`: annotated pages. `overprinted_sheets`: a set for fitting the score.
"""
