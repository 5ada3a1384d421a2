"""The review page: a local HTTP server over `Archive`, with the browser client in `static/`.

A request passes through `server` (socket and application), `auth` (token check) and a handler in `routes`.
Handlers share a `session`, which owns the `background_worker`, the `tab_history` and the `tile_cache`.
`uploads` stores dropped drawings, and `schemas` defines the JSON of the API.
"""
