"""Floor plans with fixtures, furniture, lights and outlets."""

import math
from itertools import pairwise
from random import Random

from docspot.synthetic.canvas import A3, BLACK, GRAY, WHITE, Sheet
from docspot.synthetic.diagrams.partition import partition_box
from docspot.synthetic.diagrams.symbol_library import BUILDING_SYMBOLS
from docspot.synthetic.diagrams.title_block import draw_frame
from docspot.synthetic.shapes import (
    Point,
    Stroke,
    fill_stroke,
    make_circle,
    make_line,
    make_rectangle,
    transform_point,
    transform_shape,
)
from docspot.utils.array_types import Box

_WALL_HALF_WIDTH = 1.0  # mm
_DOOR_WIDTH = 11.0  # mm
_MM_PER_METER = 12.5  # the drawing's scale
_FIXTURES_BY_ROOM_TYPE = {
    "BATH": ("bath", "toilet", "basin", "basin"),
    "WC": ("toilet", "toilet", "basin"),
    "KITCHEN": ("range", "sink", "double-sink"),
    "BEDROOM": ("bed", "armchair"),
    "LOUNGE": ("armchair", "armchair", "armchair"),
    "OFFICE": (),
    "MEETING": (),
}
_OUTLET_LABELS = ("outlet",) * 5 + (
    "switched-outlet",
    "quad-outlet",
    "data-outlet",
    "data-outlet",
    "phone-outlet",
)
_LEGEND_LABELS = (
    *dict.fromkeys(_OUTLET_LABELS),
    "ceiling-light",
    "downlight",
    "smoke-detector",
    "troffer",
    "diffuser",
)
_BOX_INDEX_BY_WALL_ANGLE = {0: 1, 90: 2, 180: 3, 270: 0}  # which of x0, y0, x1, y1 is the wall


def generate_floor_plan(rng: Random) -> Sheet:
    """Generate an A3 floor plan of a rectangular building."""
    sheet = Sheet(A3, stroke_width=rng.uniform(0.15, 0.25), text_height=rng.uniform(1.5, 1.8))
    x0, y0, x1, y1 = draw_frame(sheet, rng, "FLOOR PLAN", _LEGEND_LABELS)
    building = x0 + 24, y0 + 24, x1 - rng.uniform(6, 30), y1 - rng.uniform(6, 24)
    rooms = partition_box(building, rng, 38, rng.uniform(70, 95))
    room_types = [rng.choice(list(_FIXTURES_BY_ROOM_TYPE)) for _ in rooms]
    _draw_grid_lines(sheet, building)
    _draw_dimension_lines(sheet, building, rooms)
    for room, room_type in zip(rooms, room_types, strict=True):
        if room_type in ("BATH", "WC"):
            _draw_floor_tiles(sheet, room)
    _draw_walls(sheet, rng, building, rooms)
    for room in rooms:
        _draw_openings(sheet, rng, building, room)
    for room_number, (room, room_type) in enumerate(zip(rooms, room_types, strict=True), 101):
        _add_fixtures(sheet, rng, room, room_type)
        _add_lights(sheet, rng, room, room_type)
        _draw_room_label(sheet, room, room_type, room_number)
    return sheet


def _draw_grid_lines(sheet: Sheet, building: Box) -> None:
    x0, y0, x1, y1 = building
    axes = [
        (str(index + 1), (x0 + index * (x1 - x0) / 5, y0 - 19), (0.0, y1 - y0 + 23)) for index in range(6)
    ]
    axes += [
        ("ABCDE"[index], (x0 - 19, y0 + index * (y1 - y0) / 4), (x1 - x0 + 23, 0.0)) for index in range(5)
    ]
    for name, (x, y), (dx, dy) in axes:
        axis_line = make_line(x, y, x + dx, y + dy)
        sheet.draw_strokes(axis_line, weight=0.7, color=(0.45, 0.45, 0.45), dashes=(8, 1.5, 1, 1.5))
        bubble = make_circle(x, y, 3.6)
        sheet.draw_strokes(fill_stroke(bubble), color=WHITE)
        sheet.draw_strokes(bubble)
        sheet.draw_text(name, (x, y), size=1.8, align=0.5)


