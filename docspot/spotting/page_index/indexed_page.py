"""The blobs that the index stores for a page, and the view of them that a search uses."""

from collections.abc import Mapping
from functools import cached_property
from typing import Self

from docspot.readers.page import VectorPaths
from docspot.spotting.page_index.orientation_maps import allocate_orientation_maps
from docspot.spotting.page_index.postings import decode_postings, encode_postings
from docspot.spotting.page_index.tiles import TilePyramid, encode_tiles
from docspot.spotting.page_index.vector_paths import DecodedPaths, decode_vector_paths, encode_vector_paths
from docspot.spotting.vector_matching.geometry import PathGeometry, build_path_geometry
from docspot.spotting.verification.clutter import compute_segment_bounds
from docspot.vectorization.pipeline import VectorizedPage
from docspot.vocabulary.vocabulary import Vocabulary

# Blob names in the index.
POSTINGS_BLOB = "postings"
TILES_BLOB = "tiles"
PATHS_BLOB = "strokes"


class IndexedPage:
    """A lazy view of the blobs from `encode_page_blobs`. It caches results, and is not thread-safe."""

    def __init__(
        self,
        postings_blob: bytes,
        tiles_blob: bytes,
        paths_blob: bytes | None = None,
        dpi: float | None = None,
    ) -> None:
        self.dpi = dpi
        self.tiles = TilePyramid(tiles_blob)
        self.shape = self.tiles.shape
        self.postings, self.stroke_width = decode_postings(postings_blob)
        self.node_table = self.postings.node_table
        self.segment_bounds = compute_segment_bounds(self.node_table)
        self.orientation_maps = allocate_orientation_maps(self.node_table, self.shape, owner=self)
        self._paths_blob = paths_blob

    @classmethod
    def from_blobs(cls, blobs: Mapping[str, bytes]) -> Self:
        """Create the view from blobs keyed by their names in the index."""
        return cls(blobs[POSTINGS_BLOB], blobs[TILES_BLOB], blobs.get(PATHS_BLOB))

    @cached_property
    def path_geometry(self) -> PathGeometry | None:
        """The strokes and the segment grid of a vector page, or None for a raster page."""
        paths = self.vector_paths
        return paths and build_path_geometry(paths.points, paths.pen_states, self.shape)

    @cached_property
    def vector_paths(self) -> DecodedPaths | None:
        """The paths of a vector page, or None for a raster page."""
        return decode_vector_paths(self._paths_blob) if self._paths_blob else None


def encode_page_blobs(
    vectorized_page: VectorizedPage, vocabulary: Vocabulary, vector_paths: VectorPaths | None = None
) -> dict[str, bytes]:
    """Return the blobs that the index stores for a page, keyed by name."""
    blobs = {
        POSTINGS_BLOB: encode_postings(vectorized_page, vocabulary),
        TILES_BLOB: encode_tiles(vectorized_page.foreground),
    }
    if vector_paths is not None and len(vector_paths.pens):
        blobs[PATHS_BLOB] = encode_vector_paths(vector_paths, vectorized_page.foreground.shape)
    return blobs


def build_indexed_page(vectorized_page: VectorizedPage, vocabulary: Vocabulary) -> IndexedPage:
    """Index a raster page in memory."""
    return IndexedPage.from_blobs(encode_page_blobs(vectorized_page, vocabulary))
