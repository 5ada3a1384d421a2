"""Finds the indexed pages that a query is an image of, in whole or in part.

- `page_image`: a page's stored image at a reduced resolution.
- `feature_segment`, `feature_cache`: the local features of all pages, in files beside the index.
- `matching`: shortlists pages by those features, and verifies each by registration.
"""
