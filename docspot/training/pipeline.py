"""The stages of a training run. Each generates samples in worker processes, trains, and exports."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2

from docspot.nn.runtime import FOREGROUND_NETWORK, MATCH_CLASSIFIER, set_network_directory
from docspot.parallel.threads import SINGLE_THREAD_ENVIRONMENT
from docspot.training.datasets.crops import generate_foreground_samples
from docspot.training.datasets.generated_pairs import generate_pairs
from docspot.training.datasets.overprinted_pairs import generate_overprinted_pairs
from docspot.training.datasets.pairs import PairSamples
from docspot.training.datasets.real_pairs import extract_real_pairs
from docspot.training.datasets.stencils import load_stencil_library
from docspot.training.manifest import build_reference_input, select_reference_outputs
from docspot.utils.array_types import UInt8Array

if TYPE_CHECKING:
    from torch import nn

FOREGROUND_PAGE_COUNT = 200
FOREGROUND_STEP_COUNT = 300
PAIR_SAMPLE_COUNT = 150_000
CLASSIFIER_STEP_COUNT = 4_000
TASK_CYCLE = "real", "generated", "overprinted", "generated"  # an overprinted task gives the most samples
VALIDATION_TASK_COUNT = 16
SEEDS_PER_RUN = 10_000_000  # tasks of different runs and stages never share a seed
TASKS_AHEAD_PER_WORKER = 8


@dataclass(frozen=True)
class TrainingRun:
    output_directory: Path
    data_directory: Path  # holds `stencils/`, and a directory for each labeled set
    initial_directory: Path | None  # holds the networks to start from; None for random weights
    seed: int
    budget: float  # multiplies the counts of samples and steps

    def get_task_seeds(self, stage: int) -> Iterator[int]:
        return count(self.seed * SEEDS_PER_RUN + stage * SEEDS_PER_RUN // 4)

    def scale_count(self, full_count: int) -> int:
        return max(round(full_count * self.budget), 2)


def run_foreground_task(run: TrainingRun, seed: int) -> list[UInt8Array]:
    return generate_foreground_samples(seed, load_stencil_library(run.data_directory / "stencils"))


def run_pair_task(run: TrainingRun, seed: int) -> PairSamples:
    set_directories = sorted(path.parent for path in run.data_directory.glob("*/truth.json"))
    cycle, position = divmod(seed, len(TASK_CYCLE))
    if TASK_CYCLE[position] == "overprinted":
        return generate_overprinted_pairs(seed)
    if TASK_CYCLE[position] == "real" and set_directories:
        return extract_real_pairs(seed, set_directories[cycle % len(set_directories)])
    return generate_pairs(seed, load_stencil_library(run.data_directory / "stencils"))


def _initialize_worker(run: TrainingRun) -> None:
    cv2.setNumThreads(1)
    set_network_directory(run.output_directory)


@contextmanager
def run_tasks[Result](
    run: TrainingRun, task: Callable[[TrainingRun, int], Result], seeds: Iterable[int]
) -> Iterator[Iterator[Result]]:
    """Give the results of `task` in the order of `seeds`, which may be endless, from worker processes."""
    os.environ.update(SINGLE_THREAD_ENVIRONMENT)
    worker_count = max((os.process_cpu_count() or 1) - 1, 1)
    pool = ProcessPoolExecutor(worker_count, initializer=_initialize_worker, initargs=(run,))
    try:
        yield pool.map(partial(task, run), seeds, buffersize=TASKS_AHEAD_PER_WORKER * worker_count)
    finally:
        pool.shutdown(cancel_futures=True)


# PyTorch is imported inside these functions, so that the worker processes do not load it.
def build_foreground_network(run: TrainingRun) -> dict[str, Any]:
    from torch.export import Dim

    from docspot.training.networks import ForegroundNetwork
    from docspot.training.train_foreground import train_foreground_network

    seeds = islice(run.get_task_seeds(0), run.scale_count(FOREGROUND_PAGE_COUNT))
    with run_tasks(run, run_foreground_task, seeds) as results:
        samples = list(chain.from_iterable(results))
    network = _create_network(run, FOREGROUND_NETWORK, ForegroundNetwork)
    scores = train_foreground_network(network, samples, run.scale_count(FOREGROUND_STEP_COUNT), run.seed)
    return _save_network(run, FOREGROUND_NETWORK, network, dict.fromkeys((0, 2, 3), Dim.AUTO)) | scores


def build_match_classifier(run: TrainingRun) -> dict[str, Any]:
    import torch

    from docspot.training.networks import MatchClassifier
    from docspot.training.sample_buffer import SampleBuffer
    from docspot.training.train_classifier import evaluate_match_classifier, train_match_classifier

    network = _create_network(run, MATCH_CLASSIFIER, MatchClassifier)
    buffer = SampleBuffer(run.scale_count(PAIR_SAMPLE_COUNT))
    with run_tasks(run, run_pair_task, run.get_task_seeds(1)) as results:
        train_match_classifier(network, results, buffer, run.scale_count(CLASSIFIER_STEP_COUNT), run.seed)
        validation_samples = PairSamples.concatenate(
            list(islice(results, run.scale_count(VALIDATION_TASK_COUNT)))
        )
    scores = {
        "training_samples": buffer.count,
        "validation": evaluate_match_classifier(network, validation_samples),
    }
    return _save_network(run, MATCH_CLASSIFIER, network, {0: torch.export.Dim.AUTO}) | scores


def _create_network[Network: nn.Module](
    run: TrainingRun, file_name: str, factory: Callable[[], Network]
) -> Network:
    import torch

    from docspot.training.networks import load_weights

    torch.manual_seed(run.seed)
    torch.set_num_threads(1)  # the other cores generate samples
    network = factory()
    if run.initial_directory:
        load_weights(network, run.initial_directory / file_name)
    return network


def _save_network(
    run: TrainingRun, file_name: str, network: nn.Module, dynamic_axes: dict[int, object]
) -> dict[str, Any]:
    """Export `network`. Return its digest, and a sample of PyTorch's outputs for the reference input."""
    import torch

    from docspot.training.networks import export_network

    network = network.to("cpu", memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    reference_input = torch.from_numpy(build_reference_input(file_name))
    path = run.output_directory / file_name
    export_network(network, reference_input, dynamic_axes, path)
    outputs = network(reference_input).detach()
    return {
        "initial_sha256": run.initial_directory and _hash_files([run.initial_directory / file_name]),
        "sha256": _hash_files([path]),
        "reference_outputs": select_reference_outputs(outputs.numpy()),
    }


def _hash_files(paths: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def describe_data(directory: Path) -> dict[str, Any]:
    """Return the file count and the digest of each subdirectory of the training data."""
    files = {
        child.name: sorted(path for path in child.rglob("*") if path.is_file())
        for child in sorted(directory.iterdir())
    }
    return {name: {"files": len(paths), "sha256": _hash_files(paths)} for name, paths in files.items()}
