"""Writes XNNPACK payloads, in each of the layouts that ExecuTorch has used.

graph = Graph()
x = graph.input((2, 3))
graph.node("Sigmoid", x, graph.output((2, 3)))
graph.program().save(tmp_path / "sigmoid.pte")
"""

import enum
import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from writers import pte
from writers.flat import Field, Table, f32, finish, i16, i32, padded, u8, u32, u64, vector
from writers.pte import Array

NO_VALUE = 0xFFFFFFFF

# In the order of the schema's union.
NODES = """
    Add FullyConnected Softmax Sigmoid StaticTranspose Clamp Conv2d Div StaticResizeBilinear2D
    StaticConstantPad AvgPooling2d Minimum DepthwiseConv2d MaxPooling2d Multiply Subtract Floor
    Convert GlobalAvgPooling2d StaticReshape ArgMaxPooling2d SquareRoot Ceiling Hardswish LeakyReLU
    Maximum Negate Square ELU Abs PReLU Concatenate2 Concatenate3 Concatenate4 StaticSlice
    ScaledDotProductAttention BatchMatrixMultiply Concatenate5 ConvTranspose2d ReciprocalSquareRoot
    Log Gelu Tanh Exp Sin Copy Cos ApproxGelu
""".split()  # noqa: SIM905


class Datatype(enum.IntEnum):
    FP32 = 1
    FP16 = 2
    QINT8 = 3
    QUINT8 = 4
    QINT32 = 5
    QCINT8 = 6
    QCINT32 = 7
    QCINT4 = 8
    QDINT8 = 9
    QBINT4 = 10
    INT32 = 12
    BF16 = 14


class Layout(enum.Enum):
    """Where a payload keeps its constants."""

    BARE = "inside an XN00 flatbuffer that has no header"
    APPENDED = "after the flatbuffer, as up to release 0.5"
    NAMED = "as named data of the program, scales included, as from release 0.7"


@dataclass(frozen=True)
class Quantization:
    tag: int
    table: Table


_DTYPES = {
    Datatype.FP32: np.float32,
    Datatype.FP16: np.float16,
    Datatype.QINT8: np.int8,
    Datatype.QUINT8: np.uint8,
}


def per_tensor(scale: float, zero: int = 0) -> Quantization:
    return Quantization(2, Table(f32(scale), i32(zero)))


def per_token(axes: int = 1) -> Quantization:
    return Quantization(3, Table(i32(axes)))


def pack_nibbles(weights: Array) -> Array:
    """Rows of numbers from -8 to 7, as XNNPACK stores them."""
    stored = np.pad(weights + 8, [(0, 0), (0, weights.shape[1] % 2)]).astype(np.uint8)
    return stored[:, ::2] | stored[:, 1::2] << 4


