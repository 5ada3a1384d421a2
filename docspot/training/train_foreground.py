"""Trains the network that separates a crop's symbol from its clutter."""

from random import Random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from docspot.spotting.template.foreground import INPUT_SHAPES, build_position_channels
from docspot.training.networks import ForegroundNetwork
from docspot.training.trainer import DEVICE, fit_network
from docspot.utils.array_types import UInt8Array

BATCH_SIZE = 48
LEARNING_RATE = 1e-4
VALIDATION_FRACTION = 0.1  # the samples of the last pages


def train_foreground_network(
    network: ForegroundNetwork, samples: list[UInt8Array], step_count: int, seed: int
) -> dict[str, float]:
    """Train `network`, and return its losses on held-out crops. See `generate_foreground_samples`."""
    torch.manual_seed(seed)
    rng = Random(seed)
    split = int(len(samples) * (1 - VALIDATION_FRACTION))
    stacks = _stack_by_shape(samples[:split])
    positions = {
        shape: torch.from_numpy(build_position_channels(*shape)).to(DEVICE) for shape in INPUT_SHAPES
    }

    def compute_batch_loss(batch: Tensor) -> Tensor:
        images = batch[:, :1]
        position_channels = positions[batch.shape[2], batch.shape[3]].expand(len(batch), -1, -1, -1)
        logits = network(torch.cat([images, position_channels], 1))
        weights = images / 255  # only strokes matter
        weights = weights / (weights.mean((2, 3), keepdim=True) + 0.05)
        return functional.binary_cross_entropy_with_logits(logits, batch[:, 1:] / 255, weights)

    def compute_loss(progress: float) -> Tensor:
        [stack] = rng.choices(stacks, list(map(len, stacks)))
        batch = stack[torch.randint(len(stack), (BATCH_SIZE,), device=DEVICE)]
        batch = batch.flip([axis for axis in (2, 3) if rng.random() < 0.5])
        if batch.shape[2] == batch.shape[3] and rng.random() < 0.5:
            batch = batch.mT
        return compute_batch_loss(batch)

    @torch.no_grad()
    def compute_validation_loss() -> float:
        losses = (len(stack) * compute_batch_loss(stack).item() for stack in _stack_by_shape(samples[split:]))
        return sum(losses) / (len(samples) - split)

    network.to(DEVICE)
    initial_loss = compute_validation_loss()
    fit_network(network, compute_loss, step_count, LEARNING_RATE)
    return {"training_samples": split, "initial_loss": initial_loss, "loss": compute_validation_loss()}


def _stack_by_shape(samples: list[UInt8Array]) -> list[Tensor]:
    groups = ([sample for sample in samples if sample.shape[1:] == shape] for shape in INPUT_SHAPES)
    return [torch.from_numpy(np.stack(group)).to(DEVICE) for group in groups if group]
