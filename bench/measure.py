"""Times runtimes side by side: each in a process of its own, taking turns."""

import contextlib
import multiprocessing
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from runtimes import RUNTIMES, Array, Run

MOST_ERROR = 1e-3
"""How far an output may be from PyTorch's, as a relative L2 distance."""

ROUND_SECONDS = 0.5
FEWEST_RUNS_IN_A_ROUND = 3
PAUSE_SECONDS = 0.25
"""Long enough for the workers of the runtime before to stop spinning."""

_opened: list[Run] = []  # In a worker process, the one model that it runs.


@dataclass(frozen=True)
class Entrant:
    runtime: str
    path: Path


def read_call(path: Path) -> tuple[list[Array], Array]:
    """The inputs (in0, in1, ...) and PyTorch's output (out0), from an .npz file."""
    with np.load(path) as arrays:
        count = sum(name.startswith("in") for name in arrays)
        return [arrays[f"in{index}"] for index in range(count)], arrays["out0"]


def checked_error(got: Array, want: Array, place: object) -> float:
    """The relative L2 distance. It raises if that is more than MOST_ERROR."""
    if got.shape != want.shape:
        raise ValueError(f"{place}: got the shape {got.shape}, want {want.shape}")
    error = float(np.linalg.norm(got.astype(np.float64) - want) / np.linalg.norm(want))
    if not error <= MOST_ERROR:
        raise ValueError(f"{place}: the output is off by {error:.2g}, want at most {MOST_ERROR}")
    return error


def _open(entrant: Entrant, call: Path, threads: int) -> None:
    inputs, want = read_call(call)
    run = RUNTIMES[entrant.runtime].open(entrant.path, inputs, threads)
    checked_error(np.asarray(run()), want, entrant)
    _opened.append(run)


def _time_round() -> float:
    (run,) = _opened
    run()  # Wakes the workers and refills the caches.
    times: list[float] = []
    end = time.perf_counter() + ROUND_SECONDS
    while len(times) < FEWEST_RUNS_IN_A_ROUND or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def race(entrants: Sequence[Entrant], call: Path, threads: int, rounds: int) -> list[float]:
    """Each entrant's milliseconds a run: the median over rounds of a round's median.

    Every output is checked against `call` before anything is timed.
    """
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in entrants]
        for worker, entrant in zip(workers, entrants, strict=True):
            worker.submit(_open, entrant, call, threads).result()
        times: list[list[float]] = [[] for _ in entrants]
        for turn in range(rounds):
            for index in np.roll(range(len(entrants)), turn):
                time.sleep(PAUSE_SECONDS)
                times[index].append(workers[index].submit(_time_round).result())
    return [statistics.median(each) for each in times]
