"""Gradient descent, on a GPU if there is one."""

import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")

WARMUP_FRACTION = 0.04  # of the steps
DECAY_FRACTION = 0.7
REPORT_COUNT = 10


def fit_network(
    network: nn.Module, compute_loss: Callable[[float], Tensor], step_count: int, learning_rate: float
) -> None:
    """Train `network` with Adam, and leave it on DEVICE in evaluation mode.

    `compute_loss` takes the progress from 0 to 1, and returns the loss of a new batch.
    """
    network.to(DEVICE, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimizer = torch.optim.Adam(network.parameters(), learning_rate)
    report_interval = max(step_count // REPORT_COUNT, 1)
    loss_sum = torch.zeros((), device=DEVICE)
    start_time = time.monotonic()
    for step in range(1, step_count + 1):
        progress = step / step_count
        rate = min(progress / WARMUP_FRACTION, 1, (1 + 1 / step_count - progress) / DECAY_FRACTION)
        optimizer.param_groups[0]["lr"] = rate * learning_rate
        optimizer.zero_grad()
        loss = compute_loss(progress)
        loss.backward()
        optimizer.step()
        loss_sum += loss.detach()
        if step % report_interval == 0:
            mean_loss = loss_sum.item() / report_interval
            seconds = time.monotonic() - start_time
            print(f"Step {step} of {step_count}: loss {mean_loss:.4f}, {seconds:.0f} s", flush=True)
            loss_sum.zero_()
    network.eval()
