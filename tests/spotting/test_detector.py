"""With NUMBA_BOUNDSCHECK=1 and an empty NUMBA_CACHE_DIR, these also check every index in the kernels."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from docspot.errors import BadQuery
from docspot.spotting.config import ACCEPT_THRESHOLD
from docspot.spotting.detections import Matches
from docspot.spotting.detector import Symbol, detect_symbol, suppress_competitors
from docspot.spotting.page_index.indexed_page import build_indexed_page
from docspot.vectorization.pipeline import vectorize_page
from tests.support.images import DEGENERATE_IMAGES, FLAG_POINTS, draw_polyline, make_blank_image

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

EMPTY_IMAGE_NAMES = (
    "white pixel",
    "black pixel",
    "two by two",
    "one row",
    "one column",
    "blank",
    "solid black",
    "speck",
)


def draw_flag():
    return draw_polyline(make_blank_image(), *FLAG_POINTS)


def detect_on_image(symbol, image, vocabulary):
    return detect_symbol(symbol, build_indexed_page(vectorize_page(image), vocabulary))


def assert_valid(matches):
    assert all(np.isfinite(column).all() for column in vars(matches).values())
    assert ((matches.score >= 0) & (matches.score <= 1)).all()


def make_matches(boxes, **columns):
    count = len(boxes)
    defaults = Matches(
        page=np.zeros(count, int),
        box=np.array(boxes, float),
        score=np.ones(count),
        angle=np.zeros(count),
        scale=np.ones(count),
        mirrored=np.zeros(count, bool),
        tone=np.ones(count),
        nms_score=np.ones(count),
        needs_review=np.zeros(count, bool),
    )
    return replace(defaults, **{name: np.array(column) for name, column in columns.items()})


@pytest.fixture(scope="module")
def flag_symbol(vocabulary):
    return Symbol.from_crops([draw_flag()], [], vocabulary)


@pytest.mark.parametrize(
    "image",
    [
        *(DEGENERATE_IMAGES[name] for name in EMPTY_IMAGE_NAMES),
        draw_polyline(make_blank_image(), (10, 60), (110, 60)),
    ],
    ids=[*EMPTY_IMAGE_NAMES, "one line"],
)
def test_from_crops_rejects_crop_with_too_little_foreground(image, vocabulary):
    with pytest.raises(BadQuery, match="too little"):
        Symbol.from_crops([image], [], vocabulary)


@pytest.mark.parametrize("name", [name for name in DEGENERATE_IMAGES if name not in EMPTY_IMAGE_NAMES])
def test_from_crops_rejects_degenerate_crop_or_returns_searchable_symbol(name, vocabulary):
    crop = DEGENERATE_IMAGES[name]
    try:
        symbol = Symbol.from_crops([crop], [], vocabulary)
    except BadQuery as error:
        assert "too little" in str(error)
    else:
        assert_valid(detect_on_image(symbol, np.pad(crop, 20, constant_values=255), vocabulary))


def test_detect_symbol_finds_small_instance_of_huge_crop(vocabulary):
    image = draw_flag()
    symbol = Symbol.from_crops([cv2.resize(image, None, fx=25, fy=25)], [], vocabulary)
    matches = detect_on_image(symbol, image, vocabulary)
    assert matches.scale[matches.score >= ACCEPT_THRESHOLD] == pytest.approx([1 / 25], rel=0.05)


@pytest.mark.parametrize("name", DEGENERATE_IMAGES)
def test_detect_symbol_accepts_nothing_on_degenerate_page(name, flag_symbol, vocabulary):
    matches = detect_on_image(flag_symbol, DEGENERATE_IMAGES[name], vocabulary)
    assert_valid(matches)
    assert np.count_nonzero(matches.score >= ACCEPT_THRESHOLD) == 0


def test_detect_symbol_boxes_the_strokes_of_an_instance(flag_symbol, vocabulary):
    matches = detect_on_image(flag_symbol, draw_flag(), vocabulary)
    [box] = matches.box[matches.score >= ACCEPT_THRESHOLD]
    assert box == pytest.approx([28.5, 23.5, 91.5, 96.5], abs=2)


def test_suppress_competitors_accepts_empty_list():
    assert suppress_competitors([]) == []


def test_suppress_competitors_keeps_higher_nms_score_unless_it_is_near_miss():
    boxes = [(0, 0, 20, 20), (50, 0, 70, 20)]
    first, second = suppress_competitors(
        [make_matches(boxes, nms_score=[0.7, 0.7]), make_matches(boxes, score=[0.6, 0.2])]
    )
    assert first.box[:, 0].tolist() == [50]
    assert second.box[:, 0].tolist() == [0]
