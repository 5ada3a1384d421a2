import pytest

from docspot.text.labels import Label, select_required_labels


def parse_labels(description):
    """Parse "[FT 471]|WP": labels are separated by bars, and an inner one is in brackets."""
    parts = filter(None, description.split("|"))
    return [Label(tuple(part.strip("[]").split()), is_inner=part.startswith("[")) for part in parts]


@pytest.mark.parametrize(
    ("crop", "mode", "competitors", "expected_texts"),
    [
        ("GFI", "auto", [], ["GFI"]),
        ("[S]|WP", "auto", [], ["S", "WP"]),
        ("[FT 471]", "auto", [], []),
        ("GFI|12", "auto", [], []),
        ("[AOM]|1", "auto", [], ["AOM"]),
        ("[PIT XXX]", "auto", [], []),
        ("[NAC n]", "auto", [], []),
        ("[###]", "auto", [], []),
        ("F1", "auto", ["F2"], ["F1"]),
        ("F1", "auto", [""], ["F1"]),
        ("F1", "auto", ["F1"], []),
        ("[12]", "auto", ["[J]"], []),
        ("[FT 471]", "auto", ["[PT 102]"], ["FT"]),
        ("[FT 471]", "auto", ["[FT 102]"], ["FT 471"]),
        ("[PIT XXX]", "auto", ["[FT XXX]"], ["PIT"]),
        ("[FT 471]", "match", [], ["FT 471"]),
        ("[PIT XXX]", "match", [], ["PIT"]),
        ("GFI", "ignore", [""], []),
    ],
)
def test_select_required_labels_follows_rules(crop, mode, competitors, expected_texts):
    required = select_required_labels(
        parse_labels(crop), mode, [parse_labels(competitor) for competitor in competitors]
    )
    assert [label.text for label in required] == expected_texts


@pytest.mark.parametrize(
    ("label_text", "page_text", "is_exact", "expected"),
    [
        ("GFI", "WP/G.F.I.", True, True),
        ("A-1", "a1", True, True),
        ("A-1", "A-12", True, False),
        ("S", "SD", True, False),
        ("FT 471", "FT-471", True, True),
        ("FT 471", "FT 472", False, False),
        ("GFI", "GF1", False, True),
        ("GFI", "GF1", True, False),
    ],
)
def test_is_in_compares_whole_words(label_text, page_text, is_exact, expected):
    assert Label(tuple(label_text.split()), False).is_in(page_text.split(), is_exact=is_exact) == expected
