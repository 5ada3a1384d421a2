"""The handlers under `/api`.

`state` reads the review state and `review` changes it; `images` serves thumbnails, tiles and crops; `files`
handles uploads and exports; `legend` reads legends; `similar` serves nearest neighbors and groups.
"""
