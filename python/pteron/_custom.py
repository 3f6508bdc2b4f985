"""Python callables as custom operators."""

from collections.abc import Callable
from typing import Any

from ._error import Error, Status
from ._interrupt import pending
from ._native import KIND_TENSOR, CCustomFunction, CCustomOp, CError, CTensor, encode
from ._tensor import numpy_dtype, to_array, type_text, view

CustomOperator = Callable[..., Any]


def _store(result: object, tensor: CTensor, place: str) -> None:
    array = to_array(result, KIND_TENSOR, place)
    dtype, room = numpy_dtype(tensor.dtype), tuple(tensor.shape[: tensor.rank])
    fits = array.ndim == len(room) and all(map(int.__le__, array.shape, room))
    if array.dtype != dtype or not fits:
        found = type_text(array.dtype, array.shape)
        raise Error(f"{place}: got {found}, want {type_text(dtype, room)}", Status.CUSTOM_ERROR)
    tensor.shape[: array.ndim] = array.shape
    view(tensor)[...] = array


def _compute(function: CustomOperator, inputs: list[CTensor], outputs: list[CTensor]) -> None:
    results = function(*(view(tensor).copy() for tensor in inputs))
    if not isinstance(results, tuple | list):
        results = [] if results is None else [results]
    if len(results) != len(outputs):
        raise Error(f"got {len(results)} results, want {len(outputs)}", Status.CUSTOM_ERROR)
    for index, (result, tensor) in enumerate(zip(results, outputs, strict=True)):
        _store(result, tensor, f"result {index}")


def custom_op(name: str, function: CustomOperator) -> CCustomOp:
    """The struct keeps `function` alive, so it must outlive the model's sessions."""
    if not callable(function):
        raise Error(f"custom operator {name!r}: got {type(function).__name__}, want a callable")

    def entry(_: object, inputs: Any, takes: int, outputs: Any, gives: int, err: Any) -> int:
        try:
            _compute(function, inputs[:takes], outputs[:gives])
        except BaseException as cause:
            pending.cause = cause
            prefix = "" if isinstance(cause, Error) else f"{type(cause).__name__}: "
            line = " ".join(f"{prefix}{cause}".split()).encode(errors="replace")
            err.contents.message = line[: CError.message.size - 1]
            return Status.CUSTOM_ERROR
        return 0

    return CCustomOp(encode(name), CCustomFunction(entry))
