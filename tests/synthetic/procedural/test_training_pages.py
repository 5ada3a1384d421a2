from itertools import islice

import numpy as np
import pytest

from docspot.synthetic.procedural.training_pages import generate_training_pages


def generate_two_pages(seed):
    return list(islice(generate_training_pages(seed, class_count=6, column_count=4), 2))


def test_generate_training_pages_is_determined_by_seed():
    pages = generate_two_pages(1)
    for page, repeated_page in zip(pages, generate_two_pages(1), strict=True):
        assert np.array_equal(page.image, repeated_page.image)
    assert not np.array_equal(pages[0].image, pages[1].image)
    assert not np.array_equal(pages[0].image, generate_two_pages(2)[0].image)


@pytest.mark.parametrize("seed", range(8))
def test_generate_training_pages_draws_every_class_at_annotated_positions(seed):
    for page in generate_two_pages(seed):
        assert {instance.class_id for instance in page.instances} == set(range(6))
        vertices = np.vstack([stroke.points for instance in page.instances for stroke in instance.body])
        x, y = vertices.astype(int).clip(0, len(page.image) - 1).T
        assert np.median(page.image[y, x]) < np.median(page.image) - 50
