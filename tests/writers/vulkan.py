"""Writes the payloads of ExecuTorch's Vulkan delegate.

graph = Graph()
x = graph.input(np.float32, (2, 3))
graph.output(graph.call("aten.add.Tensor", x, graph.constant(weights), 1, out=graph.like(x)))
graph.program().save(tmp_path / "add.pte")
"""

import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from writers import pte
from writers.flat import Table, boolean, f64, finish, i8, i32, i64, padded, u8, u32, u64, vector
from writers.pte import Array

NULL, INT, DOUBLE, BOOL, TENSOR, INT_LIST, DOUBLE_LIST, BOOL_LIST = range(1, 9)
VALUE_LIST, STRING, SYM_INT = range(9, 12)
DTYPES = [np.dtype(code) for code in ["?", "u1", "i1", "i4", "f2", "f4", "f8", "i8"]]

_NARROWED: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype("i8"): np.dtype("i4"),
    np.dtype("f8"): np.dtype("f4"),
}
Result = TypeVar("Result")


@dataclass(frozen=True)
class Value:
    """A tensor has the model's dtype here, whatever the payload declares. A SymInt has none."""

    id: int
    dtype: np.dtype[Any] | None = None
    shape: tuple[int, ...] = ()


@dataclass(frozen=True)
class Constant:
    """Tells `one_call` that an array is not an input."""

    array: Array


class Graph:
    """`old` gives the layout of releases up to 0.7, whose constants follow the flatbuffer."""

    def __init__(self, *, force_fp16: bool = False, old: bool = False) -> None:
        self.force_fp16, self.old = force_fp16, old
        self.values: list[Table] = []
        self.chain: list[Table] = []
        self.constants: list[bytes] = []
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []

    def _add(self, kind: int, table: Table) -> int:
        self.values.append(Table(u8(kind), table))
        return len(self.values) - 1

    def _declared(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        is_forced = self.force_fp16 and dtype == np.float32
        return np.dtype("f2") if is_forced else _NARROWED.get(dtype, dtype)

    def tensor(self, dtype: npt.DTypeLike, shape: Sequence[int], constant: int = -1) -> Value:
        own = np.dtype(dtype)
        declared = self._declared(own)
        staging = declared if constant >= 0 else _NARROWED.get(own, own)
        table = Table(i8(DTYPES.index(declared)), vector(u32, shape), i32(constant), i32(-1))
        table.fields[6] = None if self.old else i8(DTYPES.index(staging))
        return Value(self._add(TENSOR, table), own, tuple(shape))

    def like(self, tensor: Value | Array) -> Value:
        return self.tensor(np.dtype(tensor.dtype), tensor.shape)

    def sym_int(self) -> Value:
        return Value(self._add(SYM_INT, Table(i32(0))))

    def constant(self, array: Array) -> Value:
        stored = array if self.old else array.astype(self._declared(array.dtype))
        self.constants.append(stored.tobytes())
        return self.tensor(array.dtype, array.shape, len(self.constants) - 1)

    def prepacked(self, array: Array) -> Value:
        return self.call("et_vk.prepack.default", self.constant(array), out=self.like(array))

    def input(self, dtype: npt.DTypeLike, shape: Sequence[int]) -> Value:
        self.inputs.append(self.tensor(dtype, shape))
        return self.inputs[-1]

    def sym_input(self) -> Value:
        self.inputs.append(self.sym_int())
        return self.inputs[-1]

    def output(self, *values: Value) -> None:
        self.outputs += values

    def _id(self, argument: Any) -> int:
        if isinstance(argument, Value):
            return argument.id
        if isinstance(argument, list | tuple):
            return self._add(*self._list(argument))
        for python, kind, field in [(bool, BOOL, boolean), (int, INT, i64), (float, DOUBLE, f64)]:
            if isinstance(argument, python):
                return self._add(kind, Table(field(argument)))
        return self._add(NULL if argument is None else STRING, Table(argument))

    def _list(self, items: Sequence[Any]) -> tuple[int, Table]:
        literals = [(bool, BOOL_LIST, boolean), (int, INT_LIST, i64), (float, DOUBLE_LIST, f64)]
        for python, kind, field in literals:
            if all(isinstance(item, python) for item in items):
                return kind, Table(vector(field, items))
        return VALUE_LIST, Table(vector(i32, [self._id(item) for item in items]))

    def call(self, name: str, *arguments: Any, out: Result) -> Result:
        ids = [self._id(argument) for argument in (*arguments, out)]
        self.chain.append(Table(u32(0), name, vector(i32, ids)))
        return out

    def to_bytes(self) -> bytes:
        data, entries = b"", []
        for constant in self.constants:
            if self.old or not constant:
                entries.append(Table(u64(len(data)), u64(len(constant))))
                data += padded(constant, 16)
            else:
                entries.append(Table(u64(2**64 - 1), u64(len(constant)), _key(constant)))
        ids = [vector(u32, [v.id for v in side]) for side in (self.inputs, self.outputs)]
        root = Table("0", self.chain, self.values, *ids, entries)
        flatbuffer = padded(finish(root, b"VK00"), 16)
        sizes = 30, 32, len(flatbuffer), 32 + len(flatbuffer), len(data)
        return struct.pack("<4x4sHIIIQ2x", b"VH00", *sizes) + flatbuffer + data

    def program(
        self,
        dynamism: int = pte.STATIC,
        *,
        inputs: Sequence[Value] | None = None,
        outputs: Sequence[Value] | None = None,
        payload: bytes | None = None,
    ) -> pte.Program:
        """A program that is one call of this graph, with arguments like its own unless given."""
        program = pte.Program()
        method = program.method()
        program.named_data.update({} if self.old else {_key(x): x for x in self.constants if x})
        given = [
            method.scalar_input(0)
            if v.dtype is None
            else method.input(v.dtype, v.shape, dynamism=dynamism)
            for v in (self.inputs if inputs is None else inputs)
        ]
        results = [
            method.value(0)
            if v.dtype is None
            else method.tensor(v.dtype, v.shape, dynamism=dynamism)
            for v in (self.outputs if outputs is None else outputs)
        ]
        method.delegate("VulkanBackend", payload or self.to_bytes(), [*given, *results])
        method.output(*results)
        return program


def one_call(
    name: str, arguments: Sequence[Any], results: Sequence[Array], **options: bool
) -> tuple[Graph, list[Array]]:
    """The graph, and its inputs: the arrays among `arguments`. Its outputs are like `results`."""
    graph, inputs = Graph(**options), []

    def place(argument: Any) -> Any:
        if isinstance(argument, list | tuple):
            return [place(item) for item in argument]
        if isinstance(argument, Constant):
            return graph.constant(argument.array)
        if not isinstance(argument, np.ndarray):
            return argument
        inputs.append(argument)
        return graph.input(argument.dtype, argument.shape)

    outs = [graph.like(result) for result in results]
    graph.call(name, *place(arguments), out=outs if outs[1:] else outs[0])
    graph.output(*outs)
    return graph, inputs


def _key(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
