import weakref

import numpy as np
import pytest

from docspot import Archive, Cutout, Narrowing, Query
from docspot.errors import BadIndex, BadQuery
from docspot.search import symbol_search
from docspot.search.page_access import load_indexed_page
from docspot.synthetic.canvas import GRAY
from docspot.synthetic.rendering import crop_with_margin, rasterize_sheet
from docspot.synthetic.shapes import make_line
from tests.support.synthetic_pages import (
    DPI,
    PDF_DPI,
    add_symbol,
    assert_hits_match,
    build_index,
    make_base_sheet,
    make_grid_positions,
    make_sheet,
    render_symbol_crop,
    save_drawing,
    select_annotations,
)

IMAGE_SHEET = make_sheet(["outlet", "gate-valve", "control-valve", "quad-outlet"] * 3)
PDF_SHEET = make_sheet(["outlet", "npn"] * 2)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    directory = tmp_path_factory.mktemp("symbol_search")
    with build_index(
        directory,
        save_drawing(directory / "a.png", IMAGE_SHEET),
        save_drawing(directory / "b.pdf", PDF_SHEET),
    ) as archive:
        yield archive


def get_padded_box(annotation, dpi):
    return tuple(np.add(annotation.to_pixel_box(dpi), np.array([-1, -1, 1, 1]) * dpi / 50).tolist())


def test_spot_returns_pixels_for_images_and_points_for_pdfs(archive):
    (image, image_hits), (pdf, pdf_hits) = archive.spot(render_symbol_crop("outlet")).hits.group_by_page()
    assert (image.document.name, pdf.document.name) == ("a.png", "b.pdf")
    assert_hits_match(image_hits, select_annotations(IMAGE_SHEET, "outlet"), DPI)
    assert_hits_match(pdf_hits, select_annotations(PDF_SHEET, "outlet"), PDF_DPI)


@pytest.mark.parametrize("by_name_only", [False, True])
def test_spot_accepts_cutout_query(archive, by_name_only):
    document = "b.pdf" if by_name_only else archive.path.parent / "b.pdf"
    assert (
        len(
            archive.spot(
                Cutout(document, get_padded_box(select_annotations(PDF_SHEET, "outlet")[0], PDF_DPI))
            ).hits
        )
        == 5
    )


def test_spot_finds_instances_smaller_than_legend_symbol(tmp_path):
    sheet = make_base_sheet(8)
    for index, position in enumerate(make_grid_positions(8)):
        add_symbol(sheet, "outlet", position, scale=1 if index else 1.6)
    legend, *instances = select_annotations(sheet, "outlet")
    with build_index(tmp_path, save_drawing(tmp_path / "a.png", sheet)) as archive:
        hits = archive.spot(
            Cutout(tmp_path / "a.png", get_padded_box(legend, DPI)), Narrowing(scale=(0, 0.9))
        ).hits
    assert_hits_match(hits, instances)


def test_spot_assigns_each_instance_to_one_library_symbol(archive, tmp_path):
    labels = "outlet", "quad-outlet", "gate-valve", "control-valve"
    for label in labels:
        save_drawing(tmp_path / f"{label}.png", render_symbol_crop(label))
    result = archive.spot(tmp_path, Narrowing(files=["a.png"], threshold=0.3))
    for label in labels:
        assert_hits_match(result.hits.of(label), select_annotations(IMAGE_SHEET, label))


def test_spot_suppresses_only_competing_queries(archive):
    def count_hits(competes):
        return len(
            archive.spot(
                [Query(name, (render_symbol_crop("outlet"),), competes=competes) for name in "ab"]
            ).hits
        )

    assert (count_hits(competes=False), count_hits(competes=True)) == (10, 5)


def test_spot_counter_example_removes_hard_negatives(tmp_path):
    sheet = make_base_sheet(10)
    for index, (x, y) in enumerate(make_grid_positions(10)):
        add_symbol(sheet, "panel", (x, y))
        if index % 2:
            sheet.draw_strokes(make_line(x + 1.6, y - 3.5, x + 1.6, y + 3.5))  # resembles a wire
    positives = select_annotations(sheet, "panel")[::2]
    hard_negatives = select_annotations(sheet, "panel")[1::2]
    counter_example = crop_with_margin(rasterize_sheet(sheet), hard_negatives[0].to_pixel_box(DPI))
    with build_index(tmp_path, save_drawing(tmp_path / "a.png", sheet)) as archive:
        assert len(archive.spot(render_symbol_crop("panel")).hits) == 10
        assert_hits_match(
            archive.spot(Query("panel", (render_symbol_crop("panel"),), (counter_example,))).hits, positives
        )


def test_spot_additional_example_adds_its_instances(archive):
    query = Query("valve", (render_symbol_crop("gate-valve"), render_symbol_crop("control-valve")))
    assert_hits_match(
        archive.spot(query).hits, select_annotations(IMAGE_SHEET, "gate-valve", "control-valve")
    )


