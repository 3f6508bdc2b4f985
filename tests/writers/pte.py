"""Writes ExecuTorch programs (.pte), their weights (.ptd) and bundles (.bpte).

program = Program()
m = program.method("forward")
x = m.input(np.float32, (2, 3))
m.output(m.call("aten::add.out", x, m.constant(weights), 1, out=m.like(x)))
program.save(tmp_path / "add.pte")
"""

import json
import math
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from writers.flat import Table, boolean, f64, finish, i8, i32, i64, padded, u8, u32, u64, vector

Array: TypeAlias = npt.NDArray[Any]
Argument: TypeAlias = "Value | bool | int | float | str | Sequence[Argument] | None"

# NumPy has no bfloat16, so this type, which holds one's bits, stands for it.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])

CHANNELS_LAST = (0, 2, 3, 1)
ALIGNMENT = 128

_SCALAR_TYPES = {
    np.dtype(dtype): number
    for number, dtype in [
        *enumerate(["u1", "i1", "i2", "i4", "i8", "f2", "f4", "f8"]),
        *[(9, "c8"), (10, "c16"), (11, "?"), (27, "u2"), (28, "u4"), (29, "u8")],
    ]
} | {BFLOAT16: 15}

NULL, INT, BOOL, DOUBLE, TENSOR, STRING = range(1, 7)
INT_LIST, DOUBLE_LIST, BOOL_LIST, TENSOR_LIST, OPTIONAL_TENSOR_LIST = range(7, 12)
KERNEL, DELEGATE, MOVE, JUMP_FALSE, FREE = range(1, 6)
STATIC, BOUNDED, UNBOUNDED = range(3)


def scalar_type(dtype: npt.DTypeLike) -> int:
    return _SCALAR_TYPES[np.dtype(dtype)]


def to_bfloat16(array: Array) -> Array:
    """Truncates, which is exact for numbers that a bfloat16 can hold."""
    return (array.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16).view(BFLOAT16)


def tree(nest: Any) -> str:
    """How inputs or outputs nest, given tuples and dictionaries with None for each leaf."""

    def node(item: Any) -> dict[str, Any]:
        if item is None:
            return {"type": None, "context": None, "children_spec": []}
        keys, children = (list(item), item.values()) if isinstance(item, dict) else (None, item)
        kind, specs = f"builtins.{type(item).__name__}", [node(child) for child in children]
        return {"type": kind, "context": json.dumps(keys), "children_spec": specs}

    return json.dumps([1, node(nest)])


@dataclass(frozen=True)
class Value:
    """An entry in a method's table."""

    index: int


@dataclass(frozen=True)
class Tensor(Value):
    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    dynamism: int = STATIC
    dim_order: tuple[int, ...] | None = None
    arena: int | None = None  # None: not planned.
    offset: int = 0
    data_index: int = 0
    name: str | None = None
    external: bool = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def table(self) -> Table:
        low, high = u32(self.offset & 0xFFFFFFFF), u32(self.offset >> 32)
        return Table(
            i8(scalar_type(self.dtype)),
            None,
            vector(i32, self.shape),
            vector(u8, self.dim_order or range(len(self.shape))),
            None,
            u32(self.data_index),
            None if self.arena is None else Table(u32(self.arena), low, high),
            None,
            i8(self.dynamism),
            None if self.name is None else Table(None, self.name, i8(self.external)),
        )


