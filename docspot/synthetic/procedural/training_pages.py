"""Training pages: instances of random symbol classes among wires, walls and text, in a random style.

Lengths are in pixels: one sheet unit is rendered as one pixel.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

import numpy as np

from docspot.synthetic.canvas import MM_PER_INCH, Sheet
from docspot.synthetic.degradation import degrade_image
from docspot.synthetic.procedural.clutter import (
    InstanceGeometry,
    draw_background,
    draw_distractor,
    draw_instance_context,
)
from docspot.synthetic.procedural.hard_negatives import SymbolClass, SymbolLibrary, generate_distinct_classes
from docspot.synthetic.procedural.sampling import sample_log_uniform
from docspot.synthetic.procedural.styles import (
    ClassStyle,
    PageStyle,
    perturb_page_style,
    sample_class_style,
    sample_page_style,
)
from docspot.synthetic.rendering import rasterize_sheet
from docspot.synthetic.shapes import Shape, Stroke, compute_bounds, fill_stroke, make_line
from docspot.utils.array_types import FloatArray, GrayImage

_MIN_SYMBOL_SIZE = 12.0  # pixels, of the longer side
_GRID_PITCH_RATIO = 2.6  # typical symbol sizes between the centers of adjacent cells
_SUPERSAMPLING_FACTOR = 2  # for pages with thin strokes
_ROUND_LINE_STYLE = "1 J 1 j"  # PDF operators for line caps and joins
_MITERED_LINE_STYLE = "0 J 0 j 3 M"


@dataclass(frozen=True, eq=False)
class SymbolInstance:
    """The ground truth of one instance, in page coordinates."""

    class_id: int
    body: Shape
    leads: Shape  # the wire segments that the box includes
    stroke_width: float
    canonical_points: FloatArray  # (N, 2); the vertices of the class's canonical design, without jitter

    @property
    def box(self) -> FloatArray:
        """The bounding box as x0, y0, x1, y1, including the leads and the stroke width."""
        return np.array(compute_bounds((*self.body, *self.leads), self.stroke_width / 2))


@dataclass(frozen=True, eq=False)
class TrainingPage:
    image: GrayImage
    instances: list[SymbolInstance]


class _StyledClass(NamedTuple):
    class_id: int
    designs: SymbolClass
    style: ClassStyle


def generate_training_pages(
    seed: int, class_count: int, column_count: int, library: SymbolLibrary = ()
) -> Iterator[TrainingPage]:
    """Yield an unbounded sequence of square pages that share `class_count` classes.

    Each page is a grid of `column_count` by `column_count` cells, and has every class at least once.
    """
    rng = Random(seed)
    style = sample_page_style(rng)
    blur_ratio = (0.7 * style.stroke_width + 0.4 + style.snap_step / 2) / style.symbol_size
    blur_ratio += (style.coarse_warp + style.fine_warp) / 2
    symbol_classes = generate_distinct_classes(rng, class_count, blur_ratio, style.proportion_jitter, library)
    classes = [
        _StyledClass(class_id, designs, sample_class_style(rng, style, designs[0]))
        for class_id, designs in enumerate(symbol_classes)
    ]
    first_degradation = rng.random()
    yield _generate_page(rng, style, classes, column_count, first_degradation)
    while True:
        degradation = rng.choice((first_degradation, first_degradation, rng.random()))
        yield _generate_page(rng, perturb_page_style(rng, style), classes, column_count, degradation)


def _generate_page(
    rng: Random, style: PageStyle, classes: list[_StyledClass], column_count: int, degradation_selector: float
) -> TrainingPage:
    """Fill a square grid with instances and distractors. The classes have unequal frequencies."""
    pitch = _GRID_PITCH_RATIO * style.symbol_size
    page_size = round(pitch * (column_count + 1))
    sheet = Sheet((page_size, page_size), style.stroke_width, style.text_height)
    sheet.operators.append(rng.choice((_ROUND_LINE_STYLE, _ROUND_LINE_STYLE, _MITERED_LINE_STYLE)))
    draw_background(sheet, rng, style)

    grid_coordinates = [(index + 1) * pitch for index in range(column_count)]
    cell_centers = [(x, y) for y in grid_coordinates for x in grid_coordinates]
    rng.shuffle(cell_centers)
    class_weights = [sample_log_uniform(rng, 1, 5) for _ in classes]
    cell_classes = [*classes, *rng.choices(classes, class_weights, k=len(cell_centers) - len(classes))]

    instances: list[SymbolInstance] = []
    for cell_index, (styled_class, cell_center) in enumerate(zip(cell_classes, cell_centers, strict=True)):
        is_first_instance = cell_index < len(classes)
        if not is_first_instance and rng.random() < 0.18:
            draw_distractor(sheet, rng, style, cell_center)
            continue
        class_style = styled_class.style
        matrix = _sample_pose_matrix(rng, style, styled_class) * (
            style.legend_scale if is_first_instance else 1
        )
        position = np.add(cell_center, [rng.uniform(-0.2, 0.2) * style.symbol_size for _ in range(2)])
        row_centers = _sample_row_centers(rng, styled_class, matrix, position)
        for center in row_centers:
            instance, geometry = _draw_instance(sheet, rng, style, styled_class, matrix, center)
            repeats_context = rng.random() < class_style.repeated_context_probability
            context_rng = Random(rng.choice(class_style.context_seeds)) if repeats_context else rng
            draw_instance_context(
                sheet, context_rng, style, class_style, _drop_inner_pins(geometry, row_centers)
            )
            instances.append(instance)

    supersampling = _SUPERSAMPLING_FACTOR if style.stroke_width < 1.6 else 1
    image = rasterize_sheet(sheet, supersampling * MM_PER_INCH)
    return TrainingPage(
        degrade_image(image, page_size, degradation_selector, rng, style.stroke_width), instances
    )


def _sample_pose_matrix(rng: Random, style: PageStyle, styled_class: _StyledClass) -> FloatArray:
    """Sample the (2, 2) matrix that maps design points, as row vectors, to page offsets."""
    design = styled_class.designs[0]
    low, high = design.extent
    extent = high - low
    total_length = sum(np.hypot(*np.diff(stroke.points, axis=0).T).sum() for stroke in design.shape)
    stroke_width = max(style.stroke_width * styled_class.style.weight, 1.2)
    min_legible_size = min(
        2.6 * stroke_width * total_length / np.sqrt(extent.prod()), 1.8 * style.symbol_size
    )
    nominal_size = style.symbol_size * min(design.relative_size * extent.max() / 2.1, 2.2)
    size = max(nominal_size, _MIN_SYMBOL_SIZE, min_legible_size)
    scale_jitter = np.exp(rng.gauss(0, style.scale_jitter))
    outlier_scale = sample_log_uniform(rng, 0.7, 1.4) if rng.random() < 0.01 else 1
    size *= scale_jitter * outlier_scale
    axis_scales = np.exp(np.array([1, -1]) * rng.uniform(-1, 1) * style.aspect_jitter / 2)
    degrees = rng.uniform(0, 360) if rng.random() < style.free_rotation_probability else 90 * rng.randrange(4)
    angle = np.radians(degrees) + style.skew
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    handedness = rng.choice((-1, 1))
    return np.diag(axis_scales * (handedness, 1)) @ rotation * size / extent.max()


def _sample_row_centers(
    rng: Random, styled_class: _StyledClass, matrix: FloatArray, position: FloatArray
) -> list[FloatArray]:
    """Return the center of one instance, or of two or three that are side by side or in series."""
    design = styled_class.designs[0]
    class_style = styled_class.style
    if rng.random() > class_style.row_probability:
        return [position]
    low, high = design.extent
    extent = high - low
    if len(design.pins) == 2 and rng.random() < class_style.series_probability:
        first_pin, last_pin = np.array(design.pins)
        pin_difference = last_pin - first_pin
        step = (pin_difference[:2] + class_style.lead_length * pin_difference[2:]) @ matrix
    else:
        axis = int(abs(design.pins[0][2])) if design.pins else int(np.argmin(extent))
        step = matrix[axis] * extent[axis] * class_style.row_pitch
    instance_count = 2 + (np.hypot(*step) < 0.7 * np.abs(matrix).sum() / 2 * extent.max())
    return [position + step * (index - (instance_count - 1) / 2) for index in range(instance_count)]


def _drop_inner_pins(geometry: InstanceGeometry, row_centers: list[FloatArray]) -> InstanceGeometry:
    """Remove the pins that face another instance of the row, because they get no wire."""
    offsets = np.array(row_centers) - geometry.center
    is_outer = (geometry.pin_directions @ offsets.T <= 0.9 * np.hypot(*offsets.T)).all(axis=1)
    return replace(
        geometry,
        pin_positions=geometry.pin_positions[is_outer],
        lead_tips=geometry.lead_tips[is_outer],
        pin_directions=geometry.pin_directions[is_outer],
    )


def _draw_instance(
    sheet: Sheet,
    rng: Random,
    style: PageStyle,
    styled_class: _StyledClass,
    matrix: FloatArray,
    center: FloatArray,
) -> tuple[SymbolInstance, InstanceGeometry]:
    """Draw one of the class's designs with its leads, warped and mapped by `matrix` to `center`."""
    class_style = styled_class.style
    design = rng.choice(styled_class.designs)
    low, high = design.extent
    design_center = (low + high) / 2
    canonical_points = np.vstack([stroke.points for stroke in styled_class.designs[0].shape])
    canonical_points = (canonical_points - design_center) @ matrix + center
    # Each sinusoidal warp has a (2, 2) frequency matrix, then a row of phases.
    coarse_wave, fine_wave = np.array([rng.gauss(0, 1) for _ in range(12)]).reshape(2, 3, 2)

    def map_to_page(points: FloatArray) -> FloatArray:
        """Warp design points of shape (N, 2), and map them to page coordinates."""
        warped = points + style.coarse_warp * np.sin(points @ coarse_wave[:2] * 2 + 3 * coarse_wave[2])
        warped += style.fine_warp * np.sin(points @ fine_wave[:2] * 7 + 3 * fine_wave[2])
        page_points = (warped - design_center) @ matrix + center
        if style.snap_step:
            return (np.floor(page_points / style.snap_step) + 0.5) * style.snap_step
        return page_points

    body = [Stroke(map_to_page(stroke.points), stroke.filled) for stroke in design.shape]
    pins = np.array(design.pins, float).reshape(-1, 4)
    pin_positions = map_to_page(pins[:, :2])
    pin_directions = pins[:, 2:] @ matrix
    lead_lengths = [
        class_style.lead_length * sample_log_uniform(rng, 1, 1 + 30 * style.coarse_warp) for _ in pins
    ]
    lead_tips = pin_positions + pin_directions * np.array(lead_lengths).reshape(-1, 1)
    leads = []
    if class_style.lead_length:
        leads = [make_line(*start, *tip) for start, tip in zip(pin_positions, lead_tips, strict=True)]

    weight = class_style.weight * np.exp(rng.gauss(0, style.weight_jitter))
    color = (rng.uniform(0.3, 0.6) if rng.random() < style.fade_probability else class_style.stroke_gray,) * 3
    if class_style.fill_gray:
        sheet.draw_strokes(fill_stroke(body[0]), weight=0.01, color=(class_style.fill_gray,) * 3)
    dashes = (
        (round(4 * style.stroke_width, 1), round(2.5 * style.stroke_width, 1))
        if class_style.is_dashed
        else ()
    )
    sheet.draw_strokes(*body, weight=weight, color=color, dashes=dashes)
    sheet.draw_strokes(*leads, color=color)

    pin_directions /= np.hypot(*pin_directions.T)[:, None]
    half_axes = matrix * (high - low)[:, None] / 2
    instance = SymbolInstance(
        styled_class.class_id, body, leads, weight * style.stroke_width, canonical_points
    )
    return instance, InstanceGeometry(center, half_axes, pin_positions, lead_tips, pin_directions)
