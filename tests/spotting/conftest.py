import pytest

from docspot.resources import DEFAULT_MODEL_PATH
from docspot.vocabulary.vocabulary import Vocabulary


@pytest.fixture(scope="session")
def vocabulary():
    return Vocabulary.load(DEFAULT_MODEL_PATH)
