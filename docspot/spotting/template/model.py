"""One example of a symbol, prepared for each stage of the search."""

from dataclasses import dataclass, replace

from docspot.spotting.classification.patches import PatchSampler
from docspot.spotting.template.query_terms import QueryTerms
from docspot.spotting.template.symmetry import NearSymmetries
from docspot.spotting.vector_matching.model import PathTemplate
from docspot.spotting.verification.alignment import AlignmentPoints
from docspot.utils.array_types import FloatArray

MIN_RELIABLE_DPI = 100  # programs write 72 or 96 into any image, whatever it shows


@dataclass(frozen=True)
class Template:
    """Lengths are in template pixels and positions are relative to the symbol's center, unless stated."""

    scale: float  # template pixels per pixel of the user's crop
    size: float  # the symbol's longer side
    effective_size: float  # `size`, or less for an elongated symbol; it sets the resolution that is needed
    stroke_width: float
    center: FloatArray  # shape (2,): the symbol's center in pixels of the user's crop
    patch_sampler: PatchSampler
    query_terms: QueryTerms
    orientation_points: FloatArray  # see `select_orientation_points`
    points: FloatArray  # shape (N, 7): every point that is checked; `edge_search` names the columns
    neighborhood_weights: FloatArray  # shape (N, K): each column averages the points around one
    point_columns: AlignmentPoints  # the control points, background points and `points`, transposed
    planes: FloatArray  # shape (planes, height, width); `residuals` names the planes
    flat_planes: FloatArray  # see `flatten_planes`
    origin: FloatArray  # shape (2,): the symbol's center in `planes`
    symmetries: FloatArray  # shape (S, 2, 2): transforms that leave the symbol unchanged, the identity first
    near_symmetries: NearSymmetries
    foreground_area: float  # weighted by the foreground weights
    # Known only for a box on a page.
    paths: PathTemplate | None = None
    source_pose: FloatArray | None = None  # shape (6,): where the symbol is on that page
    dpi: float | None = None  # of the user's crop
    expected_scale: float = 1.0  # page pixels per pixel of the crop, if both have the same size on paper

    @property
    def complexity(self) -> float:
        """The total stroke length over `size`. The lower it is, the likelier is an accidental match."""
        return self.foreground_area / (self.size * max(self.stroke_width, 1.5))

    @property
    def crop_size(self) -> float:
        """The symbol's longer side in pixels of the user's crop, at the page's resolution."""
        return self.size / self.scale * self.expected_scale

    def adapt_to_resolution(self, page_dpi: float | None) -> Template:
        """Return the template with the `expected_scale` for a page, if both resolutions are known."""
        if self.dpi is None or page_dpi is None or min(self.dpi, page_dpi) < MIN_RELIABLE_DPI:
            return self
        return replace(self, expected_scale=page_dpi / self.dpi)
