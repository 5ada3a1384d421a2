"""Searches over one index. Functions here take a `SearchContext` or a repository, never an `Archive`.

- `context`, `page_access`: the open index, and one page's image and text.
- `queries`, `crop_loader`, `page_query_loader`: from what the user names to an image or a graph.
- `symbol_search`: detect symbols on each page, then score them over all pages.
- `labeling`: the stages that read text.
- `legends`, `sheet_names`: a legend as a library; the numbers and titles of indexed pages.
- `filters`, `results`: filter hits, and return them.
- `subgraph_search`, `subgraph_results`: find subgraphs in an index of graphs.
- `similarity_search`: nearest pages, and groups of pages.
- `originals`: the pages that a part, a photo or a revision is an image of.
"""
