"""Turns an `example.SymbolExample` into a `model.Template`.

`example_template` separates the symbol from the rest of its box with `isolation`, and adds its paths.
For the resulting crop, `builder` calls these stages:

1. `preprocessing`: normalizes and vectorizes the crop.
2. `foreground`: estimates which pixels belong to the symbol.
3. `query_terms`: selects the words and frames that are looked up in the index.
4. `sample_points`: selects the points at which a pose is checked.
5. `symmetry`: finds exact symmetries and near-symmetries.
6. `marker_locations`: finds where arrowheads and bubbles are checked.
"""
