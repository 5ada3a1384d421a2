"""Building, circuit and piping symbols, in millimeters. Many classes are near-identical by design.

A symbol that is inserted in a wire or pipe lies along the x axis. A wall-mounted symbol has the wall at
y = 0 and extends into the room at positive y.
"""

from docspot.synthetic.shapes import (
    Shape,
    fill_stroke,
    join_strokes,
    make_arc,
    make_circle,
    make_line,
    make_polygon,
    make_rectangle,
    make_rounded_rectangle,
)


def _make_leads(body_x: float, tip_x: float = 3.2) -> Shape:
    """Return two leads on the x axis, from ±`body_x` to ±`tip_x`."""
    return [make_line(-tip_x, 0, -body_x, 0), make_line(body_x, 0, tip_x, 0)]


_OUTLET = [make_circle(0, 2.6, 1.5), make_line(-0.55, 0, -0.55, 4), make_line(0.55, 0, 0.55, 4)]
_TROFFER = [make_rectangle(-5, -2.5, 5, 2.5), make_line(-5, 2.5, 5, -2.5)]
_SINK = [make_rectangle(-6, 0.8, 6, 8), make_circle(0, 1.6, 0.35)]

BUILDING_SYMBOLS: dict[str, Shape] = {
    "door": [make_rectangle(0, 0, 0.6, 11), make_arc(0, 0, 11, 0, 87)],
    "toilet": [
        make_rounded_rectangle(-3, 0.6, 3, 3, 0.5),
        join_strokes(make_line(-1.7, 3, 1.7, 3), make_arc(0, 6.2, 2.4, -30, 210, 1.3)),
        make_circle(0, 6.3, 1.5, 1.35),
    ],
    "basin": [
        make_rounded_rectangle(-3.6, 0.6, 3.6, 6.2, 0.9),
        make_circle(0, 3.8, 2.6, 0.65),
        make_circle(0, 3.4, 0.4),
        make_line(0, 1, 0, 2.6),
    ],
    "bath": [
        make_rectangle(-10, 0.6, 10, 10),
        make_rounded_rectangle(-9, 1.6, 9, 9, 2.8),
        make_circle(-6.5, 5.3, 0.55),
    ],
    "sink": [*_SINK, make_rounded_rectangle(-5, 2.4, 5, 7.2, 0.9), make_circle(0, 4.8, 0.55)],
    "double-sink": [
        *_SINK,
        *(
            stroke
            for x in (-2.8, 2.8)
            for stroke in (make_rounded_rectangle(x - 2.3, 2.4, x + 2.3, 7.2, 0.9), make_circle(x, 4.8, 0.55))
        ),
    ],
    "range": [
        make_rectangle(-4.5, 0.8, 4.5, 9),
        *(make_circle(x, y, 1.35) for x in (-2.1, 2.1) for y in (3, 6.8)),
    ],
    "bed": [
        make_rectangle(-8, 0.8, 8, 23),
        make_rounded_rectangle(-7, 1.8, -0.8, 5.4, 0.8),
        make_rounded_rectangle(0.8, 1.8, 7, 5.4, 0.8),
        make_line(-8, 7, 3, 7, 8, 12, 3, 12, 3, 7),
    ],
    "armchair": [make_rounded_rectangle(-4.5, 1, 4.5, 9, 1), make_line(-2.9, 9, -2.9, 3, 2.9, 3, 2.9, 9)],
    "chair": [
        make_rounded_rectangle(-2.4, -2.2, 2.4, 2.4, 0.8),
        join_strokes(make_arc(0, 1.4, 5, 237, 303), make_arc(0, 1.4, 4.2, 303, 237)),
    ],
    "outlet": _OUTLET,
    "switched-outlet": [*_OUTLET, fill_stroke(join_strokes(make_arc(0, 2.6, 1.5, 90, 270)))],
    "quad-outlet": [*_OUTLET, make_line(-2.1, 2.05, 2.1, 2.05), make_line(-2.1, 3.15, 2.1, 3.15)],
    "data-outlet": [make_line(0, 0, 0, 1.2), make_polygon(0, 1.2, 1.7, 4, -1.7, 4)],
    "phone-outlet": [make_line(0, 0, 0, 1.2), fill_stroke(make_polygon(0, 1.2, 1.7, 4, -1.7, 4))],
    "ceiling-light": [
        make_circle(0, 0, 2.1),
        make_line(-1.48, -1.48, 1.48, 1.48),
        make_line(-1.48, 1.48, 1.48, -1.48),
    ],
    "downlight": [make_circle(0, 0, 2.1), make_circle(0, 0, 1.1)],
    "smoke-detector": [
        make_polygon(-2.3, 0, -1.15, -2, 1.15, -2, 2.3, 0, 1.15, 2, -1.15, 2),
        fill_stroke(make_circle(0, 0, 0.55)),
    ],
    "troffer": _TROFFER,
    "emergency-troffer": [*_TROFFER, fill_stroke(make_polygon(-5, 2.5, 5, -2.5, 5, 2.5))],
    "diffuser": [
        make_rectangle(-3, -3, 3, 3),
        make_rectangle(-1.4, -1.4, 1.4, 1.4),
        make_line(-3, -3, 3, 3),
        make_line(-3, 3, 3, -3),
    ],
}

