import numpy as np
import pytest

from docspot.nn.runtime import MATCH_CLASSIFIER, run_network
from docspot.spotting.template.foreground import INPUT_SHAPES
from docspot.synthetic.datasets import write_annotated_set
from docspot.training.datasets.crops import generate_foreground_samples
from docspot.training.datasets.generated_pairs import generate_pairs
from docspot.training.datasets.real_pairs import extract_real_pairs
from docspot.training.datasets.stencils import load_stencil_library
from tests.support.synthetic_pages import make_sheet

STENCILS = """<shapes>
<shape name="Box" w="100" h="40">
  <connections><constraint x="0" y="0.5"/></connections>
  <background><path><move x="0" y="20"/><line x="20" y="20"/></path></background>
  <foreground>
    <stroke/><rect x="20" y="0" w="80" h="40"/><fillstroke/>
    <fillcolor color="#000000"/><ellipse x="50" y="10" w="20" h="20"/><fillstroke/>
  </foreground>
</shape>
<shape name="Wire" w="100" h="1">
  <foreground><path><move x="0" y="0"/><line x="100" y="0"/></path><stroke/></foreground>
</shape>
</shapes>"""


def compute_label_agreement(samples):
    return np.mean((run_network(MATCH_CLASSIFIER, samples.patches) > 0) == samples.labels)


@pytest.fixture
def library(tmp_path):
    (tmp_path / "shapes.xml").write_text(STENCILS)
    return load_stencil_library(tmp_path)


def test_load_stencil_library_turns_leads_into_pins_and_drops_bare_lines(library):
    [[design]] = library
    assert [stroke.filled for stroke in design.shape] == [False, True]
    assert np.concatenate(design.extent) == pytest.approx([-1, -0.5, 1, 0.5])
    assert design.pins == ((-1, 0, -1, 0),)


def test_generate_foreground_samples_marks_mostly_strokes_as_the_symbol(library):
    samples = generate_foreground_samples(1, library)
    assert {sample.shape[1:] for sample in samples} <= set(INPUT_SHAPES)
    symbol_fractions = [mask[image > 128].mean() / 255 for image, mask in samples]
    assert 0.5 < np.mean(symbol_fractions) < 0.95


def test_generate_pairs_gives_both_labels_that_the_classifier_mostly_agrees_with(library):
    samples = generate_pairs(1, library)
    assert 0.1 < samples.labels.mean() < 0.9
    assert compute_label_agreement(samples) > 0.75


def test_extract_real_pairs_labels_detections_by_the_boxes_of_the_set(tmp_path):
    write_annotated_set(tmp_path, [("a.png", make_sheet(["gate-valve", "globe-valve"] * 6))])
    samples = extract_real_pairs(0, tmp_path)
    assert 0.2 < samples.labels.mean() < 0.8
    assert compute_label_agreement(samples) > 0.85