class Graph:
    """Values are known by their ids. Inputs and outputs are the call's arguments, in that order."""

    def __init__(self, layout: Layout = Layout.NAMED) -> None:
        self.layout = layout
        self.values: list[Table] = []
        self.nodes: list[Table] = []
        self.constants = [b""]
        self.arguments: list[tuple[bool, npt.DTypeLike, Sequence[int]]] = []

    def value(
        self,
        shape: Sequence[int],
        datatype: Datatype = Datatype.FP32,
        quantization: Quantization | None = None,
        *,
        constant: int = 0,
        argument: int = NO_VALUE,
        flags: int = 0,
        quantize_to: Datatype | None = None,
    ) -> int:
        numbers = map(u32, [constant, argument, flags, len(self.values)])
        old_form = None if quantize_to is None else i16(quantize_to)
        tensor = Table(i16(datatype), u32(len(shape)), vector(u32, shape), *numbers, old_form)
        if quantization:
            tensor = Table(tensor, u8(quantization.tag), quantization.table)
        self.values.append(Table(u8(2 if quantization else 1), tensor))
        return len(self.values) - 1

    def _argument(
        self,
        is_input: bool,
        shape: Sequence[int],
        datatype: Datatype = Datatype.FP32,
        quantization: Quantization | None = None,
        dtype: npt.DTypeLike | None = None,
        **fields: Any,
    ) -> int:
        """`dtype` is that of the program's tensor, where it is not the datatype's."""
        index = len(self.arguments)
        self.arguments.append((is_input, dtype or _DTYPES[datatype], shape))
        flags = 1 if is_input else 2
        return self.value(
            shape or [1], datatype, quantization, argument=index, flags=flags, **fields
        )

    def input(self, *description: Any, **fields: Any) -> int:
        return self._argument(True, *description, **fields)

    def output(self, *description: Any, **fields: Any) -> int:
        return self._argument(False, *description, **fields)

    def constant(
        self,
        array: Array,
        datatype: Datatype = Datatype.FP32,
        quantization: Quantization | None = None,
    ) -> int:
        """`array` has the stored dtype, but for 4-bit weights, which are packed here."""
        is_packed = datatype in (Datatype.QCINT4, Datatype.QBINT4)
        index = self._store(pack_nibbles(array) if is_packed else array)
        return self.value(array.shape, datatype, quantization, constant=index)

    def _store(self, array: Array) -> int:
        self.constants.append(array.tobytes())
        return len(self.constants) - 1

    def per_channel(self, scales: Array, axis: int = 0) -> Quantization:
        if self.layout != Layout.NAMED:
            return Quantization(1, Table(vector(f32, scales), i32(axis)))
        index = self._store(scales.astype(np.float32))
        return Quantization(1, Table(vector(f32, []), i32(axis), u32(index), u32(scales.size)))

    def per_group(self, scales: Array, size: int) -> Quantization:
        if self.layout != Layout.NAMED:
            return Quantization(4, Table(vector(f32, scales), i32(0), i32(size)))
        index = self._store(pte.to_bfloat16(scales))
        table = Table(vector(f32, []), i32(0), i32(size), None, u32(index), u32(scales.size))
        return Quantization(4, table)

    def node(
        self,
        kind: str | int,
        *fields: int | float | Sequence[int],
        clamp: tuple[float, float] | None = None,
    ) -> None:
        """`fields` are those of its table, in the schema's order. The flags may be left out."""
        tag = kind if isinstance(kind, int) else NODES.index(kind) + 1
        bounds = Table(*map(f32, clamp)) if clamp else None
        self.nodes.append(Table(u8(tag), Table(*map(_field, fields)), None, bounds))

    def named_data(self) -> dict[str, bytes]:
        named = self.constants[1:] if self.layout == Layout.NAMED else []
        return {_key(data): data for data in named}

    def to_bytes(self) -> bytes:
        root = Table("0", self.nodes, self.values, u32(len(self.arguments)))
        if self.layout == Layout.BARE:
            root.fields[6] = [Table(constant) for constant in self.constants]
            return finish(root, b"XN00")

        data, entries = b"", []
        for constant in self.constants:
            if constant and self.layout == Layout.NAMED:
                entries.append(Table(u64(2**64 - 1), u64(len(constant)), _key(constant)))
            else:
                entries.append(Table(u64(len(data)), u64(len(constant))))
                data += padded(constant, 16)
        root.fields[8] = entries
        flatbuffer = padded(finish(root, b"XN01"), 16)
        sizes = 30, 32, len(flatbuffer), 32 + len(flatbuffer), len(data)
        return struct.pack("<4x4sHIIIQ2x", b"XH00", *sizes) + flatbuffer + data

    def add_to(self, method: pte.Method, arguments: Sequence[pte.Argument], **options: Any) -> None:
        method.program.named_data.update(self.named_data())
        method.delegate("XnnpackBackend", self.to_bytes(), arguments, **options)

    def program(self, dynamism: int = pte.STATIC) -> pte.Program:
        """A program that is nothing but a call of this graph."""
        program = pte.Program()
        method = program.method()
        tensors = [
            (method.input if is_input else method.tensor)(dtype, shape, dynamism=dynamism)
            for is_input, dtype, shape in self.arguments
        ]
        self.add_to(method, tensors)
        method.output(*(tensor for tensor in tensors if tensor.index not in method.inputs))
        return program


def _field(field: int | float | Sequence[int]) -> Field:
    if isinstance(field, int):
        return u32(field)
    return f32(field) if isinstance(field, float) else vector(u32, field)


def _key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
