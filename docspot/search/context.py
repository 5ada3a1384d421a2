"""The state that all searches of one index share. Importing it loads no NumPy."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from docspot.errors import BadIndex
from docspot.storage.page_repository import PageRepository
from docspot.storage.schema import MODEL_SETTING

if TYPE_CHECKING:
    from docspot.indexing.retrieval_index import RetrievalIndex
    from docspot.search.originals.feature_cache import FeatureCache
    from docspot.vocabulary.vocabulary import Vocabulary


@dataclass(eq=False)
class SearchContext:
    """An open index, the options that apply to every search, and the models loaded from it."""

    repository: PageRepository
    jobs: int | None = None  # thread count; None for all CPUs
    password: str | None = field(default=None, repr=False)  # for protected PDFs
    retrieval_index: RetrievalIndex | None = field(default=None, repr=False)  # set by similarity_search
    feature_cache: FeatureCache | None = field(default=None, repr=False)  # likewise

    @property
    def path(self) -> Path:
        """Return the path of the index file."""
        return self.repository.path

    @cached_property
    def vocabulary(self) -> Vocabulary:
        """Load the vocabulary that is stored in the index."""
        from docspot.vocabulary.vocabulary import Vocabulary

        model_blob = self.repository.get_verified_setting(MODEL_SETTING)
        if not model_blob:
            raise BadIndex(f"{self.path} holds nothing yet. Add files with: docspot index DIRECTORY")
        return Vocabulary.from_bytes(model_blob)

    def invalidate_vocabulary(self) -> None:
        """Discard the cached vocabulary, because indexing may store another."""
        self.__dict__.pop("vocabulary", None)
