"""The runtimes that can be timed. To add a peer, add a function that opens a file, and a row.

Each function imports its own packages, so that a process holds only the runtime that it times.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[[], Any]
"""Runs a model once, and returns its first output as something that numpy.asarray takes."""


@dataclass(frozen=True)
class Runtime:
    package: str
    """Its name on PyPI, for its version."""
    file: str
    """The file of a zoo model's folder that it runs."""
    open: Callable[[Path, list[Array], int], Run]
    """Takes a file, its inputs and a thread count."""


def open_pteron(path: Path, inputs: list[Array], threads: int) -> Run:
    import pteron

    session = pteron.load(path).session(threads=threads)
    return lambda: session.run(*inputs)[0]


def open_executorch(path: Path, inputs: list[Array], threads: int) -> Run:
    import torch
    from executorch.extension.pybindings import portable_lib

    portable_lib._unsafe_reset_threadpool(threads)
    module = portable_lib._load_for_executorch(str(path))
    tensors = [torch.from_numpy(array) for array in inputs]
    return lambda: module.run_method("forward", tensors)[0]


RUNTIMES = {
    "Pteron": Runtime("pteron", "xnnpack.pte", open_pteron),
    "ExecuTorch": Runtime("executorch", "xnnpack.pte", open_executorch),
}
