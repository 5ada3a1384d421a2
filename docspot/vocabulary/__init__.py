"""Quantizes the features of 2-node subgraphs to words, after Luqman et al.

- `vocabulary`: the entry point, and the model file format.
- `training`: learns a model, using the next three modules.
- `discretization`: fuzzy intervals, and the bins of each feature.
- `clustering`: agglomerative clustering of the embedded pairs; each cluster is a word.
- `naive_bayes`: ranks words for a pair, from 8-bit probability tables.
"""
