"""Encodes an attribute table as one numeric matrix, the input of the kernels and the vocabulary."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from docspot.graphs.attributed_graph import Attributes
from docspot.utils.array_types import FloatArray

UNKNOWN_LABEL_CODE = -1.0


@dataclass(frozen=True, eq=False)
class AttributeEncoder:
    """The columns of the matrix: numeric attributes, then symbolic attributes as label indices."""

    numeric_names: tuple[str, ...]
    labels: dict[str, list[str]]  # by symbolic attribute name

    @staticmethod
    def fit(table: Attributes) -> AttributeEncoder:
        """Return the encoder that represents every value of `table`."""
        columns = zip(table.symbolic_names, table.symbolic.T, strict=True)
        labels = {name: sorted(set(column.tolist()) - {""}) for name, column in columns}
        return AttributeEncoder(table.numeric_names, labels)

    @property
    def symbolic_mask(self) -> list[bool]:
        """For each column, whether it contains label indices."""
        return [False] * len(self.numeric_names) + [True] * len(self.labels)

    def encode(self, table: Attributes) -> FloatArray:
        """Return the matrix of `table`, shape (rows, columns), with NaN for a missing value."""
        table = table.select(self.numeric_names, tuple(self.labels))
        numeric_count = len(self.numeric_names)
        matrix = np.empty((len(table), numeric_count + len(self.labels)))
        matrix[:, :numeric_count] = table.numeric
        for column, labels in enumerate(self.labels.values()):
            codes = {label: float(code) for code, label in enumerate(labels)} | {"": np.nan}
            values = table.symbolic[:, column].tolist()
            matrix[:, numeric_count + column] = [codes.get(value, UNKNOWN_LABEL_CODE) for value in values]
        return matrix

    def to_json(self) -> list[Any]:
        """Return the encoder as JSON-serializable data."""
        return [self.numeric_names, self.labels]

    @staticmethod
    def from_json(data: list[Any]) -> AttributeEncoder:
        """Deserialize the output of `to_json`."""
        numeric_names, labels = data
        return AttributeEncoder(tuple(numeric_names), labels)
