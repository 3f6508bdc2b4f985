"""Times runtimes side by side: each in a process of its own, taking turns."""

import functools
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from machine import watch_memory
from runtimes import RUNTIMES, Array, Entrant, Run, import_runtime

MOST_ERROR = 1e-3
TURN_SECONDS = 0.15
IDLE_SECONDS = 0.012
"""Longer than a tick of the kernel's clock, which is when it counts other threads' time."""
LONGEST_SPIN_SECONDS = 5

_opened: list[Run] = []  # In a worker process, the one model that it runs.


@dataclass(frozen=True)
class Call:
    inputs: list[Array]
    outputs: list[Array]
    most_error: float = MOST_ERROR
    """How far an output may be from the right one, as a relative L2 distance."""


@dataclass(frozen=True)
class Start:
    milliseconds: float
    """From opening the file to holding its first result."""
    megabytes: float
    """The growth of peak resident memory, to the end of the second run."""
    error: float


@dataclass(frozen=True)
class Result:
    milliseconds: float
    """Of a warm run: the median over rounds of a turn's median."""
    error: float


def read_call(path: Path, most_error: float = MOST_ERROR) -> Call:
    """From an .npz file whose arrays' names end in in0, in1, ... and out0, out1, ..."""
    with np.load(path) as arrays:
        inputs, outputs = (
            [arrays[name] for name in sorted(arrays) if name[:-1].endswith(side)]
            for side in ("in", "out")
        )
    return Call(inputs, outputs, most_error)


def checked_error(outputs: Sequence[object], call: Call, place: object) -> float:
    """The worst output's relative L2 distance. It raises if that is more than the call allows."""
    worst = 0.0
    for output, want in zip(outputs, call.outputs, strict=True):
        got = np.asarray(output, np.float64)
        if got.shape != want.shape:
            raise ValueError(f"{place}: got the shape {got.shape}, want {want.shape}")
        error = float(np.sqrt(np.square(got - want).sum() / np.square(want, dtype=float).sum()))
        if not error <= call.most_error:
            raise ValueError(f"{place}: off by {error:.2g}, want at most {call.most_error}")
        worst = max(worst, error)
    return worst


def settle() -> None:
    """Returns once this process's threads have stopped spinning, and so cannot slow another's."""
    end = time.perf_counter() + LONGEST_SPIN_SECONDS
    while time.perf_counter() < end:
        used = time.process_time()
        time.sleep(IDLE_SECONDS)
        if time.process_time() - used < IDLE_SECONDS / 20:
            return
    raise TimeoutError(f"idle threads still spin after {LONGEST_SPIN_SECONDS} s")


def _open(entrant: Entrant, call: Call) -> Start:
    import_runtime(entrant.runtime)
    settle()
    growth = watch_memory()
    start = time.perf_counter()
    run = RUNTIMES[entrant.runtime].open(entrant, call.inputs)
    run()
    milliseconds = (time.perf_counter() - start) * 1e3
    outputs = run()
    megabytes = growth()
    _opened.append(run)
    settle()
    return Start(milliseconds, megabytes, checked_error(outputs, call, entrant))


def _close() -> None:
    _opened.clear()
    settle()


def _take_turn() -> float:
    (run,) = _opened
    ticks = [time.perf_counter()]
    while ticks[-1] < ticks[0] + TURN_SECONDS:
        run()
        ticks.append(time.perf_counter())
    settle()
    times = np.diff(ticks) * 1e3
    # The first run wakes the workers and refills the caches, which is nothing to one that fills
    # the turn alone.
    return float(np.median(times[1:] if len(times) > 1 else times))


def _silence() -> None:
    """Peers log as they load. What fails in a worker still reaches its caller, as an exception."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


def worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _silence)


@functools.cache
def _kept_worker(runtime: str, place: int) -> ProcessPoolExecutor:
    """It serves race after race, since importing a runtime can take longer than timing it."""
    return worker()


def race(entries: Sequence[tuple[Entrant, Call]], rounds: int) -> list[Result]:
    """Every output is checked against its call before anything is timed."""
    runtimes = [entrant.runtime for entrant, _ in entries]
    workers = [_kept_worker(name, runtimes[:i].count(name)) for i, name in enumerate(runtimes)]
    opening = [each.submit(_open, *entry) for each, entry in zip(workers, entries, strict=True)]
    errors = [future.result().error for future in opening]
    times: list[list[float]] = [[] for _ in entries]
    for turn in range(rounds):
        for index in np.roll(range(len(entries)), turn):
            times[index].append(workers[index].submit(_take_turn).result())
    for each in workers:
        each.submit(_close).result()
    return [Result(statistics.median(t), error) for t, error in zip(times, errors, strict=True)]


def cold_start(entrant: Entrant, call: Call, tries: int) -> Start:
    """The median over new processes, with the file in the page cache."""
    entrant.path.read_bytes()
    starts = []
    for _ in range(tries):
        with worker() as process:
            starts.append(process.submit(_open, entrant, call).result())
    return Start(
        statistics.median(start.milliseconds for start in starts),
        statistics.median(start.megabytes for start in starts),
        max(start.error for start in starts),
    )
