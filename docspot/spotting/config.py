"""The detector's page-level thresholds, with one dataclass for each stage and a switch for each optional one.

"Similarity" is `Detections.similarity`. Constants that are compiled into a kernel are defined beside it.
"""

from dataclasses import dataclass

ACCEPT_THRESHOLD = 0.5  # the minimum score of an accepted hit


@dataclass(frozen=True)
class ScaleConfig:
    """Which sizes the strict search covers, and which of its detections seed the focused search."""

    # Of the crop's size: 0.3 to 4, with a tenth more for the error of a vote.
    min_scale: float = 0.27
    max_scale: float = 4.4
    # Of the size at which the symbol has the page's stroke width.
    min_stroke_scale: float = 0.4
    max_stroke_scale: float = 3.0
    min_size: float = 8.0  # page pixels; a smaller instance has too few edges to align
    size_ratio: float = 1.35  # sizes within this ratio of the crop's are likely

    # A candidate is verified if it has enough support: orientation score + vote_weight * log(vote count).
    vote_weight: float = 0.1
    min_likely_support: float = 0.8
    min_support: float = 1.15  # at other sizes
    min_probe_support: float = 0.95  # suffices for the best `probe_count` candidates of each other size
    probe_count: int = 2

    # A seed meets all of these limits.
    max_missing_fraction: float = 0.2
    max_distortion: float = 0.15  # see `compute_distortions`
    ncc_per_stroke_offset: float = 0.08  # added to the correlation, which another line width lowers
    max_stroke_offset: float = 1.5  # template pixels; a larger offset adds no more
    min_ncc: float = 0.8
    min_ambiguous_ncc: float = 0.88  # in text and at other sizes than the crop's: both often match falsely
    same_size_ratio: float = 1.08  # a seed within this ratio has the crop's size
    max_ncc_deficit: float = 0.05  # at other sizes: below the best seed of such a size


@dataclass(frozen=True)
class VerificationConfig:
    """How verified poses are compared, and which are passed to the classifier."""

    location_radius: float = 0.1  # of the symbol's size: poses with centers this close compete
    max_missing_difference: float = 0.03  # between two poses at one location that are both kept
    high_similarity: float = 0.88  # a detection above this is clear: its pose needs no second search

    # The limit on `Detections.match_cost` rises with complexity and size, since simple or small symbols have
    # many false matches of high cost.
    base_cost: float = 0.1
    focused_base_cost: float = 0.33  # replaces `base_cost` near the size of a seed
    cost_per_complexity: float = 0.02
    cost_per_octave: float = 0.16  # for each doubling of the effective size from `base_size`
    base_size: float = 10.0  # page pixels

    # A detection this close to one of a much lower cost is the same instance in a wrong pose.
    overlap_radius: float = 0.25  # of the effective size
    max_overlap_cost_difference: float = 0.15


@dataclass(frozen=True)
class FocusedSearchConfig:
    """The relaxed search at the seeds' sizes, for distorted, crossed and partly covered instances."""

    max_unseeded_size: float = 20.0  # pixels; a crop of a smaller effective size is its own seed
    distinct_size_ratio: float = 1.25  # seeds within this ratio share one search
    size_ratio: float = 1.35  # the search covers the sizes within this ratio of its seed's
    vote_relaxation: float = 0.07  # subtracted from the thresholds on the orientation score
    # The search effort of `refine_poses` rises from 0 to 1 over this range of `Template.complexity`: what
    # remains of a simple symbol with more strokes missing occurs everywhere.
    effort_complexity_range: tuple[float, float] = (2.0, 4.0)


@dataclass(frozen=True)
class DenseSearchConfig:
    """When and how the template is matched at every pixel, to find instances that got no votes."""

    enabled: bool = True

    # It runs for each clear seed that is small or faint, since such strokes fragment in vectorization.
    min_seed_ncc: float = 0.88
    min_text_seed_ncc: float = 0.95  # a row of small instances is often labelled as text
    max_size: float = 32.0  # page pixels, of the effective size
    min_complexity: float = 2.5  # of a small symbol; crossing lines alone imitate a simpler one
    max_blob_size: float = 7.0  # stroke widths; a symbol this compact has no reliable pairs, however simple
    # It also runs at any size if clutter costs a clear seed this much correlation: the page overprints them.
    min_clutter_loss: float = 0.15
    faint_intensity: float = 80  # of 255
    distinct_size_ratio: float = 1.15  # seeds within both of these ratios share one search
    distinct_intensity_ratio: float = 2.0

    min_symbol_size: float = 22.0  # pixels; the page is downsampled until the symbol is under twice this
    min_foreground: float = 0.4  # of the template's intensity: a fainter pixel counts as background
    min_contrast: float = 0.6  # between foreground and background points, as a fraction of the template's


@dataclass(frozen=True)
class PathMatchingConfig:
    """Which instances of a query's vector paths become detections."""

    enabled: bool = True
    min_scale: float = 0.29  # of the query's size: 0.3 to 4, with a margin for rounded coordinates
    max_scale: float = 4.1
    min_size: float = 5.0  # page pixels; rounding leaves no shape to a smaller figure
    max_extra_length: float = 0.5  # of the query's; with more, the paths are a part of a hatch or a table
    match_bonus: float = 0.5  # missing fraction that `path_match` outweighs, between poses at one location
    max_source_missing_fraction: float = 0.2  # at the position of the query's box, on any page


@dataclass(frozen=True)
class PoseCorrectionConfig:
    """When poses that may have converged to a near-symmetry of the symbol are corrected."""

    enabled: bool = True
    min_similarity: float = 0.65  # a detection above this may be a true instance in a wrong pose


@dataclass(frozen=True)
class ScoringConfig:
    """Which detections are classified, and which of those are reported."""

    min_prefilter_logit: float = -7.0  # a detection below it is classified only if its paths match
    min_reported_score: float = 0.02  # of a near miss


@dataclass(frozen=True)
class DetectorConfig:
    """The configuration of every stage, in pipeline order."""

    scale: ScaleConfig = ScaleConfig()
    verification: VerificationConfig = VerificationConfig()
    focused_search: FocusedSearchConfig = FocusedSearchConfig()
    dense_search: DenseSearchConfig = DenseSearchConfig()
    path_matching: PathMatchingConfig = PathMatchingConfig()
    pose_correction: PoseCorrectionConfig = PoseCorrectionConfig()
    scoring: ScoringConfig = ScoringConfig()


DEFAULT_CONFIG = DetectorConfig()