_ANODE = make_polygon(-1.3, -1.4, 1.3, 0, -1.3, 1.4)
_DIODE = [*_make_leads(1.3, 2.2), _ANODE, make_line(1.3, -1.4, 1.3, 1.4)]
_PLATE = [*_make_leads(0.6, 1.9), make_line(-0.6, -2, -0.6, 2)]
_TRANSISTOR = [
    make_circle(0, 0, 3),
    make_line(-3, 0, -1, 0),
    make_line(-1, -1.8, -1, 1.8),
    make_line(-1, -0.6, 1.5, -2.6),
    make_line(-1, 0.6, 1.5, 2.6),
]
_AND_GATE = join_strokes(make_line(0, 3, -3.5, 3, -3.5, -3), make_arc(0, 0, 3, -90, 90))
_OR_GATE = join_strokes(
    make_arc(-7.5, 0, 5, 36.9, -36.9),
    make_arc(-2.4, 4.3, 7.3, -90, -36.1),
    make_arc(-2.4, -4.3, 7.3, 36.1, 90),
)

CIRCUIT_SYMBOLS: dict[str, Shape] = {
    "resistor": [
        make_line(-3.2, 0, -2.4, 0, -2, -1, -1.2, 1, -0.4, -1, 0.4, 1, 1.2, -1, 2, 1, 2.4, 0, 3.2, 0)
    ],
    "fuse": [make_rectangle(-2.6, -1, 2.6, 1), make_line(-1.6, -1, -1.6, 1), make_line(1.6, -1, 1.6, 1)],
    "capacitor": [*_PLATE, make_line(0.6, -2, 0.6, 2)],
    "polarised-capacitor": [*_PLATE, make_arc(3.8, 0, 3.2, 142, 218)],
    "inductor": [make_arc(x, 0, 0.8, 180, 360, 1.5) for x in (-2.4, -0.8, 0.8, 2.4)],
    "diode": _DIODE,
    "zener-diode": [
        *_make_leads(1.3, 2.2),
        fill_stroke(_ANODE),
        make_line(0.6, -1.9, 1.3, -1.4, 1.3, 1.4, 2, 1.9),
    ],
    "crystal": [
        *_make_leads(1.4, 2.2),
        make_rectangle(-0.7, -2, 0.7, 2),
        make_line(-1.4, -1.4, -1.4, 1.4),
        make_line(1.4, -1.4, 1.4, 1.4),
    ],
    "switch": [make_circle(-2.2, 0, 0.55), make_circle(2.2, 0, 0.55), make_line(-1.7, -0.25, 2, -2)],
    "ground": [make_line(0, 0, 0, 1.3), make_polygon(-1.5, 1.3, 1.5, 1.3, 0, 3)],
    "earth": [
        make_line(0, 0, 0, 1.3),
        make_line(-1.8, 1.3, 1.8, 1.3),
        make_line(-1.1, 2.1, 1.1, 2.1),
        make_line(-0.4, 2.9, 0.4, 2.9),
    ],
    "supply": [make_line(0, 0, 0, -2.8), make_line(-1, -1.3, 0, -2.8, 1, -1.3)],
    "npn": [*_TRANSISTOR, fill_stroke(make_polygon(1.3, 2.44, 0, 2.1, 0.7, 1.25))],
    "pnp": [*_TRANSISTOR, fill_stroke(make_polygon(-0.7, 0.84, 0.6, 1.18, -0.1, 2.03))],
    "amplifier": [
        make_polygon(-4.5, -5, 4.5, 0, -4.5, 5),
        make_line(-3.7, -2.2, -2.3, -2.2),
        make_line(-3.7, 2.2, -2.3, 2.2),
        make_line(-3, 1.5, -3, 2.9),
    ],
    "and-gate": [_AND_GATE],
    "nand-gate": [_AND_GATE, make_circle(3.7, 0, 0.7)],
    "or-gate": [_OR_GATE],
    "nor-gate": [_OR_GATE, make_circle(4.2, 0, 0.7)],
}

