"""Retrieval of similar graphs with a hypergraph (Jouili and Tabbone).

1. `signatures` describes each node and its neighborhood by one row of numbers.
2. `distance` compares two graphs by an optimal assignment of their signatures.
3. `embedding` maps a graph to a histogram, whose distance approximates the graph distance cheaply.
4. `collection` holds the embeddings of a set of graphs, and caches signatures and distances.
5. `prototypes` partitions the collection into clusters.
6. `hypergraph` extends the clusters to overlapping hyperedges, and updates them incrementally.
7. `knn_search` finds the k nearest graphs of a query.
"""
