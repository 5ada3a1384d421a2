import numpy as np

from docspot.text.blocks import TextLayout
from docspot.text.tags import assign_tags


def assign_page_tags(boxes, words, symbols=None, accepted=None):
    """`words` maps each word to its box. A repeated word is written with trailing apostrophes."""
    return assign_tags(
        np.array(boxes, float).reshape(-1, 4),
        np.array(symbols or [0] * len(boxes), int),
        np.array(accepted or [True] * len(boxes), bool),
        TextLayout.from_words([word.strip("'") for word in words], np.array(list(words.values())), 4),
    )


def test_assign_tags_orders_inner_words_and_ignores_touching_word():
    words = {"101": (8, 16, 22, 22), "B": (16, 7, 20, 13), "FT": (6, 8, 14, 14), "DRAIN": (29, 10, 50, 16)}
    assert assign_page_tags([(0, 0, 30, 30)], words) == ["FT B 101"]


def test_assign_tags_keeps_only_equally_near_words():
    words = {"10K": (5, 12, 15, 16), "R1": (5, -5, 15, -1), "CLK": (30, 2, 40, 6)}
    assert assign_page_tags([(0, 0, 20, 10)], words) == ["R1 10K"]


def test_assign_tags_ignores_word_beyond_margin():
    assert assign_page_tags([(0, 0, 10, 10)], {"KITCHEN": (21, 2, 40, 6)}) == [""]


def test_assign_tags_gives_word_to_nearest_accepted_instance():
    boxes = [(0, 0, 20, 20), (38, 0, 58, 20)]
    words = {"GFI": (21, 8, 29, 12)}
    assert assign_page_tags(boxes, words) == ["GFI", ""]
    assert assign_page_tags(boxes, words, accepted=[False, True]) == ["GFI", "GFI"]
    assert assign_page_tags(boxes, words, symbols=[0, 1]) == ["GFI", ""]


def test_assign_tags_accepts_empty_input():
    assert assign_page_tags([(0, 0, 5, 5)], {}) == [""]
    assert assign_page_tags([], {"A": (0, 0, 5, 5)}) == []


def test_assign_tags_reads_all_lines_of_a_block():
    words = {"A1": (7, 12, 13, 16), "150": (6, 19, 15, 23), "NOTE": (2, 34, 18, 38)}
    assert assign_page_tags([(0, 0, 20, 10)], words) == ["A1 150"]


def test_assign_tags_reads_vertical_block_from_bottom_to_top():
    words = {"TYP": (12, 0, 16, 9), "P-12": (12, 11, 16, 22), "230V": (19, 8, 23, 22)}
    assert assign_page_tags([(0, 0, 10, 20)], words) == ["P-12 TYP 230V"]


def test_assign_tags_prefers_conforming_block_to_nearer_one():
    boxes = [(0, 0, 6, 16), (80, 0, 86, 16)]
    words = {"R14": (9, 2, 18, 6), "1K": (9, 9, 15, 13), "R15": (89, 2, 98, 6), "1K'": (89, 9, 95, 13)}
    words |= {"CR2": (63, 2, 73, 6), "1N914": (63, 9, 80, 13)}
    assert assign_page_tags(boxes, words) == ["R14 1K", "R15 1K"]


def test_assign_tags_leaves_shared_word_to_hit_without_alternative():
    boxes = [(0, 0, 20, 20), (33, 0, 53, 20)]
    assert assign_page_tags(boxes, {"AB": (23, 8, 31, 12), "CD": (56, 8, 64, 12)}) == ["AB", "CD"]


def test_assign_tags_splits_block_among_column_or_row_of_hits():
    column = [(0, 7 * row, 5, 7 * row + 5) for row in range(3)]
    words = {f"P{row}": (7, 7 * row, 14, 7 * row + 4) for row in range(3)}
    assert assign_page_tags(column, words) == list(words)
    row = [(2, 0, 8, 6), (14, 0, 20, 6)]
    assert assign_page_tags(row, {"TP5": (0, 8, 10, 12), "TP6": (12, 8, 22, 12)}) == ["TP5", "TP6"]


def test_assign_tags_prefers_block_to_pin_numbers_and_illegible_words():
    words = {"1": (1, 1, 3, 4), "2": (26, 1, 28, 4), "hidden": (12, 4, 16, 5), "R7": (11, 12, 18, 16)}
    assert assign_page_tags([(0, 0, 30, 10)], words) == ["R7"]


def test_assign_tags_separates_dense_hits():
    boxes = [(20 * i, 0, 20 * i + 10, 10) for i in range(30)]
    words = {f"T{i}": (20 * i + 2, 3, 20 * i + 8, 7) for i in range(30)}
    assert assign_page_tags(boxes, words) == list(words)
