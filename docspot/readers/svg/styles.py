"""The CSS cascade of an SVG document. resvg lacks custom properties, conditional rules and CSS Color 4."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import cssselect2
import tinycss2
from tinycss2 import color4

from docspot.readers.path_builder import Color
from docspot.readers.svg.document import strip_namespace
from docspot.readers.svg.geometry import parse_length
from docspot.readers.svg.renderer import DEFAULT_FONT_SIZE

type Style = dict[str, str]  # values by property name

MAX_VALUE_LENGTH = 10_000  # characters after substitution; bounds nested custom properties
MARKER_PROPERTIES = ("marker-start", "marker-mid", "marker-end")

_INHERITED_PROPERTIES = frozenset({
    *MARKER_PROPERTIES, "clip-rule", "color", "color-interpolation-filters", "color-scheme", "direction",
    "dominant-baseline", "fill", "fill-opacity", "fill-rule", "font-family", "font-size", "font-stretch",
    "font-style", "font-variant", "font-weight", "image-rendering", "letter-spacing", "paint-order", "stroke",
    "stroke-dasharray", "stroke-dashoffset", "stroke-linecap", "stroke-linejoin", "stroke-miterlimit",
    "stroke-opacity", "stroke-width", "text-align", "text-anchor", "visibility", "white-space",
    "word-spacing", "writing-mode",
})  # fmt: skip
# The properties that can also be written as attributes.
PRESENTATION_PROPERTIES = _INHERITED_PROPERTIES | {
    "alignment-baseline", "baseline-shift", "clip-path", "display", "filter", "flood-color", "flood-opacity",
    "mask", "mask-type", "opacity", "overflow", "stop-color", "stop-opacity", "text-decoration", "transform",
    "transform-origin", "vector-effect",
}  # fmt: skip
_COLOR_PROPERTIES = frozenset({"fill", "stroke", "color", "stop-color", "flood-color"})
_FUNCTION = re.compile(r"var\(|light-dark\(", re.IGNORECASE)
_FONT_SHORTHAND = re.compile(
    r"(?P<prefix>.*?)(?P<size>[\d.]+[a-z%]+)(?:\s*/\s*\S+)?\s+(?P<family>.+)", re.DOTALL
)
_FONT_SIZE_KEYWORDS = {
    "xx-small": "9", "x-small": "10", "small": "13", "medium": "16", "large": "18", "x-large": "24",
    "xx-large": "32", "smaller": "83%", "larger": "120%",
}  # fmt: skip
# A conditional rule with one of these terms does not apply to a static, light screen.
_INACTIVE_CONDITION = re.compile(r"\b(not|print|speech|dark|max-width|forced-colors|prefers-contrast)\b")


class _Declaration(NamedTuple):
    name: str
    value: str
    is_important: bool


class StyleSheet:
    """The rules of a document's `style` elements, matched against its elements."""

    def __init__(self, root: Element) -> None:
        self._matches: dict[Element, list[_Declaration]] = {}
        texts = [
            "".join(element.itertext()) for element in root.iter() if strip_namespace(element.tag) == "style"
        ]
        rules = [rule for text in texts for rule in _iter_active_rules(tinycss2.parse_stylesheet(text))]
        if not rules:
            return
        matcher = cssselect2.Matcher()
        for rule in rules:
            declarations = _parse_declarations(tinycss2.serialize(rule.content))
            with suppress(cssselect2.SelectorError):  # a browser also ignores such a rule
                for selector in cssselect2.compile_selector_list(rule.prelude):
                    if selector.pseudo_element is None:
                        matcher.add_selector(selector, declarations)
        for wrapper in cssselect2.ElementWrapper.from_xml_root(root).iter_subtree():
            matches = matcher.match(wrapper)
            self._matches[wrapper.etree_element] = [item for match in matches for item in match[-1]]

    def compute_style(self, element: Element, inherited: Style) -> tuple[Style, Style]:
        """Return the properties that are set on `element`, and those that its children inherit.

        Colors, `var()` and `light-dark()` are resolved, and `font-size` is a number of user units.
        """
        declared = {name: value.strip() for name, value in element.items() if name in PRESENTATION_PROPERTIES}
        declarations = [*self._matches.get(element, ()), *_parse_declarations(element.get("style", ""))]
        for name, value, _ in sorted(declarations, key=lambda declaration: declaration.is_important):
            declared[name] = value
        if not declared:
            return declared, inherited
        scope = inherited | declared
        variables = {name: value for name, value in declared.items() if name.startswith("--")}
        substitution = _Substitution(scope, set(variables))
        style = {}
        for name, value in declared.items():
            value = substitution.get_variable(name) if name in variables else substitution.resolve(value)
            if name in variables or value not in ("", "inherit", "unset"):
                style[name] = _normalize_color(value) if name in _COLOR_PROPERTIES else value
        if size := style.get("font-size"):
            parent_size = get_font_size(inherited)
            size = _FONT_SIZE_KEYWORDS.get(size, size)
            style["font-size"] = str(parse_length(size, parent_size, parent_size, default=parent_size))
        return style, inherited | {
            name: value for name, value in style.items() if name in _INHERITED_PROPERTIES or name in variables
        }


