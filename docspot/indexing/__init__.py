"""Adding documents to an index and removing them. `pipeline.index_paths` runs these stages:

1. `discovery`: walk the input paths.
2. `change_detection`: compare the files with the index.
3. `repair`: make damaged pages pending.
4. `scheduler`: submit the pending pages to an executor, which runs `page_analysis` on each.
5. `batch_writer`: commit the results periodically.
6. `derived_indexes`: update `shard_index` (subgraph search) and `retrieval_index` (similar pages).

`graph_ingestion` adds in-memory graphs, `removal` deletes documents, and `results` holds the result types.
"""
