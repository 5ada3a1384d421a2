from random import Random

import numpy as np

from docspot.synthetic.procedural.hard_negatives import generate_distinct_classes


def test_generate_distinct_classes_returns_requested_count():
    assert [len(designs) for designs in generate_distinct_classes(Random(0), 25, 0.05, 0)] == [1] * 25


def test_generate_distinct_classes_jitters_proportions_and_keeps_parts():
    classes = generate_distinct_classes(Random(0), 25, 0.05, 0.8)
    assert all(len({len(design.shape) for design in designs}) == 1 for designs in classes)
    extent_changes = [np.abs(np.subtract(designs[0].extent, designs[-1].extent)).max() for designs in classes]
    assert 0.01 < np.median(extent_changes) < 0.3
