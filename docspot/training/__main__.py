"""Trains every shipped network into an output directory, and writes a manifest beside them."""

import json
import time
from argparse import ArgumentParser
from pathlib import Path

from docspot.training.manifest import MANIFEST_NAME
from docspot.training.pipeline import (
    TrainingRun,
    build_foreground_network,
    build_match_classifier,
    describe_data,
)


def main() -> None:
    stages = {"foreground": build_foreground_network, "classifier": build_match_classifier}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="the output directory")
    parser.add_argument("--data", type=Path, required=True, help="see docs/training.md")
    parser.add_argument("--initial", type=Path, help="a directory with the networks to start from")
    parser.add_argument("--commit", required=True, help="the checkout's commit, for the manifest")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, default=1, help="multiplies the counts of samples and steps")
    parser.add_argument("--only", choices=stages, help="the classifier needs --out to hold the other network")
    options = parser.parse_args()
    run = TrainingRun(options.out, options.data, options.initial, options.seed, options.budget)
    run.output_directory.mkdir(parents=True, exist_ok=True)
    manifest_path = run.output_directory / MANIFEST_NAME
    manifest = json.loads(manifest_path.read_bytes()) if options.only and manifest_path.exists() else {}
    for name in [options.only] if options.only else stages:
        start_time = time.monotonic()
        recipe = {"commit": options.commit, "seed": run.seed, "budget": run.budget}
        manifest[name] = recipe | {"data": describe_data(run.data_directory)} | stages[name](run)
        manifest[name]["seconds"] = round(time.monotonic() - start_time)
        manifest_path.write_text(json.dumps(manifest, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