class Method:
    """Tensors are planned one after another in arena 1, unless they are told otherwise."""

    def __init__(self, program: "Program", name: str) -> None:
        self.program, self.name = program, name
        self.values: list[Table] = []
        self.inputs: list[int] = []
        self.outputs: list[int] = []
        self.instructions: list[Table] = []
        self.operators: list[str] = []
        self.delegates: list[Table] = []
        self.arena_sizes = [0, 0]
        self.input_tree = self.output_tree = ""

    def tensor(
        self,
        dtype: npt.DTypeLike,
        shape: Sequence[int],
        *,
        arena: int | None = 1,
        offset: int | None = None,
        **fields: Any,
    ) -> Tensor:
        """`fields` are those of `Tensor`. One that is read before it is written is state."""
        tensor = Tensor(len(self.values), np.dtype(dtype), tuple(shape), **fields)
        if arena is not None:
            self.arena_sizes += [0] * (arena + 1 - len(self.arena_sizes))
            offset = self.arena_sizes[arena] if offset is None else offset
            end = offset + tensor.nbytes + -tensor.nbytes % 16
            self.arena_sizes[arena] = max(self.arena_sizes[arena], end)
            tensor = replace(tensor, arena=arena, offset=offset)
        self.values.append(Table(u8(TENSOR), tensor.table()))
        return tensor

    def like(self, tensor: Tensor, **fields: Any) -> Tensor:
        return self.tensor(tensor.dtype, tensor.shape, dynamism=tensor.dynamism, **fields)

    def view(self, base: Tensor, shape: Sequence[int], skip: int = 0, **fields: Any) -> Tensor:
        """A static view, `skip` elements into its base, which no instruction makes."""
        offset = base.offset + skip * base.dtype.itemsize
        return self.tensor(
            base.dtype, shape, arena=base.arena, offset=offset, data_index=base.data_index, **fields
        )

    def constant(self, array: Array, dim_order: tuple[int, ...] | None = None) -> Tensor:
        self.program.constants.append(np.transpose(array, dim_order or range(array.ndim)).tobytes())
        index = len(self.program.constants) - 1
        return self.tensor(
            array.dtype, array.shape, arena=None, data_index=index, dim_order=dim_order
        )

    def external(self, name: str, dtype: npt.DTypeLike, shape: Sequence[int]) -> Tensor:
        """A constant that is in a .ptd file."""
        return self.tensor(dtype, shape, arena=None, name=name, external=True)

    def state(self, initial: Array, **fields: Any) -> Tensor:
        self.program.initial_values.append(initial.tobytes())
        index = len(self.program.initial_values) - 1
        return self.tensor(initial.dtype, initial.shape, data_index=index, **fields)

    def value(self, argument: Argument) -> Value:
        """Adds a literal or a list to the table."""
        if isinstance(argument, Value):
            return argument
        tag, table = self._encode(argument)
        self.values.append(Table(u8(tag), table))
        return Value(len(self.values) - 1)

    def _encode(self, argument: Argument) -> tuple[int, Table]:
        if isinstance(argument, bool):
            return BOOL, Table(boolean(argument))
        if isinstance(argument, int):
            return INT, Table(i64(argument))
        if isinstance(argument, float):
            return DOUBLE, Table(f64(argument))
        if isinstance(argument, str):
            return STRING, Table(argument)
        return self._encode_list(argument) if isinstance(argument, Sequence) else (NULL, Table())

    def _encode_list(self, items: Sequence[Any]) -> tuple[int, Table]:
        if any(isinstance(item, float) for item in items):
            return DOUBLE_LIST, Table(vector(f64, items))
        if any(isinstance(item, bool) for item in items):
            return BOOL_LIST, Table(vector(boolean, items))
        indices = [-1 if item is None else self.value(item).index for item in items]
        if any(isinstance(item, Tensor) for item in items):
            tag = OPTIONAL_TENSOR_LIST if None in items else TENSOR_LIST
            return tag, Table(vector(i32, indices))
        return INT_LIST, Table(vector(i64, indices))

    def input(self, dtype: npt.DTypeLike, shape: Sequence[int], **fields: Any) -> Tensor:
        tensor = self.tensor(dtype, shape, **fields)
        self.inputs.append(tensor.index)
        return tensor

    def scalar_input(self, traced: Argument) -> Value:
        value = self.value(traced)
        self.inputs.append(value.index)
        return value

    def output(self, *arguments: Argument) -> None:
        self.outputs += [self.value(argument).index for argument in arguments]

    def instruction(self, opcode: int, table: Table) -> Table:
        self.instructions.append(Table(u8(opcode), table))
        return table

    def kernel(self, operator: str, *arguments: Argument) -> None:
        """A call of "namespace::name.overload" with exactly these arguments."""
        if operator not in self.operators:
            self.operators.append(operator)
        self.instruction(KERNEL, Table(i32(self.operators.index(operator)), self._list(arguments)))

    def call(self, operator: str, *arguments: Argument, out: Tensor) -> Tensor:
        self.kernel(operator, *arguments, out, out)
        return out

    def prim(self, operator: str, *arguments: Argument) -> Value:
        """A call whose result is a number."""
        result = self.value(0)
        self.kernel(operator, *arguments, result)
        return result

    def copy_(self, destination: Tensor, source: Tensor) -> None:
        self.kernel("aten::copy_", destination, source, False, destination)

    def delegate(
        self,
        backend: str,
        payload: bytes,
        arguments: Sequence[Argument],
        *,
        inline: bool = False,
        specs: Mapping[str, bytes] | None = None,
    ) -> None:
        """`arguments` are the inputs and then the outputs."""
        store = self.program.inline_payloads if inline else self.program.segments
        store.append(payload)
        reference = Table(i8(not inline), u32(len(store) - 1))
        self.delegates.append(Table(backend, reference, [Table(*s) for s in (specs or {}).items()]))
        self.instruction(DELEGATE, Table(i32(len(self.delegates) - 1), self._list(arguments)))

    def move(self, source: Value, destination: Value) -> None:
        self.instruction(MOVE, Table(i32(source.index), i32(destination.index)))

    def free(self, tensor: Tensor) -> None:
        self.instruction(FREE, Table(i32(tensor.index)))

    def jump_false(self, condition: Argument, destination: int = 0) -> Table:
        table = Table(i32(self.value(condition).index), i32(destination))
        return self.instruction(JUMP_FALSE, table)

    @contextmanager
    def when(self, condition: Argument) -> Iterator[None]:
        self._last_branch = jump = self.jump_false(condition)
        yield
        jump.fields[1] = i32(len(self.instructions))
        self._last_branch = jump

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """Directly follows a `when`."""
        self._last_branch.fields[1] = i32(len(self.instructions) + 1)
        with self.when(False):
            yield

    @contextmanager
    def loop(self, over: Tensor) -> Iterator[Value]:
        """Yields the index into the first axis of `over`, as a map or a scan counts it."""
        length = self.prim("aten::sym_size.int", over, 0)
        index, done, first = self.value(0), self.value(False), len(self.instructions)
        yield index
        self.kernel("executorch_prim::add.Scalar", index, 1, index)
        self.kernel("executorch_prim::eq.Scalar", index, length, done)
        self.jump_false(done, first)
        self.kernel("executorch_prim::sub.Scalar", index, length, index)

    def _list(self, arguments: Sequence[Argument]) -> Array:
        return vector(i32, [self.value(argument).index for argument in arguments])

    def table(self) -> Table:
        return Table(
            self.name,
            Table(self.input_tree, self.output_tree),
            self.values,
            vector(i32, self.inputs),
            vector(i32, self.outputs),
            [Table(None, None, self.instructions)],
            [Table(*operator.partition(".")[::2]) for operator in self.operators],
            self.delegates,
            vector(i64, self.arena_sizes),
        )


