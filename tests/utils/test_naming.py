import pytest

from docspot.utils.naming import make_unique_name, replace_surrogates


@pytest.mark.parametrize(
    ("used_names", "options", "expected"),
    [
        (set(), {}, "a{b}"),
        ({"a{b}"}, {}, "a{b} (2)"),
        ({"a{b}", "a{b} (2)"}, {}, "a{b} (3)"),
        ({"a{b}"}, {"pattern": "{name} {number}", "first_number": 5}, "a{b} 5"),
    ],
)
def test_make_unique_name_returns_first_unused_variant(used_names, options, expected):
    assert make_unique_name("a{b}", used_names.__contains__, **options) == expected


def test_replace_surrogates_keeps_valid_characters():
    assert replace_surrogates("Küche\udcff.pdf") == "Küche?.pdf"
