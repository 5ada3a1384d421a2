"""A symbol keeps its paths when it is saved in a review file or in a library."""

import pytest
from PIL import Image

from docspot import Cutout, Query
from docspot.errors import UnreadableFile
from docspot.search.crop_loader import build_query_symbol, read_example
from docspot.search.symbol_search import SymbolSearch
from tests.support.review_fixture import VALVE, VALVE_COUNT, get_symbol_box


def test_saved_symbol_is_searched_with_its_paths(job, monkeypatch):
    templates = []
    search_pages = SymbolSearch.search_pages

    def record_templates(search):
        templates.extend(symbol.examples[0] for symbol in search.symbols.values())
        return search_pages(search)

    monkeypatch.setattr(SymbolSearch, "search_pages", record_templates)
    job.save_symbol(VALVE)
    assert job.get_counts() == {VALVE: VALVE_COUNT}
    assert templates[0].paths is not None


def test_crop_uses_its_geometry_file_until_either_is_changed(job, tmp_path):
    context = job.archive.context
    cutout = Cutout(job.drawings_directory / "a.pdf", get_symbol_box("a.pdf", VALVE, margin=2))
    example = read_example(context, cutout)
    crop_path, geometry_path = tmp_path / "valve.png", tmp_path / "valve.geometry"
    geometry_path.write_bytes(example.to_bytes())

    def load_paths(crop):
        Image.fromarray(crop).save(crop_path)
        return build_query_symbol(context, Query("valve", (crop_path,))).examples[0].paths

    assert load_paths(example.crop) is not None
    assert load_paths(example.crop[1:]) is None
    geometry_path.write_bytes(b"truncated")
    with pytest.raises(UnreadableFile, match=r"valve\.geometry is damaged"):
        load_paths(example.crop)
