"""Circuit schematics: integrated circuits, ladder networks, amplifier stages and logic gates."""

import math
from collections import Counter
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from docspot.synthetic.canvas import A3, A4, BLACK, WHITE, Color, Sheet
from docspot.synthetic.diagrams.partition import partition_box
from docspot.synthetic.diagrams.symbol_library import CIRCUIT_SYMBOLS
from docspot.synthetic.diagrams.title_block import draw_frame
from docspot.synthetic.shapes import Point, fill_stroke, make_circle, make_line, make_rectangle
from docspot.utils.array_types import Box


class _ComponentType(NamedTuple):
    designator_prefix: str
    sampling_weight: float
    values: tuple[str, ...]


_PIN_PITCH = 2.54  # mm
_COMPONENT_TYPES = {
    "resistor": _ComponentType("R", 8, ("10K", "4K7", "100R", "220", "1M", "47K")),
    "capacitor": _ComponentType("C", 6, ("100N", "22P", "1U", "10N")),
    "polarised-capacitor": _ComponentType("C", 2, ("47U", "220U")),
    "inductor": _ComponentType("L", 1.5, ("10UH", "2U2")),
    "diode": _ComponentType("D", 2, ("1N4148", "BAT54")),
    "zener-diode": _ComponentType("D", 1, ("5V1", "12V")),
    "fuse": _ComponentType("F", 0.7, ("2A", "500MA")),
    "crystal": _ComponentType("Y", 0.5, ("16MHZ", "25MHZ")),
    "switch": _ComponentType("SW", 0.7, ("RESET", "MODE")),
}
_SIGNALS = "CLK", "DATA", "ADDR", "GPIO", "TXD", "RXD", "SDA", "SCL", "EN", "FB", "VREF", "IRQ", "PWM", "CS"
_SUPPLY_RAILS = "+3V3", "+5V", "+12V", "VCC"
_GATE_LABELS = "and-gate", "nand-gate", "or-gate", "nor-gate"
_COLOR_PALETTE: tuple[Color, Color, Color] = (0.52, 0, 0), (0, 0.5, 0), (0, 0.35, 0.4)  # symbol, wire, text


def generate_circuit(rng: Random) -> Sheet:
    """Generate an A4 or A3 schematic with one random block in each cell of the drawing area."""
    size = rng.choice([A4, A4, A3])
    sheet = Sheet(size, stroke_width=rng.uniform(0.15, 0.26), text_height=rng.uniform(1.2, 1.5))
    drawing_area = draw_frame(sheet, rng, "CIRCUIT", [*list(_COMPONENT_TYPES)[:7], "npn", "pnp"])
    palette = rng.choice([_COLOR_PALETTE, (BLACK, BLACK, BLACK)])
    builder = _SchematicBuilder(sheet, rng, *palette, ground_label=rng.choice(["ground", "earth"]))
    for x0, y0, x1, y1 in partition_box(drawing_area, rng, 48, 100):
        if rng.random() < 0.3:
            sheet.draw_strokes(make_rectangle(x0 + 1, y0 + 1, x1 - 1, y1 - 1), weight=0.8, dashes=(2.5, 1.2))
        if x1 - x0 > 68:
            draw_block = rng.choice([_draw_chip, _draw_chip, _draw_ladders, _draw_stages])
        else:
            draw_block = rng.choice([_draw_ladders, _draw_stages, _draw_gates])
        draw_block(builder, (x0 + 3, y0 + 3, x1 - 3, y1 - 3))
    return sheet


