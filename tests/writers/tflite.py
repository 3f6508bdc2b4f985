"""Writes .tflite files. A subgraph lists its operators, and its tensors are found from those."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
from flatbuffers import flexbuffers

from operators.tflite import builtin_names
from writers.flat import Field, Table, boolean, f32, finish, i8, i32, i64, u8, u32, u64, vector

Array = npt.NDArray[Any]

TYPES = [
    *("float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64"),
    *("int8", "float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16"),
    *("int4", "bfloat16", "int2", "uint4"),
]
CODES = {name: code for code, name in enumerate(builtin_names())}
NARROW_CODE_LIMIT = 127


@dataclass(eq=False)
class Tensor:
    dtype: str = "float32"
    shape: Sequence[int] = ()
    scale: float | Sequence[float] | None = None
    zero: int | Sequence[int] = 0
    axis: int = 0
    data: bytes | None = None
    example: Array | None = None
    """What a test feeds it, if it is an input."""
    open_axes: Sequence[int] = ()
    is_variable: bool = False
    name: str = ""
    blocks: "tuple[Tensor, Tensor | None, int] | None" = None
    """Scales, zero points and block size."""
    sparsity: Table | None = None


def given(example: npt.ArrayLike, **more: Any) -> Tensor:
    """An input."""
    array = _typed(example)
    return Tensor(array.dtype.name, array.shape, example=array, **more)


def constant(values: npt.ArrayLike, **more: Any) -> Tensor:
    array = _typed(values)
    return Tensor(array.dtype.name, array.shape, data=array.tobytes(), **more)


def packed(values: Array, bits: int, **more: Any) -> Tensor:
    """A constant of int4 or int2, with the first element in a byte's lowest bits."""
    fields = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), 1, bits, "little")
    data = np.packbits(fields, bitorder="little").tobytes()
    return Tensor(f"int{bits}", values.shape, data=data, **more)


def variable(*shape: int, dtype: str = "float32", **more: Any) -> Tensor:
    return Tensor(dtype, shape, is_variable=True, **more)


def _typed(values: npt.ArrayLike) -> Array:
    """Python's numbers become int32 and float32."""
    array = np.asarray(values)
    if isinstance(values, np.ndarray | np.generic) or array.dtype == bool:
        return array
    return array.astype(np.float32 if array.dtype.kind == "f" else np.int32)


@dataclass(eq=False)
class Operator:
    name: str
    """A builtin's, or else a custom operator's."""
    inputs: Sequence[Tensor | None]
    outputs: Sequence[Tensor]
    options: Mapping[int, Field] = field(default_factory=dict)
    """The operator's fields that hold its options; see `options` and `custom_options`."""
    intermediates: Sequence[Tensor] = ()
    version: int = 1


def options(*fields: Field, tag: int = 0) -> dict[int, Field]:
    """Pteron goes by the operator, and needs no tag."""
    return {3: u8(tag), 4: Table(*fields)}


def custom_options(contents: bytes | Mapping[str, Any]) -> dict[int, Field]:
    return {5: contents if isinstance(contents, bytes) else bytes(flexbuffers.Dumps(contents))}


@dataclass(eq=False)
class Subgraph:
    operators: Sequence[Operator]
    outputs: Sequence[Tensor] | None = None
    """By default, the last operator's."""
    inputs: Sequence[Tensor] | None = None
    """By default, the tensors that have an example."""

    def __post_init__(self) -> None:
        if self.outputs is None:
            self.outputs = self.operators[-1].outputs
        used = [t for o in self.operators for t in (*o.inputs, *o.outputs, *o.intermediates) if t]
        used += [part for t in used for part in (t.blocks or ())[:2] if part]
        self.tensors = list(dict.fromkeys([*(self.inputs or ()), *used, *self.outputs]))
        self._places = {t: index for index, t in enumerate(self.tensors)}
        if self.inputs is None:
            self.inputs = [t for t in self.tensors if t.example is not None]

    def examples(self) -> list[Array]:
        return [t.example for t in self.inputs]

    def indices(self, tensors: Sequence[Tensor | None]) -> Array:
        return vector(i32, [self._places[t] if t else -1 for t in tensors])


@dataclass
class Signature:
    key: str
    subgraph: int
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]


def _quantization(t: Tensor, subgraph: Subgraph) -> Table | None:
    if t.blocks:
        scales, zeros = subgraph.indices(t.blocks[:2])
        return Table(at={4: u8(2), 5: Table(scales, zeros, i32(t.blocks[2]))})
    if t.scale is None:
        return None
    scales = vector(f32, t.scale)
    return Table(at={2: scales, 3: vector(i64, t.zero + 0 * scales.astype(i64)), 6: i32(t.axis)})


def _tensor(t: Tensor, subgraph: Subgraph, buffers: list[bytes]) -> Table:
    if t.data:
        buffers.append(t.data)
    signature = [-1 if axis in t.open_axes else n for axis, n in enumerate(t.shape)]
    return Table(
        vector(i32, t.shape),
        i8(TYPES.index(t.dtype)),
        u32(len(buffers) - 1 if t.data else 0),
        t.name,
        _quantization(t, subgraph),
        boolean(t.is_variable),
        t.sparsity,
        vector(i32, signature) if t.open_axes else None,
    )


