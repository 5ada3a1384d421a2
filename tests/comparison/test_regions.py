"""The regions between images whose edits are known."""

from functools import cache

import cv2
import numpy as np
import pytest

from docspot.comparison.regions import find_regions
from docspot.difference.sheet_image import build_sheet_image
from docspot.difference.sheet_matching import match_sheets
from docspot.difference.stroke_difference import compute_difference
from docspot.readers.page import TextSpan
from tests.support.revisions import DPI, get_center, get_window, paste_symbol, render_plan, scan_skewed


def build_sheet(image, text=()):
    return build_sheet_image(image, image.shape[::-1], DPI, text)


@cache
def build_plan_sheet():
    return build_sheet(render_plan()[0])


def list_regions(old, new):
    return find_regions(compute_difference(old, new, match_sheets(old.features, new.features).matrix))


def replot_image(image, style):
    match style:
        case "heavier pen":
            return cv2.erode(image, np.ones((3, 3), np.uint8))
        case "gray scan":
            return scan_skewed(image)[0]
        case "bilevel scan":
            return np.where(scan_skewed(image)[0] > 175, 255, 0).astype(np.uint8)
        case "mirrored negative":
            return 255 - np.ascontiguousarray(image.T)


@pytest.mark.parametrize("style", ["heavier pen", "gray scan", "bilevel scan", "mirrored negative"])
def test_another_plot_of_a_sheet_has_no_region(style):
    assert list_regions(build_plan_sheet(), build_sheet(replot_image(render_plan()[0], style))) == []


def test_scan_shows_the_erased_and_the_pasted_symbol():
    image, boxes = render_plan()
    edited = image.copy()
    erased_box = boxes["ceiling-light"][-1]
    pasted_box = paste_symbol(edited, image, erased_box, near=(600, 500))
    edited[get_window(erased_box)] = 255
    scan, matrix = scan_skewed(edited)
    centers = {
        region.change: get_center(region.box)
        for region in list_regions(build_plan_sheet(), build_sheet(scan))
    }
    assert centers == {
        "removed": pytest.approx(get_center(erased_box, matrix), abs=4),
        "added": pytest.approx(get_center(pasted_box, matrix), abs=4),
    }


def test_shifted_view_is_one_moved_part_and_shows_only_its_own_edit():
    image, boxes = render_plan()
    view = image[100:-100, 100:1300]
    old, new = np.full((2, image.shape[0], 3000), 255, np.uint8)
    old[:, 1500:] = new[:, 1500:] = render_plan(3)[0][:, :1500]
    old[100:-100, 100:1300] = view
    new[160:-40, 190:1390] = view
    erased_box = next(box for box in boxes["ceiling-light"] if 300 < box[0] < 1100) + np.array([90, 60] * 2)
    new[get_window(erased_box)] = 255
    moved, removed = list_regions(build_sheet(old), build_sheet(new))
    assert (moved.change, removed.change) == ("moved", "removed")
    assert np.subtract(moved.box, moved.old_box) == pytest.approx([90, 60, 90, 60], abs=1)
    assert get_center(removed.box) == pytest.approx(get_center(erased_box), abs=4)


def draw_note(word, font_scale=0.5, with_text_layer=False):
    image = render_plan()[0].copy()
    image[800:860, 800:1000] = 255
    cv2.putText(image, word, (820, 840), cv2.FONT_HERSHEY_SIMPLEX, font_scale, 0, 1, cv2.LINE_AA)
    return build_sheet(image, (TextSpan(word, (820, 824, 900, 843)),) if with_text_layer else ())


def test_one_edited_digit_is_a_region():
    [region] = list_regions(draw_note("1350"), draw_note("1850"))
    assert get_center(region.box) == pytest.approx((832, 835), abs=8)


def test_equal_word_in_another_font_size_is_no_region():
    assert list_regions(draw_note("KITCHEN", 0.55, True), draw_note("KITCHEN", 0.6, True)) == []


def test_sheets_that_share_only_a_title_block_are_unrelated():
    image = render_plan(3)[0].copy()
    image[:, -480:] = render_plan()[0][:, -480:]
    assert match_sheets(build_plan_sheet().features, build_sheet(image).features).similarity < 0.05


def test_new_boundary_does_not_absorb_the_changes_inside_it():
    image, boxes = render_plan()
    edited = image.copy()
    cv2.rectangle(edited, (20, 20), (image.shape[1] - 20, image.shape[0] - 20), 0, 2)
    erased_box = boxes["ceiling-light"][-1]
    edited[get_window(erased_box)] = 255
    [removed] = [
        item for item in list_regions(build_plan_sheet(), build_sheet(edited)) if item.change != "added"
    ]
    assert removed.box == pytest.approx(erased_box, abs=6)