@dataclass
class _SchematicBuilder:
    """Draws wires, components and text in one sheet's style, and assigns reference designators."""

    sheet: Sheet
    rng: Random
    symbol_color: Color
    wire_color: Color
    text_color: Color
    ground_label: str
    designator_counts: Counter[str] = field(default_factory=Counter)

    def draw_wire(self, *coordinates: float) -> None:
        self.sheet.draw_strokes(make_line(*coordinates), weight=0.85, color=self.wire_color)

    def draw_junction(self, x: float, y: float) -> None:
        self.sheet.draw_strokes(fill_stroke(make_circle(x, y, 0.38)), color=self.wire_color)

    def draw_text(self, text: str, position: Point, align: float = 0) -> None:
        self.sheet.draw_text(text, position, align=align, color=self.text_color)

    def allocate_designator(self, prefix: str) -> str:
        self.designator_counts[prefix] += 1
        return f"{prefix}{self.designator_counts[prefix]}"

    def sample_signal_name(self) -> str:
        return f"{self.rng.choice(_SIGNALS)}{self.rng.choice(['', '_N', self.rng.randint(0, 15)])}"

    def add_symbol(self, label: str, position: Point, angle: float = 0, mirrored: bool = False) -> None:
        shape = CIRCUIT_SYMBOLS[label]
        self.sheet.add_symbol(label, shape, position, angle, mirrored, color=self.symbol_color)

    def add_component(self, start: Point, end: Point, label: str = "") -> None:
        """Draw a horizontal or vertical wire with a component at its midpoint, random if `label` is empty."""
        if not label:
            weights = [component.sampling_weight for component in _COMPONENT_TYPES.values()]
            label = self.rng.choices(list(_COMPONENT_TYPES), weights)[0]
        component = _COMPONENT_TYPES[label]
        x = (start[0] + end[0]) / 2
        y = (start[1] + end[1]) / 2
        is_vertical = start[0] == end[0]
        length_ratio = 2 * (_get_max_x(label) / math.dist(start, end))
        for terminal in (start, end):
            self.draw_wire(
                *terminal, x + length_ratio * (terminal[0] - x), y + length_ratio * (terminal[1] - y)
            )
        self.add_symbol(label, (x, y), 90 * is_vertical + self.rng.choice([0, 180]))
        designator = self.allocate_designator(component.designator_prefix)
        for text, sign in ((designator, -1), (self.rng.choice(component.values), 1)):
            if is_vertical:
                self.draw_text(text, (x + 2.8, y + 1.1 * sign))
            else:
                self.draw_text(text, (x, y + 3.2 * sign), align=0.5)

    def add_ground(self, x: float, y: float) -> None:
        self.add_symbol(self.ground_label, (x, y))
        self.draw_text("GND", (x, y + 4.6), align=0.5)

    def add_supply(self, x: float, y: float) -> None:
        self.add_symbol("supply", (x, y))
        self.draw_text(self.rng.choice(_SUPPLY_RAILS), (x, y - 4.4), align=0.5)


def _get_max_x(label: str) -> float:
    """Return the x of the right terminal of the symbol `label`, relative to its origin."""
    return max(float(stroke.points[:, 0].max()) for stroke in CIRCUIT_SYMBOLS[label])


def _draw_chip(builder: _SchematicBuilder, cell: Box) -> None:
    """Draw an integrated circuit whose pins have components, named nets or no-connect crosses."""
    x0, y0, x1, y1 = cell
    center_x = (x0 + x1) / 2
    top = y0 + 11
    pins_per_side = int((y1 - top - 11) / _PIN_PITCH)
    bottom = top + (pins_per_side + 1) * _PIN_PITCH
    body = make_rectangle(center_x - 11, top, center_x + 11, bottom)
    fill_color = WHITE if builder.symbol_color == BLACK else (1, 1, 0.8)
    builder.sheet.draw_strokes(fill_stroke(body), color=fill_color)
    builder.sheet.draw_strokes(body, weight=1.4, color=builder.symbol_color)
    builder.draw_text(builder.allocate_designator("U"), (center_x - 11, top - 2))
    builder.draw_wire(center_x, top, center_x, top - 4)
    builder.add_supply(center_x, top - 4)
    builder.draw_wire(center_x, bottom, center_x, bottom + 2)
    builder.add_ground(center_x, bottom + 2)
    for sign, end_x in ((-1, x0), (1, x1)):
        edge_x = center_x + 11 * sign
        tip_x = edge_x + 4 * sign
        align = (1 + sign) / 2
        for pin_index in range(pins_per_side):
            y = top + (pin_index + 1) * _PIN_PITCH
            pin_number = pin_index + 1 + pins_per_side * (sign > 0)
            builder.sheet.draw_strokes(make_line(edge_x, y, tip_x, y), color=builder.symbol_color)
            builder.draw_text(builder.sample_signal_name(), (edge_x - sign, y), align=align)
            builder.draw_text(str(pin_number), (edge_x + 2 * sign, y - 1.1), align=0.5)
            if pin_index % 8 == 2:
                builder.add_component((tip_x, y), (end_x, y))
            elif pin_index % 8 > 4 and builder.rng.random() < 0.85:
                builder.draw_wire(tip_x, y, end_x, y)
                net_name = f"{builder.sample_signal_name()}_{builder.sample_signal_name()}"
                builder.draw_text(net_name, (end_x, y - 1.1), align=align)
            else:
                builder.draw_wire(tip_x - 0.6, y - 0.6, tip_x + 0.6, y + 0.6)
                builder.draw_wire(tip_x - 0.6, y + 0.6, tip_x + 0.6, y - 0.6)


