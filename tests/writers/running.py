"""What the tests of written files share: seeded arrays, and running or refusing a file."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import pteron
from writers.pte import Array, Program

DEVICES = ["cpu", "vulkan"][: len(pteron.devices())]


def floats(*shape: int, seed: int = 0) -> Array:
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def integers(low: int, high: int, *shape: int, dtype: type = np.int8) -> Array:
    return np.random.default_rng(shape).integers(low, high, shape, endpoint=True).astype(dtype)


def load(program: Program | bytes, data: Iterable[bytes] = (), **options: Any) -> pteron.Model:
    """The model maps its files, so they need not outlive the call."""
    contents = [program if isinstance(program, bytes) else program.to_bytes(), *data]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"file{i}") for i in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return pteron.load(paths[0], paths[1:], **options)


def start(program: Program | bytes, data: Iterable[bytes] = (), **options: Any) -> pteron.Session:
    return load(program, data, **options).session(threads=1)


def assert_close(got: Any, want: Any, tolerance: float = 1e-5) -> None:
    """The shapes match exactly."""
    assert np.shape(got) == np.shape(want)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def refusal(program: Program | bytes, data: Iterable[bytes] = ()) -> str:
    """The one line that loading or preparing the program fails with."""
    with pytest.raises(pteron.Error) as caught:
        start(program, data).prepare()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def fails(status: pteron.Status | None, text: str) -> Any:
    """A context that must raise an error with that text, and with that status unless it is None."""
    return pytest.raises(
        pteron.Error, match=re.escape(text), check=lambda error: status in (None, error.status)
    )