def get_font_size(inherited: Style) -> float:
    """Return the font size in user units."""
    return float(inherited.get("font-size", DEFAULT_FONT_SIZE))


@lru_cache(maxsize=1024)
def parse_color(text: str) -> tuple[Color, float] | None:
    """Return the first CSS color in `text` and its opacity. A color outside sRGB yields its lightness."""
    for token in tinycss2.parse_component_value_list(text):
        color = color4.parse_color(token)
        if not isinstance(color, color4.Color):
            continue
        if color.space in ("hsl", "hwb"):
            channels = color.to("srgb").coordinates
        elif color.space.endswith(("lab", "lch")):
            channels = (color.to("lab").coordinates[0] / 100,) * 3
        else:
            channels = color.coordinates
        red, green, blue = (round(255 * min(max(channel or 0, 0), 1)) for channel in channels)
        return (red, green, blue), color.alpha
    return None


class _Substitution:
    """Replaces `var()` and `light-dark()` in the values of one element."""

    def __init__(self, scope: Style, unresolved_names: set[str]) -> None:
        self._scope = scope
        self._unresolved_names = unresolved_names

    def get_variable(self, name: str) -> str:
        """Return a custom property's value, or "" if it is undefined or circular."""
        if name in self._unresolved_names:
            self._unresolved_names.remove(name)
            self._scope[name] = self.resolve(self._scope.pop(name))
        return self._scope.get(name, "")

    def resolve(self, value: str) -> str:
        if not _FUNCTION.search(value):
            return value
        resolved = self._serialize(tinycss2.parse_component_value_list(value))
        return resolved if len(resolved) <= MAX_VALUE_LENGTH else ""

    def _serialize(self, tokens: list[Any]) -> str:
        return "".join(
            self._evaluate_function(token) if token.type == "function" else token.serialize()
            for token in tokens
        ).strip()

    def _evaluate_function(self, function: Any) -> str:
        arguments = function.arguments
        comma_index = arguments.index(",") if "," in arguments else len(arguments)
        first, rest = arguments[:comma_index], arguments[comma_index + 1 :]
        if function.lower_name == "var":
            return self.get_variable(self._serialize(first)) or self._serialize(rest)
        if function.lower_name == "light-dark":
            schemes = self._scope.get("color-scheme", "").split()
            return self._serialize(rest if "dark" in schemes and "light" not in schemes else first)
        return f"{function.name}({self._serialize(arguments)})"


def _normalize_color(value: str) -> str:
    """Rewrite a color as #rrggbbaa. A reference or keyword is returned unchanged."""
    parsed = None if value.startswith("url") else parse_color(value)
    return f"#{bytes([*parsed[0], round(255 * parsed[1])]).hex()}" if parsed else value


def _iter_active_rules(rules: Iterable[Any]) -> Iterator[Any]:
    for rule in rules:
        if rule.type == "qualified-rule":
            yield rule
        elif (
            rule.type == "at-rule"
            and rule.lower_at_keyword in ("media", "supports", "layer")
            and rule.content
        ):
            conditions = tinycss2.serialize(rule.prelude).lower().split(",")
            is_media_rule = rule.lower_at_keyword == "media"
            if any(
                not (_INACTIVE_CONDITION.search(text) if is_media_rule else text.split()[:1] == ["not"])
                for text in conditions
            ):
                yield from _iter_active_rules(tinycss2.parse_rule_list(rule.content))


@lru_cache(maxsize=4096)
def _parse_declarations(text: str) -> tuple[_Declaration, ...]:
    declarations = []
    for item in tinycss2.parse_blocks_contents(text):
        if item.type == "declaration":
            name = item.name if item.name.startswith("--") else item.lower_name
            value = tinycss2.serialize(token for token in item.value if token.type != "comment").strip()
            declarations += [
                _Declaration(*pair, item.important) for pair in _expand_shorthand(name, value).items()
            ]
    return tuple(declarations)


def _expand_shorthand(name: str, value: str) -> Style:
    if name == "marker":
        return dict.fromkeys(MARKER_PROPERTIES, value)
    if name == "background":
        return {"background-color": value}
    if name == "font" and (match := _FONT_SHORTHAND.fullmatch(value)):
        weight = re.search(r"bold|\d00", match["prefix"])
        slant = re.search("italic|oblique", match["prefix"])
        return {
            "font-size": match["size"],
            "font-family": match["family"],
            "font-weight": weight[0] if weight else "normal",
            "font-style": slant[0] if slant else "normal",
        }
    return {name: value}