def _draw_ladders(builder: _SchematicBuilder, cell: Box) -> None:
    """Draw rows of ladder filters and capacitor banks: shunt components between a rail and ground."""
    x0, y0, x1, y1 = cell
    for row in range(int((y1 - y0) / 30)):
        top = y0 + 8 + 30 * row
        is_capacitor_bank = builder.rng.random() < 0.35
        pitch = 11 if is_capacitor_bank else 16
        shunt_xs = [x0 + 3 + pitch * index for index in range(int((x1 - x0 - 11) / pitch) + 1)]
        builder.add_supply(shunt_xs[0], top)
        for x in shunt_xs:
            is_last = x == shunt_xs[-1]
            builder.add_component((x, top), (x, top + 13), "capacitor" if is_capacitor_bank else "")
            builder.draw_junction(x, top)
            if not is_last and is_capacitor_bank:
                builder.draw_wire(x, top, x + pitch, top)
            elif not is_last:
                builder.add_component((x, top), (x + pitch, top))
            if is_last or not is_capacitor_bank:
                builder.add_ground(x, top + 13)
        if is_capacitor_bank:
            builder.draw_wire(shunt_xs[0], top + 13, shunt_xs[-1], top + 13)


def _draw_stages(builder: _SchematicBuilder, cell: Box) -> None:
    x0, y0, x1, y1 = cell
    for row in range(int((y1 - y0) / 41)):
        for column in range(int((x1 - x0) / 32)):
            draw_stage = builder.rng.choice(
                [_draw_transistor_stage, _draw_transistor_stage, _draw_amplifier_stage]
            )
            draw_stage(builder, x0 + 16 + 32 * column, y0 + 21 + 41 * row)


def _draw_transistor_stage(builder: _SchematicBuilder, x: float, y: float) -> None:
    sign = builder.rng.choice([1, 1, -1])
    builder.add_symbol(builder.rng.choice(["npn", "npn", "pnp"]), (x, y), mirrored=sign < 0)
    builder.draw_text(builder.allocate_designator("Q"), (x + 4 * sign, y), align=(1 - sign) / 2)
    builder.add_component((x - 15 * sign, y), (x - 3 * sign, y), "resistor")
    collector_x = x + 1.5 * sign
    builder.add_component((collector_x, y - 14), (collector_x, y - 2.6))
    builder.add_component((collector_x, y + 2.6), (collector_x, y + 13))
    builder.add_supply(collector_x, y - 14)
    builder.add_ground(collector_x, y + 13)


def _draw_amplifier_stage(builder: _SchematicBuilder, x: float, y: float) -> None:
    builder.add_symbol("amplifier", (x + 4, y))
    builder.draw_text(builder.allocate_designator("U"), (x + 5, y + 4.5))
    builder.add_component((x - 15, y - 2.2), (x - 4, y - 2.2))
    builder.draw_wire(x - 0.5, y - 2.2, x - 4, y - 2.2, x - 4, y - 11)
    builder.add_component((x - 4, y - 11), (x + 12, y - 11), "resistor")
    builder.draw_wire(x + 12, y - 11, x + 12, y)
    builder.draw_wire(x + 8.5, y, x + 15, y)
    builder.draw_junction(x + 12, y)
    builder.draw_junction(x - 4, y - 2.2)
    builder.draw_wire(x - 0.5, y + 2.2, x - 4, y + 2.2, x - 4, y + 8)
    builder.add_ground(x - 4, y + 8)


def _draw_gates(builder: _SchematicBuilder, cell: Box) -> None:
    x0, y0, x1, y1 = cell
    x = (x0 + x1) / 2
    for row in range(int((y1 - y0) / 12)):
        y = y0 + 7 + 12 * row
        label = builder.rng.choice(_GATE_LABELS)
        builder.add_symbol(label, (x, y))
        builder.draw_text(builder.allocate_designator("U"), (x, y - 4.6), align=0.5)
        for input_y in (y - 1.6, y + 1.6):
            builder.draw_wire(x0, input_y, x - (3.5 if "and" in label else 2.8), input_y)
            builder.draw_text(builder.sample_signal_name(), (x0, input_y - 1.2))
        builder.draw_wire(x + _get_max_x(label), y, x1, y)
        builder.draw_text(builder.sample_signal_name(), (x1, y - 1.2), align=1)
