"""A method as the file declares it, and the tensors that carry a call to it."""

import ctypes
from typing import Any

from ._native import KIND_TENSOR, CMethodInfo, CTensor, Handle, call, decode, encode, library
from ._tensor import Array, Value, copy_value, dtype_code, numpy_dtype, to_array, view


class Method:
    """It points into the model, which must outlive it."""

    def __init__(self, model: Handle, name: str | None) -> None:
        found = ctypes.POINTER(CMethodInfo)()
        call(library.pteron_model_find_method, model, encode(name), found)
        info = found.contents
        self.name: bytes = info.name
        self.inputs = [pointer.contents for pointer in info.inputs[: info.input_count]]
        self.outputs = [pointer.contents for pointer in info.outputs[: info.output_count]]


class _Input:
    """One element of an array of pteron_tensor. Its type is rewritten only when it changes."""

    def __init__(self, tensor: CTensor, kind: int, place: str) -> None:
        self._tensor, self._kind, self._place = tensor, kind, place
        self._type: object = None

    def point_at(self, value: Value) -> Array:
        """Returns the array that must outlive the run."""
        array, tensor = to_array(value, self._kind, self._place), self._tensor
        if self._type != (array.dtype, array.shape):
            tensor.dtype, tensor.rank = dtype_code(array.dtype), array.ndim
            tensor.shape[: array.ndim] = array.shape
            self._type = (array.dtype, array.shape)
        tensor.data = array.ctypes.data
        return array


class Caller:
    """Holds what every run of a method needs, so that a run builds as little as it can."""

    def __init__(self, method: Method) -> None:
        self.name = method.name
        self._method = method
        self._make_room(len(method.inputs))
        self.outputs = (CTensor * len(method.outputs))()
        self._kinds = [info.kind for info in method.outputs]
        self._views: list[Array] = []
        self._viewed = b""  # What `outputs` held when the views were made.
        for info in method.outputs:
            numpy_dtype(info.dtype)  # Refused now, and not after a run has changed the state.

    def _make_room(self, count: int) -> None:
        """Too many inputs still go to the library, which has the sentence for them."""
        known = [(info.kind, f"input '{decode(info.name)}'") for info in self._method.inputs]
        known += [(KIND_TENSOR, f"input {index}") for index in range(len(known), count)]
        self.inputs = (CTensor * count)()
        self._inputs = [_Input(self.inputs[index], *known[index]) for index in range(count)]

    def set_inputs(self, values: tuple[Value, ...]) -> list[Array]:
        """Returns the arrays that `inputs` now points into."""
        if len(values) > len(self._inputs):
            self._make_room(len(values))
        return list(map(_Input.point_at, self._inputs, values))

    def copy_outputs(self) -> list[Any]:
        if self._viewed != (described := bytes(self.outputs)):
            self._views = [view(tensor) for tensor in self.outputs]
            self._viewed = described
        return list(map(copy_value, self._views, self._kinds))
