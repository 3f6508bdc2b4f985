"""What a file declares of its inputs, outputs and state."""

from dataclasses import dataclass, field
from typing import Literal

from ._native import CTensorInfo, decode, library

Kind = Literal["tensor", "scalar", "string", "none"]

_KINDS: tuple[Kind, ...] = ("tensor", "scalar", "string", "none")
_NO_LIMIT = 2**63 - 1


@dataclass(frozen=True, kw_only=True)
class TensorInfo:
    """An input, an output or a piece of state."""

    name: str
    kind: Kind
    dtype: str
    """NumPy's name for it, such as "float32"."""
    shape: tuple[int, ...]
    """The extents that the file was written with."""
    dynamic_axes: tuple[int, ...]
    """The axes whose extents may differ from those of `shape`."""
    bound: tuple[int | None, ...]
    """The largest extent of each axis; None where there is no limit."""
    scale: float | None
    """Not None if quantized: the real value is scale * (element - zero_point)."""
    zero_point: int
    mean: tuple[float, ...]
    """A picture is wanted as (pixel - mean) / std, with pixels from 0 to 255. May be empty."""
    std: tuple[float, ...]
    sample_rate: int | None
    """In hertz, for an input that takes sound, where the file says."""
    labels: tuple[str, ...] = field(repr=False)
    """The classes of an output's last axis, where the file names them."""


def tensor_info(info: CTensorInfo) -> TensorInfo:
    return TensorInfo(
        name=decode(info.name),
        kind=_KINDS[info.kind],
        dtype=decode(library.pteron_dtype_name(info.dtype)),
        shape=tuple(info.shape[: info.rank]),
        dynamic_axes=tuple(axis for axis in range(info.rank) if info.dynamic_axes >> axis & 1),
        bound=tuple(None if n == _NO_LIMIT else n for n in info.bound[: info.rank]),
        scale=info.scale or None,
        zero_point=info.zero_point,
        mean=tuple(info.mean[: info.channels]),
        std=tuple(info.std[: info.channels]),
        sample_rate=info.sample_rate or None,
        labels=tuple(map(decode, info.labels[: info.label_count])),
    )