_VALVE_BODY = make_polygon(-3, -1.7, 3, 1.7, 3, -1.7, -3, 1.7)
_BALL_VALVE_PORTS = [
    make_line(-1.1, -0.62, -3, -1.7, -3, 1.7, -1.1, 0.62),
    make_line(1.1, -0.62, 3, -1.7, 3, 1.7, 1.1, 0.62),
]

PIPING_SYMBOLS: dict[str, Shape] = {
    "gate-valve": [_VALVE_BODY],
    "closed-valve": [fill_stroke(_VALVE_BODY)],
    "globe-valve": [_VALVE_BODY, fill_stroke(make_circle(0, 0, 0.95))],
    "ball-valve": [*_BALL_VALVE_PORTS, make_circle(0, 0, 1.25)],
    "check-valve": [make_line(-3, 1.7, -3, -1.7, 3, 1.7, 3, -1.7), fill_stroke(make_circle(-3, -1.7, 0.45))],
    "control-valve": [
        _VALVE_BODY,
        make_line(0, 0, 0, -3.4),
        join_strokes(make_arc(0, -3.4, 2.2, 180, 360, 0.8)),
    ],
    "reducer": [make_polygon(-2, -1.8, 2, -0.8, 2, 0.8, -2, 1.8)],
    "strainer": [
        make_line(-3, -1.5, -3, 1.5),
        make_line(3, -1.5, 3, 1.5),
        make_line(-3, 0, 3, 0),
        make_line(-1, 0, 1.2, 3),
        make_line(0.3, 3.7, 2.1, 2.3),
    ],
    "flow-arrow": [fill_stroke(make_polygon(-1.6, -0.95, 1.6, 0, -1.6, 0.95))],
    "instrument": [make_circle(0, 0, 4.6)],
    "panel-instrument": [make_circle(0, 0, 4.6), make_line(-4.6, 0, 4.6, 0)],
    "shared-display": [make_circle(0, 0, 4.6), make_rectangle(-4.6, -4.6, 4.6, 4.6)],
    "pump": [
        make_circle(0, 0, 5),
        make_line(0, -5, 7, -5, 7, -2, 4.6, -2),
        make_line(-3, 4, -4.8, 7, 4.8, 7, 3, 4),
        make_circle(0, 0, 1.2),
    ],
    "heat-exchanger": [make_circle(0, 0, 6), make_line(-6, 0, -3.5, 0, -1.5, -3, 1.5, 3, 3.5, 0, 6, 0)],
}

SYMBOLS = BUILDING_SYMBOLS | CIRCUIT_SYMBOLS | PIPING_SYMBOLS
