"""Subgraph spotting in attributed graphs (Luqman et al.): filter by an inverted index, then verify exactly.

Indexing:
1. `attribute_encoder` converts attributes to a numeric matrix.
2. `edge_vocabulary` assigns a word to each edge and its two nodes.
3. `shard` holds a batch of graphs and the inverted index of their words.

Searching:
1. `query` converts a query graph to attribute bounds, and lists the edits that define near misses.
2. `search` selects the candidate graphs that contain the query's words.
3. `planner` chooses the order in which nodes and edges are matched.
4. `matcher` enumerates the matches by backtracking.
"""
