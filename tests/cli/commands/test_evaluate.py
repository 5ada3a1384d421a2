import pytest
from PIL import Image

from docspot.synthetic.datasets import write_annotated_set
from tests.support.synthetic_pages import build_index, make_sheet


@pytest.mark.parametrize("hits_file", [None, "run.jsonl", "run.json"], ids=["search", "JSON Lines", "COCO"])
def test_run_eval_scores_hits_against_ground_truth(docspot, tmp_path, monkeypatch, hits_file):
    monkeypatch.chdir(tmp_path)
    sheet = make_sheet(["npn"] * 4)
    sheet.annotations.pop()  # an instance without an annotation is a false positive
    write_annotated_set(tmp_path, [("a.pdf", sheet)], ["npn"])
    build_index(tmp_path, tmp_path / "pages").close()
    search_arguments = "queries/npn/npn.png", "--index", "test.docspot"
    if hits_file:
        result = docspot(
            "spot", *search_arguments, "--format", "jsonl", "--no-overlays", "--export", "run.json"
        )
        (tmp_path / "run.jsonl").write_text(result.output, encoding="utf-8")
    result = docspot("eval", "truth.json", *(("--hits", hits_file) if hits_file else search_arguments))
    row = result.output.splitlines()[2].split()
    assert row[:4] + row[5:] == ["npn", "3", "3", "1", "0.750", "1.000", "0.857"]
    assert "the search did not include them: data-outlet, fuse" in result.errors
    assert Image.open("docspot-eval/precision-recall.png").width > 600
