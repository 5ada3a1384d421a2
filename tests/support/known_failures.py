"""The cases that the shipped networks get wrong. docs/accuracy.md lists their kinds.

Their tests keep the right values. The marks are strict, so a fix must remove its entry.
"""

_ACCEPTS_VARIANT = "the classifier takes a small attached mark for clutter"
_MISSES_CLUTTERED = "the classifier rejects an instance under text or beside its neighbor"
_MISSES_REAL = "an instance that is overprinted, blurred or drawn by hand scores under 0.5"

REASONS_BY_TEST_NAME = {
    "test_spot_rejects_symbols_that_contain_the_query[gate-valve-control-valve]": _ACCEPTS_VARIANT,
    "test_spot_separates_symbols_that_differ_by_one_marker[without marker-hook between long leads]": (
        _ACCEPTS_VARIANT
    ),
    "test_spot_separates_nearly_identical_symbols[without marker-nand-gate]": _ACCEPTS_VARIANT,
    "test_spot_separates_nearly_identical_symbols[without marker-nor-gate]": _ACCEPTS_VARIANT,
    "test_spot_separates_nearly_identical_symbols[without marker-wired-zener]": _ACCEPTS_VARIANT,
    "test_counting_example_gives_the_true_count[instrument]": "a line across a bubble passes for clutter",
    "test_spot_finds_instances_crossed_by_lines_or_text[outlet-text]": _MISSES_CLUTTERED,
    "test_spot_finds_instances_crossed_by_lines_or_text[gate-valve-text]": _MISSES_CLUTTERED,
    "test_spot_counts_touching_instances_once_each[in a row]": _MISSES_CLUTTERED,
    "test_estimate_foreground_weights_lowers_a_thick_wall_next_to_the_symbol": "it keeps the wall",
    "test_spot_finds_every_instance_with_at_most_one_false_positive[beaglebone-resistor]": _MISSES_REAL,
    "test_spot_finds_every_instance_with_at_most_one_false_positive[schultz-receptacle]": _MISSES_REAL,
    "test_spot_finds_every_instance_with_at_most_one_false_positive[patent-and-gate]": _MISSES_REAL,
    "test_spot_accepts_the_same_hits_on_a_padded_page[1]": _ACCEPTS_VARIANT,
    "test_spot_count_is_proportional_to_the_number_of_instances[0]": _ACCEPTS_VARIANT,
}
