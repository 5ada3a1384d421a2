"""SQLite storage: the index file and the `.review` file next to it. No other package contains SQL.

- `connection`: connections, transactions, the writer lock and error translation, for both files.
- `schema`: all DDL, format versions, blob names and setting keys.
- `migration`: upgrading an index of an older format.
- `blob_integrity`: checksums and content digests.
- `page_repository`: opening an index; its pages, blobs and settings.
- `document_repository`: documents and skipped items, and every write to pages.
- `page_cache`: optional results of searches, by page.
- `hypergraph_repository`, `shard_repository`: the derived indexes.
- `review_repository`: saved symbols and decisions, with undo.
- `path_mapping`: stored paths, and their resolution after the index has moved.
- `text_codec`: the text blob of a page.
"""