class Program:
    """With `inline_constants`, they go inside the flatbuffer, as they did before release 0.4."""

    def __init__(self, *, inline_constants: bool = False) -> None:
        self.inline_constants = inline_constants
        self.methods: list[Method] = []
        self.constants = [b""]
        self.initial_values = [b""]
        self.inline_payloads: list[bytes] = []
        self.segments: list[bytes] = []
        self.named_data: dict[str, bytes] = {}

    def method(self, name: str = "forward") -> Method:
        self.methods.append(Method(self, name))
        return self.methods[-1]

    def to_bytes(self) -> bytes:
        segments = list(self.segments)

        def subsegments(parts: Sequence[bytes]) -> Table:
            data, offsets = _join(parts)
            segments.append(data)
            return Table(u32(len(segments) - 1), vector(u64, offsets))

        constants = None if self.inline_constants else subsegments(self.constants)
        initial_values = [subsegments(self.initial_values)] if self.initial_values[1:] else None
        named = [Table(key, u32(len(segments) + i)) for i, key in enumerate(self.named_data)]
        data, segment_tables = _lay_out([*segments, *self.named_data.values()])
        root = Table(
            u32(0),
            [method.table() for method in self.methods],
            [Table(constant) for constant in self.constants] if self.inline_constants else None,
            [Table(payload) for payload in self.inline_payloads],
            segment_tables,
            constants,
            initial_values,
            named,
        )
        flatbuffer = finish(root, b"ET12")
        if not data:
            return flatbuffer
        size = len(flatbuffer) + 32
        header = struct.pack("<4sIQQQ", b"eh00", 32, size, size + -size % ALIGNMENT, len(data))
        return _with_header(flatbuffer, header) + data

    def save(self, path: Path) -> Path:
        path.write_bytes(self.to_bytes())
        return path