def _draw_dimension_lines(sheet: Sheet, building: Box, rooms: list[Box]) -> None:
    """Draw the dimensions of the rooms along the top wall (axis 0) and the left wall (axis 1)."""
    for axis in (0, 1):
        wall_coordinate = building[1 - axis]
        adjacent_rooms = [room for room in rooms if room[1 - axis] == wall_coordinate]
        ticks = sorted({room[axis + offset] for room in adjacent_rooms for offset in (0, 2)})
        line_coordinate = wall_coordinate - 9
        points = [(tick, line_coordinate) if axis == 0 else (line_coordinate, tick) for tick in ticks]
        sheet.draw_strokes(make_line(*points[0], *points[-1]), weight=0.7)
        for x, y in points:
            sheet.draw_strokes(make_line(x - 1, y + 1, x + 1, y - 1), weight=1.6)
            extension_line = make_line(x, y - 2, x, y + 6) if axis == 0 else make_line(x - 2, y, x + 6, y)
            sheet.draw_strokes(extension_line, weight=0.7)
        for start, end in pairwise(points):
            position = (start[0] + end[0]) / 2 - 2 * axis, (start[1] + end[1]) / 2 - 2 * (1 - axis)
            length = round(1000 * math.dist(start, end) / _MM_PER_METER, -1)
            sheet.draw_text(f"{length:.0f}", position, size=1.2, align=0.5, angle=-90 * axis)


def _draw_floor_tiles(sheet: Sheet, room: Box) -> None:
    x0, y0, x1, y1 = room
    joints = [make_line(x, y0, x, y1) for x in range(int(x0) + 2, int(x1), 5)]
    joints += [make_line(x0, y, x1, y) for y in range(int(y0) + 2, int(y1), 5)]
    sheet.draw_strokes(*joints, weight=0.6, color=GRAY)


def _draw_walls(sheet: Sheet, rng: Random, building: Box, rooms: list[Box]) -> None:
    """Draw walls as wide black strokes and then overpaint their interior, so that junctions are clean."""
    interior_color = rng.choice([WHITE, WHITE, GRAY, BLACK])
    outlines = [make_rectangle(*box) for box in (building, *rooms)]
    wall_weight = 2 * _WALL_HALF_WIDTH / sheet.stroke_width
    sheet.draw_strokes(*outlines, weight=wall_weight + 1.6)
    sheet.draw_strokes(*outlines, weight=wall_weight - 1.6, color=interior_color)


def _sample_wall_pose(rng: Random, room: Box, corner_clearance: float) -> tuple[Point, int]:
    """Sample a point on the inner face of a wall, and return it with the angle that faces the room."""
    x0, y0 = room[0] + _WALL_HALF_WIDTH, room[1] + _WALL_HALF_WIDTH
    x1, y1 = room[2] - _WALL_HALF_WIDTH, room[3] - _WALL_HALF_WIDTH
    x = rng.uniform(x0 + corner_clearance, x1 - corner_clearance)
    y = rng.uniform(y0 + corner_clearance, y1 - corner_clearance)
    return rng.choice([((x, y0), 0), ((x1, y), 90), ((x, y1), 180), ((x0, y), 270)])


def _draw_openings(sheet: Sheet, rng: Random, building: Box, room: Box) -> None:
    """Draw at most one door in an interior wall, and windows in exterior walls."""
    door = BUILDING_SYMBOLS["door"]
    opening = [fill_stroke(make_rectangle(0, -2 * _WALL_HALF_WIDTH - 0.3, _DOOR_WIDTH, 0.3))]
    jambs = [make_line(x, -2 * _WALL_HALF_WIDTH, x, 0) for x in (0, _DOOR_WIDTH)]
    panes = [
        make_line(0, -depth * _WALL_HALF_WIDTH, _DOOR_WIDTH, -depth * _WALL_HALF_WIDTH) for depth in (0, 1, 2)
    ]
    has_door = False
    for _ in range(7):
        position, angle = _sample_wall_pose(rng, room, _DOOR_WIDTH + 3)
        wall_index = _BOX_INDEX_BY_WALL_ANGLE[angle]
        mirrored = rng.random() < 0.5
        if room[wall_index] == building[wall_index]:
            sheet.draw_strokes(*transform_shape(opening, position, angle), color=WHITE)
            sheet.draw_strokes(*transform_shape(jambs + panes, position, angle))
        elif not has_door and sheet.has_clearance(door, position, angle, mirrored, clearance=3):
            sheet.draw_strokes(*transform_shape(opening, position, angle, mirrored), color=WHITE)
            sheet.draw_strokes(*transform_shape(jambs, position, angle, mirrored), weight=1.6)
            sheet.add_symbol("door", door, position, angle, mirrored)
            has_door = True


