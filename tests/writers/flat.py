"""Writes FlatBuffers from nested Python values, with no schema and no generated code.

A field is one of:

    None                      absent
    u32(3), f32(0.5), ...     a number of that type (any NumPy scalar)
    str                       a string
    bytes                     a vector of bytes, aligned to 16
    vector(u32, [1, 2])       a vector of numbers (any NumPy array)
    Table(...)                a table
    list of Table or of str   a vector of those

A union takes two fields, its tag and its table: `Table(*union(3, Table(...)))`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
import numpy.typing as npt

boolean = np.bool_
i8, i16, i32, i64 = np.int8, np.int16, np.int32, np.int64
u8, u16, u32, u64 = np.uint8, np.uint16, np.uint32, np.uint64
f32, f64 = np.float32, np.float64

Field: TypeAlias = (
    "np.generic | npt.NDArray[Any] | str | bytes | Table | Sequence[Table | str] | None"
)

BYTES_ALIGNMENT = 16


class Table:
    """Fields in the schema's order. `at` gives further ones by number."""

    def __init__(self, *fields: Field, at: Mapping[int, Field] | None = None) -> None:
        self.fields: dict[int, Field] = {**dict(enumerate(fields)), **(at or {})}


def vector(dtype: npt.DTypeLike, items: npt.ArrayLike) -> npt.NDArray[Any]:
    return np.array(items, dtype).reshape(-1)


def union(tag: int, table: Table | None) -> tuple[Field, Field]:
    return u8(tag), table


def finish(root: Table, identifier: bytes | None = None) -> bytes:
    """The whole buffer, with its four-byte identifier if it has one."""
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, root), identifier)
    return bytes(builder.Output())


def padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def _write(builder: flatbuffers.Builder, field: Field) -> int:
    """Writes what a field points to, and returns its offset."""
    if isinstance(field, Table):
        return _write_table(builder, field)
    if isinstance(field, str):
        return int(builder.CreateString(field))
    if isinstance(field, bytes):
        builder.Prep(BYTES_ALIGNMENT, len(field))
        return int(builder.CreateByteVector(field))
    if isinstance(field, np.ndarray):
        return int(builder.CreateNumpyVector(field.reshape(-1)))
    if not isinstance(field, Sequence):
        raise TypeError(f"{field!r} is not a field; give a number its type, as in u32(3)")
    offsets = [_write(builder, item) for item in field]
    builder.StartVector(4, len(offsets), 4)
    for offset in reversed(offsets):
        builder.PrependUOffsetTRelative(offset)
    return int(builder.EndVector())


def _write_table(builder: flatbuffers.Builder, table: Table) -> int:
    present = {slot: field for slot, field in table.fields.items() if field is not None}
    offsets = {
        slot: _write(builder, field)
        for slot, field in present.items()
        if not isinstance(field, np.generic)
    }
    builder.StartObject(max(present, default=-1) + 1)
    for slot, field in present.items():
        if isinstance(field, np.generic):
            prepend = getattr(builder, f"Prepend{field.dtype.name.capitalize()}")
            prepend(field.item())
        else:
            builder.PrependUOffsetTRelative(offsets[slot])
        builder.Slot(slot)
    return int(builder.EndObject())
