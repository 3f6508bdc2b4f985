"""Arrays and buffers as pteron_binding."""

import ctypes
from collections.abc import Sequence

import numpy as np

from ._buffer import Buffer
from ._error import Error, Status
from ._native import MAX_RANK, CBinding, CTensorInfo, decode
from ._tensor import Array, numpy_dtype

Bindable = Array | Buffer


def index_of(infos: list[CTensorInfo], which: int | str, side: str) -> int:
    """The place of the input or output that has that index or name."""
    names = [decode(info.name) for info in infos]
    if isinstance(which, str) and which in names:
        return names.index(which)
    if isinstance(which, int) and which in range(len(names)):
        return which
    raise Error(f"there is no {side} {which!r}: the method has {names}")


def _check_array(array: object, info: CTensorInfo, side: str) -> None:
    place, dtype = f"{side} '{decode(info.name)}'", numpy_dtype(info.dtype)
    if not isinstance(array, np.ndarray):
        problem = f"got a value of type {type(array).__name__}, want a NumPy array or a Buffer"
    elif array.dtype != dtype:
        problem = f"got an array of {array.dtype}, want {dtype}"
    elif not array.flags.c_contiguous:
        problem = "the array is used in place, so it must be C-contiguous"
    elif side == "output" and not array.flags.writeable:
        problem = "the array is read-only"
    else:
        return
    raise Error(f"{place}: {problem}", Status.BAD_INPUT)


def binding(
    memory: Bindable, info: CTensorInfo, side: str, shape: Sequence[int] | None = None
) -> CBinding:
    """An input's shape is `shape`, or else the array's, or else the declared one."""
    result = CBinding(ctypes.sizeof(CBinding))
    if isinstance(memory, Buffer):
        result.buffer = memory._handle._as_parameter_
        extents = info.shape[: info.rank] if shape is None else shape
    else:
        _check_array(memory, info, side)
        if shape is not None:
            raise Error("shape: an array has its own, so give one only with a Buffer")
        result.tensor.data, result.capacity = memory.ctypes.data, memory.nbytes
        extents = memory.shape if side == "input" else ()
    if len(extents) > MAX_RANK:
        raise Error(f"got rank {len(extents)}, want at most {MAX_RANK}", Status.BAD_INPUT)
    result.tensor.dtype, result.tensor.rank = info.dtype, len(extents)
    result.tensor.shape[: len(extents)] = extents
    return result