def test_spot_tone_filter_separates_black_from_gray(tmp_path):
    sheet = make_base_sheet(8)
    for index, position in enumerate(make_grid_positions(8)):
        add_symbol(sheet, "outlet", position, color=GRAY if index % 2 else (0, 0, 0))
    with build_index(tmp_path, save_drawing(tmp_path / "a.png", sheet)) as archive:
        for tone, start in (((0.7, 1), 0), ((0, 0.7), 1)):
            hits = archive.spot(render_symbol_crop("outlet"), Narrowing(tone=tone)).hits
            assert_hits_match(hits, select_annotations(sheet, "outlet")[start::2])


def test_spot_iter_starts_at_first_page_and_ends_with_final_result(archive):
    first, second = archive.pages()
    *partial_results, final = archive.spot_iter(render_symbol_crop("outlet"), first=second.id)
    steps = [(step.final, step.pages_done, set(step.hits.page_id)) for step in partial_results]
    assert steps == [(False, 1, {second.id}), (False, 2, {first.id})]
    assert final.final
    assert list(final.candidates) == list(archive.spot(render_symbol_crop("outlet")).candidates)


def test_spot_result_is_independent_of_thread_count(archive):
    queries = [render_symbol_crop("outlet"), render_symbol_crop("npn")]
    with Archive.open(archive.path, jobs=3) as threaded:
        assert list(threaded.spot(queries).candidates) == list(archive.spot(queries).candidates)


def test_spot_skips_invalid_queries_and_counts_valid_ones(archive, tmp_path):
    empty = save_drawing(tmp_path / "empty.png", np.full((40, 40), 255, np.uint8))
    sheet = save_drawing(tmp_path / "sheet.png", np.full((40, 4000), 255, np.uint8))
    valid_query = Query("outlet", (render_symbol_crop("outlet"),))
    result = archive.spot(
        [tmp_path / "gone.png", valid_query, Query("two", (render_symbol_crop("npn"), empty)), sheet]
    )
    assert result.counts == {"outlet": 5}
    reasons = "gone.png does not exist", "empty.png holds too little", "sheet.png is over 3,000 pixels"
    assert all(reason in skipped.reason for reason, skipped in zip(reasons, result.skipped, strict=True))


def test_spot_rejects_non_grayscale_array(archive):
    with pytest.raises(BadQuery, match="2-D array of uint8"):
        archive.spot(np.zeros((9, 9, 3)))


def test_spot_rejects_empty_index():
    with Archive.temporary() as archive, pytest.raises(BadIndex, match="holds no pages"):
        archive.spot(render_symbol_crop("outlet"))


def test_spot_excludes_indexed_query_crop(tmp_path):
    crop = save_drawing(tmp_path / "crop.png", render_symbol_crop("outlet"))
    save_drawing(tmp_path / "a.png", PDF_SHEET)
    with build_index(tmp_path, tmp_path) as archive:
        assert archive.spot(crop).counts == {"crop": 2}


def test_spot_excludes_indexed_duplicate_of_query_crop(tmp_path):
    crop = save_drawing(tmp_path / "crop.png", render_symbol_crop("outlet"))
    (tmp_path / "copy.png").write_bytes(crop.read_bytes())
    with build_index(tmp_path, tmp_path / "copy.png", save_drawing(tmp_path / "a.png", PDF_SHEET)) as archive:
        assert archive.spot(crop).counts == {"crop": 2}


def test_spot_still_searches_page_rejected_as_query(tmp_path, monkeypatch):
    crop = save_drawing(tmp_path / "crop.png", render_symbol_crop("outlet"))
    sheet = save_drawing(tmp_path / "a.png", PDF_SHEET)
    monkeypatch.setattr("docspot.search.crop_loader.MAX_CROP_SIDE", max(render_symbol_crop("outlet").shape))
    with build_index(tmp_path, sheet) as archive:
        spotted = archive.spot([crop, sheet])
    assert [query.name for query in spotted.skipped] == ["a"]
    assert spotted.counts == {"crop": 2}


def test_spot_iter_grows_batches_and_releases_pages(tmp_path, monkeypatch):
    monkeypatch.setattr(symbol_search, "PARTIAL_RESULT_FRACTION", 0.5)
    sheets = [save_drawing(tmp_path / f"{index}.png", PDF_SHEET) for index in range(5)]
    page_references = []

    def load_and_track_page(repository, page_id):
        page_references.append(weakref.ref(page := load_indexed_page(repository, page_id)))
        return page

    monkeypatch.setattr(symbol_search, "load_indexed_page", load_and_track_page)
    with build_index(tmp_path, *sheets) as archive:
        archive.context.jobs = 1
        steps = []
        for spotted in archive.spot_iter(render_symbol_crop("outlet")):
            assert not any(reference() for reference in page_references)
            steps.append((spotted.pages_done, len(set(spotted.candidates.page_id)), spotted.final))
    assert steps == [(1, 1, False), (2, 1, False), (4, 2, False), (5, 5, True)]


def test_spot_result_is_independent_of_batch_size(archive, monkeypatch):
    unbatched_hits = archive.spot(render_symbol_crop("outlet")).hits
    monkeypatch.setattr(symbol_search, "MIN_BATCH_COUNT", 1)
    batched_hits = archive.spot(render_symbol_crop("outlet")).hits
    assert len(set(batched_hits.page_id)) == 2
    assert list(batched_hits) == list(unbatched_hits)
