"""The command line that all stages share."""

import argparse
import logging
import os
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from kws.errors import InputError


def parse_stage_arguments(description: str | None, *input_names: str) -> argparse.Namespace:
    """Parse `--config FILE [--nj N] INPUTS... OUT`, start logging and create the output directory."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--config", type=Path, required=True, help="the recipe's settings file")
    parser.add_argument("--nj", type=int, default=1, help="how many cores to use")
    for name in (*input_names, "out"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    start_logging()
    args.out.mkdir(parents=True, exist_ok=True)
    return args


def start_logging() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%H:%M:%S")
    logging.getLogger("kws").setLevel(logging.INFO)


def worker_pool(nj: int) -> ProcessPoolExecutor:
    """Processes that log as this one does, and take one core each."""
    os.environ["OMP_NUM_THREADS"] = "1"
    return ProcessPoolExecutor(nj, get_context("spawn"), start_logging)


def run_stage(main: Callable[[], None]) -> None:
    """Report bad input as one line and status 2, as the `kws` command does."""
    try:
        main()
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
