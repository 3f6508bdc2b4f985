"""What a file declares of its methods, inputs, outputs and state."""

from dataclasses import dataclass, field
from typing import Literal

from ._native import CMethodInfo, CTensorInfo, decode, library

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
    labels: tuple[str, ...]
    """The classes of an output's last axis, where the file names them."""
    stored_name: str | None
    """A .tflite tensor's own name, which a signature hides."""
    stored_index: int
    """A .tflite tensor's index in its subgraph."""

    def __repr__(self) -> str:
        extents = (
            (f"..{bound}" if bound else "?") if axis in self.dynamic_axes else str(extent)
            for axis, (extent, bound) in enumerate(zip(self.shape, self.bound, strict=True))
        )
        form = f"{self.dtype}[{', '.join(extents)}]" if self.kind == "tensor" else self.kind
        coding = f", scale {self.scale:g}, zero point {self.zero_point}" if self.scale else ""
        return f"<{self.name!r}: {form}{coding}>"


@dataclass(frozen=True, kw_only=True)
class MethodInfo:
    """A method of a model."""

    name: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    stored_name: str | None = field(repr=False)
    """A .tflite method's signature key, if it has one."""
    stored_index: int = field(repr=False)
    """The index of a .tflite method's subgraph."""


def _optional(text: bytes | None) -> str | None:
    return None if text is None else decode(text)


def method_info(info: CMethodInfo) -> MethodInfo:
    return MethodInfo(
        name=decode(info.name),
        inputs=tuple(tensor_info(each.contents) for each in info.inputs[: info.input_count]),
        outputs=tuple(tensor_info(each.contents) for each in info.outputs[: info.output_count]),
        stored_name=_optional(info.stored_name),
        stored_index=info.stored_index,
    )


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
        stored_name=_optional(info.stored_name),
        stored_index=info.stored_index,
    )
