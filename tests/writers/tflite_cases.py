"""What the comparisons with LiteRT write their cases with. It needs LiteRT, for its schema.

Options are given by the schema's names, so no field number here comes from Pteron's source.
"""

import itertools
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from writers.flat import Field, Table, u8
from writers.tflite import Array, Operator, Subgraph, Tensor, constant

SAME, VALID = 0, 1
RELU, RELU_N1_TO_1, RELU6, TANH = 1, 2, 3, 4


class _Slots(dict[int, Field]):
    """Stands in for a FlatBuffers builder, and notes the slot and type that a field is given."""

    def __getattr__(self, method: str) -> Any:
        kind = method.removeprefix("Prepend").removesuffix("Slot").lower()
        return lambda slot, value, _: self.update({slot: np.dtype(kind).type(value)})

    def PrependUOffsetTRelativeSlot(self, slot: int, *_: object) -> None:
        self[slot] = None


def named_options(table: str, **values: Any) -> dict[int, Field]:
    """Such as named_options("Conv2D", stride_w=2)."""
    table += "Options"
    fields: dict[int, Field] = {}
    for key, value in values.items():
        slots = _Slots()
        is_number = np.isscalar(value) and not isinstance(value, str | bytes)
        adder = getattr(schema, f"{table}Add{key.title().replace('_', '')}")
        adder(slots, value if is_number else 0)
        fields |= {slot: number if is_number else value for slot, number in slots.items()}
    if hasattr(schema.BuiltinOptions, table):
        return {3: u8(getattr(schema.BuiltinOptions, table)), 4: Table(at=fields)}
    return {11: u8(getattr(schema.BuiltinOptions2, table)), 12: Table(at=fields)}


def operator(
    name: str, inputs: Any, outputs: Any = None, table: str = "", /, **values: Any
) -> Operator:
    """Inputs that are not tensors become constants. An output may be a dtype; by default there is
    one, with the type and quantization of the first input."""
    inputs = [t if t is None or isinstance(t, Tensor) else constant(t) for t in inputs]
    if outputs is None:
        outputs = Tensor(inputs[0].dtype, (), inputs[0].scale, inputs[0].zero)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    outputs = [Tensor(t) if isinstance(t, str) else t for t in outputs]
    version = {"BROADCAST_TO": 2}.get(name, 1)
    options = named_options(table, **values) if table else {}
    return Operator(name, inputs, outputs, options, version=version)


@dataclass
class Case:
    label: str
    subgraphs: list[Subgraph]
    tolerance: float = 2e-5
    steps: int = 0
    """How far an integer may be off."""
    runs: int = 1
    delegated: bool = False
    """Whether to compare with LiteRT's XNNPACK kernels, for what its own cannot run."""


class Cases(list[Case]):
    def add(self, *subgraphs: Subgraph, **limits: Any) -> None:
        names = "+".join(dict.fromkeys(o.name for o in subgraphs[0].operators))
        self.append(Case(f"{names}-{subgraphs[0].outputs[0].dtype}", list(subgraphs), **limits))

    def one(self, *arguments: Any, **values: Any) -> None:
        """A file of one operator, from the arguments of `operator` and the fields of `Case`."""
        limits = {key: values.pop(key) for key in Case.__annotations__ if key in values}
        self.add(Subgraph([operator(*arguments, **values)]), **limits)


_seeds = itertools.count()


def _generator() -> np.random.Generator:
    return np.random.default_rng(next(_seeds))


def normal(*shape: int, times: float = 1) -> Array:
    return np.asarray(times * _generator().standard_normal(shape), np.float32)


def whole(low: int, high: int, *shape: int, dtype: Any = np.int32) -> Array:
    return np.asarray(_generator().integers(low, high, shape, endpoint=True), dtype)


def truths(*shape: int) -> Array:
    return whole(0, 1, *shape, dtype=bool)


def longs(*values: int) -> Array:
    return np.array(values, np.int64)


def coding(dtype: str, span: float = 4) -> SimpleNamespace:
    """A scale and zero point for values of about -span to span."""
    zero = {"int8": -9, "uint8": 120, "int16": 0}[dtype]
    return SimpleNamespace(scale=span / (2 ** (np.iinfo(dtype).bits - 1) - 3), zero=zero)


def quantized(dtype: str, span: float = 4, *shape: int) -> Tensor:
    """An output."""
    return Tensor(dtype, shape, **vars(coding(dtype, span)))


def codes(dtype: str, *shape: int, span: float = 4) -> Tensor:
    """A quantized input."""
    tensor = quantized(dtype, span, *shape)
    tensor.example = whole(np.iinfo(dtype).min + 1, np.iinfo(dtype).max, *shape, dtype=dtype)
    return tensor


def weights(*shape: int, axis: int | None = None, span: float = 0.5) -> Tensor:
    """Symmetric int8, with one scale or with one for each index of an axis."""
    scale = span / 127 * (1 if axis is None else np.linspace(0.5, 1, shape[axis]))
    return constant(whole(-127, 127, *shape, dtype=np.int8), scale=scale, axis=axis or 0)


def bias_for(x: Tensor, w: Tensor, count: int) -> Tensor:
    dtype = np.int64 if x.dtype == "int16" else np.int32
    scale = np.float32(x.scale) * np.asarray(w.scale, np.float32)
    return constant((normal(count) / scale).astype(dtype), scale=scale)