def ptd(tensors: Mapping[str, Array | bytes], *, old: bool = False) -> bytes:
    """A file of weights. `old` gives the layout of release 0.6, where arrays share a segment."""
    arrays = {key: x for key, x in tensors.items() if old and isinstance(x, np.ndarray)}
    others = {key: x for key, x in tensors.items() if key not in arrays}
    shared, offsets = _join([x.tobytes() for x in arrays.values()])
    parts = [x if isinstance(x, bytes) else x.tobytes() for x in others.values()]
    data, segments = _lay_out([shared, *parts])
    named = [Table(key, u32(1 + i)) for i, key in enumerate(others)]
    described = [
        Table(key, i8(scalar_type(x.dtype)), vector(i32, x.shape), None, u32(0), u64(offset))
        for (key, x), offset in zip(arrays.items(), offsets, strict=True)
    ]
    root = Table(u32(0), *([u32(16), described] if old else []), segments, named)
    flatbuffer = finish(root, b"FT01")
    size = len(flatbuffer) + 48
    base = size + -size % ALIGNMENT
    header = struct.pack("<4sIQQQQ8x", b"FH01", 40, 56, len(flatbuffer), base, len(data))
    return _with_header(flatbuffer, header) + data


def bundle(program: Program, cases: Mapping[str, Sequence[tuple[Sequence[Any], ...]]]) -> bytes:
    """A bundled program, given (inputs, outputs) for each case of each method."""
    suites = [
        Table(method, [Table(*([_bundled(x) for x in side] for side in case)) for case in calls])
        for method, calls in cases.items()
    ]
    return finish(Table(u32(2), suites, program.to_bytes()), b"BP08")


def _bundled(value: Array | bool | int | float) -> Table:
    """An array keeps the order that its axes have in memory."""
    if isinstance(value, np.ndarray):
        order = sorted(range(value.ndim), key=lambda axis: -value.strides[axis])
        kind, data = i8(scalar_type(value.dtype)), value.transpose(order).tobytes()
        return Table(u8(1), Table(kind, vector(i32, value.shape), data, vector(u8, order)))
    if isinstance(value, bool):
        return Table(u8(3), Table(boolean(value)))
    if isinstance(value, int):
        return Table(u8(2), Table(i64(value)))
    return Table(u8(4), Table(f64(value)))


def _join(parts: Sequence[bytes]) -> tuple[bytes, list[int]]:
    data, offsets = bytearray(), []
    for part in parts:
        data += bytes(-len(data) % ALIGNMENT)
        offsets.append(len(data))
        data += part
    return bytes(data), offsets


def _lay_out(segments: Sequence[bytes]) -> tuple[bytes, list[Table]]:
    data, offsets = _join(segments)
    return data, [Table(u64(at), u64(len(s))) for at, s in zip(offsets, segments, strict=True)]


def _with_header(flatbuffer: bytes, header: bytes) -> bytes:
    """Puts a header after the identifier, which moves the root along."""
    root = int.from_bytes(flatbuffer[:4], "little") + len(header)
    return padded(struct.pack("<I", root) + flatbuffer[4:8] + header + flatbuffer[8:], ALIGNMENT)
