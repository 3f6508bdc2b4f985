"""What the machine can do at best, and what a process has taken of it."""

import ctypes
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

TRIES = 10


def _best_rate(work: Callable[[int], float], threads: int) -> float:
    """`work` takes a thread's number and returns how much it did."""
    best = 0.0
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(TRIES):
            start = time.perf_counter()
            done = sum(pool.map(work, range(threads)))
            best = max(best, done / (time.perf_counter() - start))
    return best


def bandwidth(threads: int) -> float:
    """Bytes a second that so many threads read from memory."""
    parts = [np.ones(64 << 20, np.int32) for _ in range(threads)]

    def read(thread: int) -> float:
        parts[thread].max()
        return parts[thread].nbytes

    return _best_rate(read, threads)


def arithmetic(threads: int) -> float:
    """Float32 operations a second, where a multiply-add is two."""
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "peak.so")
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, Path(__file__).with_name("peak.c"), "-o", built], check=True)
        multiply_add = ctypes.CDLL(str(built)).multiply_add
    multiply_add.restype = ctypes.c_double
    steps = ctypes.c_long(10_000_000)
    return _best_rate(lambda _: multiply_add(steps, ctypes.byref(ctypes.c_float(0.5))), threads)


def _resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024


def watch_memory() -> Callable[[], float]:
    """Returns a function for how far this process's peak resident memory has risen since, in MB."""
    Path("/proc/self/clear_refs").write_text("5")  # Brings the peak down to the present size.
    before = _resident_bytes("VmHWM")
    return lambda: (_resident_bytes("VmHWM") - before) / 1e6
