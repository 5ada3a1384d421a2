import numpy as np
import pytest

from docspot.spotting.classification.patches import PATCH_SIZE, TEMPLATE_CHANNEL
from docspot.spotting.template.builder import build_template
from tests.support.synthetic_pages import render_symbol_crop


@pytest.fixture(scope="module", params=[20, 1], ids=["truncated leads", "complete leads"])
def sampler(vocabulary, request):
    """Return the patch sampler of a diode with long leads."""
    crop = render_symbol_crop("wired-diode")[:, request.param : -request.param].copy()
    return build_template(crop, vocabulary).patch_sampler


def test_build_patch_sampler_gives_body_a_third_of_patch_despite_long_leads(sampler):
    heights = (sampler.template_cells[TEMPLATE_CHANNEL].reshape(PATCH_SIZE, -1) > 127).sum(axis=0)
    assert np.count_nonzero(heights > 5) > PATCH_SIZE / 3


def test_build_patch_sampler_keeps_grid_within_extent(sampler):
    assert (np.abs(sampler.grid).max(axis=1) <= sampler.extent).all()