def _add_fixtures(sheet: Sheet, rng: Random, room: Box, room_type: str) -> None:
    """Add the fixtures and outlets along the walls, and a table if the room type has no fixtures."""
    fixture_labels = _FIXTURES_BY_ROOM_TYPE[room_type]
    for label in (*fixture_labels, *rng.choices(_OUTLET_LABELS, k=rng.randint(3, 6))):
        for _ in range(6):
            position, angle = _sample_wall_pose(rng, room, 11)
            if sheet.has_clearance(BUILDING_SYMBOLS[label], position, angle, clearance=1.5):
                sheet.add_symbol(label, BUILDING_SYMBOLS[label], position, angle)
                if label in _OUTLET_LABELS and rng.random() < 0.6:
                    tag_position = transform_point((3.6, 5.4), position, angle)
                    sheet.draw_text(f"P{rng.randint(1, 24)}", tag_position, size=0.9, align=0.5)
                break
    if not fixture_labels:
        _add_table(sheet, rng, ((room[0] + room[2]) / 2, (room[1] + room[3]) / 2 + 3))


def _add_table(sheet: Sheet, rng: Random, center: Point) -> None:
    sheet.draw_strokes(make_circle(*center, 5.5))
    chair_count = rng.randint(3, 5)
    start_angle = rng.uniform(0, 360)
    for index in range(chair_count):
        angle = start_angle + 360 * index / chair_count
        position = transform_point((0, -9), center, angle)
        if sheet.has_clearance(BUILDING_SYMBOLS["chair"], position, angle, clearance=0):
            sheet.add_symbol("chair", BUILDING_SYMBOLS["chair"], position, angle)


def _add_lights(sheet: Sheet, rng: Random, room: Box, room_type: str) -> None:
    """Add a grid of ceiling symbols, with the wiring drawn across the lights."""
    x0, y0, x1, y1 = room
    light_label = rng.choice(
        ["ceiling-light", "downlight"] if _FIXTURES_BY_ROOM_TYPE[room_type] else ["troffer"]
    )
    secondary_label = "emergency-troffer" if light_label == "troffer" else "smoke-detector"
    angle = rng.choice([0, 90])
    column_count = max(2, int((x1 - x0) / 22))
    row_count = max(2, int((y1 - y0) / 22))
    light_positions: list[Point] = []
    for row in range(row_count):
        for column in range(column_count)[:: -1 if row % 2 else 1]:
            position = (
                x0 + (column + 0.5) * (x1 - x0) / column_count,
                y0 + (row + 0.5) * (y1 - y0) / row_count,
            )
            label = rng.choices([light_label, secondary_label, "diffuser"], [7, 1.5, 1])[0]
            if sheet.has_clearance(BUILDING_SYMBOLS[label], position, angle):
                sheet.add_symbol(label, BUILDING_SYMBOLS[label], position, angle)
                if label == light_label:
                    light_positions.append(position)
    dashes = rng.choice([(), (2.0, 1.0)])
    wires = (_make_curved_wire(start, end) for start, end in pairwise(light_positions))
    sheet.draw_strokes(*wires, weight=0.7, dashes=dashes)


def _make_curved_wire(start: Point, end: Point) -> Stroke:
    """Return a parabolic arc from `start` to `end`."""
    dx, dy = end[0] - start[0], end[1] - start[1]
    coordinates: list[float] = []
    for step in range(13):
        fraction = step / 12
        deflection = 0.6 * step / 12 * (1 - fraction)
        coordinates += start[0] + fraction * dx - deflection * dy, start[1] + fraction * dy + deflection * dx
    return make_line(*coordinates)


def _draw_room_label(sheet: Sheet, room: Box, room_type: str, room_number: int) -> None:
    x0, y0, x1, y1 = room
    x = (x0 + x1) / 2
    y = (y0 + y1) / 2 - 2
    has_table = not _FIXTURES_BY_ROOM_TYPE[room_type]
    sheet.draw_text(f"{room_type} {room_number}", (x, y - 11 * has_table), size=1.3, align=0.5)
    sheet.draw_text(f"{(x1 - x0) * (y1 - y0) / _MM_PER_METER**2:.1f} M2", (x, y + 4), align=0.5)
