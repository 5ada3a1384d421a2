"""Trains the match classifier while worker processes still generate its samples."""

from collections.abc import Iterator, Mapping
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

from docspot.spotting.classification.patches import PATCH_SIZE
from docspot.training.datasets.pairs import PairSamples
from docspot.training.networks import MatchClassifier
from docspot.training.sample_buffer import SampleBuffer
from docspot.training.trainer import DEVICE, fit_network

BATCH_SIZE = 128
LEARNING_RATE = 4e-4
INITIAL_FRACTION = 0.1  # of the samples: these are loaded before the first step
LOADING_FRACTION = 0.9  # of the steps: the other samples arrive evenly during these
MAX_SHIFT = 2  # cells


def train_match_classifier(
    network: MatchClassifier, tasks: Iterator[PairSamples], buffer: SampleBuffer, step_count: int, seed: int
) -> None:
    """Train `network`, and fill `buffer` from `tasks` on a fixed schedule, so that timing changes nothing."""
    torch.manual_seed(seed)
    rng = Random(seed)
    capacity = len(buffer.labels)

    def compute_loss(progress: float) -> Tensor:
        while buffer.count < capacity * min(INITIAL_FRACTION + progress / LOADING_FRACTION, 1):
            buffer.append(next(tasks).truncate(capacity - buffer.count))
        rows, loss_weights = buffer.sample_batch(BATCH_SIZE)
        labels = buffer.labels[rows]
        logits = network(_transform_patches(buffer.patches[rows], rng))
        buffer.record_errors(rows, (logits.detach().sigmoid() - labels).abs())
        return functional.binary_cross_entropy_with_logits(logits, labels, loss_weights, reduction="sum")

    fit_network(network, compute_loss, step_count, LEARNING_RATE)


@torch.no_grad()
def evaluate_match_classifier(network: MatchClassifier, samples: PairSamples) -> Mapping[str, float]:
    """Return the sample count, log loss and error rate of `network` on `samples`."""
    patches = torch.from_numpy(samples.patches)
    logits = torch.cat([network(batch.to(DEVICE)).cpu() for batch in patches.split(BATCH_SIZE)])
    labels = torch.from_numpy(samples.labels)
    return {
        "samples": len(labels),
        "log_loss": functional.binary_cross_entropy_with_logits(logits, labels).item(),
        "error_rate": ((logits > 0) != (labels > 0.5)).float().mean().item(),
    }


def _transform_patches(patches: Tensor, rng: Random) -> Tensor:
    """Apply one random reflection, quarter turn and shift to all `patches`, repeating their borders."""
    rows, columns = (
        (torch.arange(PATCH_SIZE, device=DEVICE) + rng.randint(-MAX_SHIFT, MAX_SHIFT)).clamp(
            0, PATCH_SIZE - 1
        )
        for _ in range(2)
    )
    pixels = rows[:, None] * PATCH_SIZE + columns
    pixels = pixels.flip([axis for axis in (0, 1) if rng.random() < 0.5])
    pixels = pixels.T if rng.random() < 0.5 else pixels
    return patches.permute(0, 2, 3, 1).flatten(1, 2)[:, pixels].permute(0, 3, 1, 2)