def _subgraph(subgraph: Subgraph, buffers: list[bytes], codes: list[tuple[str, int]]) -> Table:
    operators = [
        Table(
            u32(codes.index((o.name, o.version))),
            subgraph.indices(o.inputs),
            subgraph.indices(o.outputs),
            at={8: subgraph.indices(o.intermediates), **o.options},
        )
        for o in subgraph.operators
    ]
    tensors = [_tensor(t, subgraph, buffers) for t in subgraph.tensors]
    ends = subgraph.indices(subgraph.inputs), subgraph.indices(subgraph.outputs)
    return Table(tensors, *ends, operators)


def _code(name: str, version: int, fields: str) -> Table:
    code = CODES.get(name, CODES["CUSTOM"])
    return Table(
        i8(min(code, NARROW_CODE_LIMIT)) if fields != "wide" else None,
        None if name in CODES else name,
        i32(version),
        i32(code) if fields != "narrow" else None,
    )


def _signature(signature: Signature, subgraphs: Sequence[Subgraph]) -> Table:
    index = subgraphs[signature.subgraph].tensors.index
    inputs, outputs = (
        [Table(name, u32(index(t))) for name, t in named.items()]
        for named in (signature.inputs, signature.outputs)
    )
    return Table(inputs, outputs, signature.key, None, u32(signature.subgraph))


def write(
    *subgraphs: Subgraph,
    signatures: Sequence[Signature] = (),
    metadata: Table | None = None,
    files: Mapping[str, str] | None = None,
    code_fields: str = "both",
    buffers_from: int | None = None,
    notes: Mapping[str, bytes] | None = None,
) -> bytes:
    """With `buffers_from`, the buffers follow the flatbuffer, unaligned, from that offset on.

    `notes` are further entries of the metadata.
    """
    buffers = [b""]
    codes = list(dict.fromkeys((o.name, o.version) for s in subgraphs for o in s.operators))
    tables = [_subgraph(subgraph, buffers, codes) for subgraph in subgraphs]
    entries = []
    if metadata:
        entries.append(Table("TFLITE_METADATA", u32(len(buffers))))
        buffers.append(finish(metadata, b"M001"))
    for name, note in (notes or {}).items():
        entries.append(Table(name, u32(len(buffers))))
        buffers.append(note)
    if buffers_from is None:
        stored = [Table(data or None) for data in buffers]
    else:
        starts = buffers_from + np.cumsum([0, *map(len, buffers)])
        stored = [Table(None, u64(at), u64(len(data))) for at, data in zip(starts, buffers)]
        stored[0] = Table()
    model = Table(
        u32(3),
        [_code(*code, code_fields) for code in codes],
        tables,
        at={4: stored, 6: entries, 7: [_signature(s, subgraphs) for s in signatures]},
    )
    contents = io.BytesIO()
    contents.write(finish(model, b"TFL3"))
    if buffers_from is not None:
        assert contents.tell() <= buffers_from
        contents.seek(buffers_from)
        contents.write(b"".join(buffers))
    if files is not None:
        with zipfile.ZipFile(contents, "a") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
    return contents.getvalue()


def metadata(inputs: Sequence[Table] = (), outputs: Sequence[Table] = ()) -> Table:
    return Table(at={3: [Table(at={2: list(inputs), 3: list(outputs)})]})


def normalized(mean: Sequence[float], std: Sequence[float]) -> Table:
    return Table(at={4: [Table(u8(1), Table(vector(f32, mean), vector(f32, std)))]})


def sampled_at(rate: int) -> Table:
    return Table(at={3: Table(u8(4), Table(u32(rate), u32(1)))})


def labelled(name: str) -> Table:
    """The labels come after a file of another kind."""
    return Table(at={6: [Table("notes.txt", None, i8(1)), Table(name, None, i8(2))]})


def sparse(dense: Array, block: Sequence[int] = (), index_dtype: type = np.int32) -> Tensor:
    """A matrix in CSR form, of single elements or of dense blocks."""
    height, width = block or (1, 1)
    tiles = dense.reshape(-1, height, dense.shape[1] // width, width).swapaxes(1, 2)
    present = tiles.any((2, 3))
    kind = u8([np.int32, np.uint16, np.uint8].index(index_dtype) + 1)
    segments = vector(index_dtype, np.cumsum([0, *present.sum(1)]))
    indices = vector(index_dtype, present.nonzero()[1])
    levels = [
        Table(i8(0), i32(len(tiles))),
        Table(i8(1), None, kind, Table(segments), kind, Table(indices)),
        *(Table(i8(0), i32(size)) for size in block),
    ]
    sparsity = Table(vector(i32, range(len(levels))), vector(i32, range(len(block))), levels)
    return Tensor(dense.dtype.name, dense.shape, data=tiles[present].tobytes(), sparsity=sparsity)
