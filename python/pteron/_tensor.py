"""Python's values as pteron_tensor, and back."""

import ctypes
import functools
import importlib
import sys
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ._error import Error, Status
from ._native import (
    KIND_NONE,
    KIND_SCALAR,
    KIND_STRING,
    KIND_TENSOR,
    MAX_RANK,
    CTensor,
    decode,
    library,
)

Array = NDArray[Any]


class DLPackTensor(Protocol):
    """Such as PyTorch's or JAX's, in host memory."""

    def __dlpack__(self) -> object: ...


Value = Array | DLPackTensor | np.generic | bool | int | float | str | None

_BOOL, _COMPLEX128 = 1, 15  # The first and the last pteron_dtype whose elements are whole bytes.
_CODES = {decode(library.pteron_dtype_name(code)): code for code in range(_BOOL, _COMPLEX128 + 1)}
_INT64 = range(-(2**63), 2**63)
Memory: Any = ctypes.c_char * sys.maxsize  # One type for all sizes, as ctypes is slow to make one.


@functools.cache
def dtype_code(dtype: np.dtype[Any]) -> int:
    """The pteron_dtype, or 0 if there is none."""
    return _CODES.get(dtype.name, 0)


@functools.cache
def numpy_dtype(code: int) -> np.dtype[Any]:
    name = decode(library.pteron_dtype_name(code))
    if name not in _CODES:
        raise Error(f"NumPy has no arrays of {name}", Status.UNSUPPORTED)
    if name == "bfloat16":
        try:
            importlib.import_module("ml_dtypes")  # It teaches NumPy the name.
        except ImportError as cause:
            message = "NumPy has no bfloat16 of its own: install the package ml_dtypes"
            raise Error(message, Status.UNSUPPORTED) from cause
    return np.dtype(name)


def _from_dlpack(tensor: Any, place: str) -> Array:
    """PyTorch exports no tensor that needs a gradient, and NumPy imports no bfloat16."""
    if hasattr(tensor, "detach"):
        tensor = tensor.detach()
    try:
        if str(getattr(tensor, "dtype", "")) == "torch.bfloat16":
            bits = np.from_dlpack(tensor.view(sys.modules["torch"].int16))
            return bits.view(numpy_dtype(_CODES["bfloat16"]))
        return np.from_dlpack(tensor)
    except (BufferError, RuntimeError, TypeError, ValueError) as cause:
        raise Error(
            f"{place}: the tensor cannot be read here: {cause}", Status.BAD_INPUT
        ) from cause


def _spell_out(value: object, kind: int, place: str) -> Array:
    if hasattr(value, "__dlpack__") and not isinstance(value, np.generic):
        return _from_dlpack(value, place)
    if isinstance(value, str) and kind == KIND_STRING:
        return np.frombuffer(value.encode(errors="surrogateescape"), np.uint8)
    if value is None and kind == KIND_NONE:
        return np.empty(0, np.uint8)
    if isinstance(value, int) and not isinstance(value, bool):
        if int(value) not in _INT64:
            raise Error(f"{place}: the integer does not fit in int64", Status.BAD_INPUT)
        return np.array(value, np.int64)
    if isinstance(value, np.generic | bool | float):
        return np.array(value)
    wanted = {KIND_STRING: "a str", KIND_NONE: "None"}.get(kind, "an array or a number")
    found = type(value).__name__
    raise Error(f"{place}: got a value of type {found}, want {wanted}", Status.BAD_INPUT)


def to_array(value: object, kind: int, place: str) -> Array:
    """The same elements, laid out as C reads them. It copies only where it has to."""
    array = value if isinstance(value, np.ndarray) else _spell_out(value, kind, place)
    dtype, flags = array.dtype, array.flags
    if not dtype_code(dtype):
        raise Error(f"{place}: got an array of {dtype}, which no model takes", Status.BAD_INPUT)
    if array.ndim > MAX_RANK:
        raise Error(f"{place}: got rank {array.ndim}, want at most {MAX_RANK}", Status.BAD_INPUT)
    if flags.c_contiguous and flags.aligned and dtype.isnative:
        return array
    return array.astype(dtype.newbyteorder("="), order="C")


def view(tensor: CTensor) -> Array:
    """The tensor's own memory, which the array does not keep alive."""
    memory = Memory.from_address(tensor.data) if tensor.data else None
    return np.ndarray(tensor.shape[: tensor.rank], numpy_dtype(tensor.dtype), memory)


def copy_value(array: Array, kind: int) -> Any:
    if kind == KIND_TENSOR:
        return array.copy()
    if kind == KIND_SCALAR:
        return array.item()
    return decode(array.tobytes()) if kind == KIND_STRING else None


def type_text(dtype: object, shape: tuple[int, ...]) -> str:
    """Such as "float32[1, 3]", as the library writes it."""
    return f"{dtype}{list(shape)}"
