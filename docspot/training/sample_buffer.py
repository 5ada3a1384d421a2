"""The classifier's training samples in memory, and the hard-example sampling of batches from them."""

from tempfile import TemporaryFile

import numpy as np
import torch
from torch import Tensor

from docspot.training.datasets.pairs import SAMPLE_SHAPE, PairSamples
from docspot.training.trainer import DEVICE

MIN_PRIORITY = 0.15  # of a sample that is classified correctly, against 1 for one that is not
INITIAL_PRIORITY = 0.5
ERROR_GAIN = 2.5
CANDIDATES_PER_SAMPLE = 16


class SampleBuffer:
    """Holds up to `capacity` samples: in the GPU's memory, or else in a temporary file."""

    def __init__(self, capacity: int) -> None:
        shape = capacity, *SAMPLE_SHAPE
        if DEVICE.type == "cuda":
            self.patches = torch.empty(shape, dtype=torch.uint8, device=DEVICE)
        else:
            with TemporaryFile() as file:
                self.patches = torch.from_numpy(np.memmap(file, np.uint8, "w+", shape=shape))
        self.labels = torch.zeros(capacity, device=DEVICE)
        self.weights = torch.zeros(capacity, device=DEVICE)
        self.priorities = torch.full((capacity,), INITIAL_PRIORITY, device=DEVICE)
        self.count = 0

    def append(self, samples: PairSamples) -> None:
        rows = slice(self.count, self.count + len(samples.labels))
        self.patches[rows] = torch.from_numpy(samples.patches)
        self.labels[rows] = torch.from_numpy(samples.labels)
        self.weights[rows] = torch.from_numpy(samples.weights)
        self.count = rows.stop

    def sample_batch(self, batch_size: int) -> tuple[Tensor, Tensor]:
        """Return row indices, and loss weights that sum to 1 and undo the effect of the priorities."""
        rows = torch.randint(self.count, (CANDIDATES_PER_SAMPLE * batch_size,), device=DEVICE)
        keys = (
            self.priorities[rows] * self.weights[rows] / torch.empty(len(rows), device=DEVICE).exponential_()
        )
        rows = rows[keys.topk(batch_size).indices]
        loss_weights = 1 / self.priorities[rows]
        return rows, loss_weights / loss_weights.sum()

    def record_errors(self, rows: Tensor, errors: Tensor) -> None:
        """Set the priorities of `rows` from `errors`, the distances from their labels."""
        self.priorities[rows] = (MIN_PRIORITY + ERROR_GAIN * errors).clamp(max=1)
