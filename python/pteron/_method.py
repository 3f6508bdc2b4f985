"""A method as the file declares it, and the tensors that carry a call to it."""

import ctypes
from types import EllipsisType
from typing import Any

import numpy as np

from ._binding import Bindable
from ._buffer import Buffer
from ._native import KIND_TENSOR, CMethodInfo, CTensor, Handle, call, decode, encode, library
from ._tensor import Array, Value, copy_value, dtype_code, numpy_dtype, to_array, view


class Method:
    """It points into the model, which must outlive it."""

    def __init__(self, model: Handle, name: str | None) -> None:
        found = ctypes.POINTER(CMethodInfo)()
        call(library.pteron_model_find_method, model, encode(name), found)
        self.info = info = found.contents
        self.name: bytes = info.name
        self.inputs = [pointer.contents for pointer in info.inputs[: info.input_count]]
        self.outputs = [pointer.contents for pointer in info.outputs[: info.output_count]]


class _Input:
    """One element of an array of pteron_tensor. Its type is rewritten only when it changes."""

    def __init__(self, tensor: CTensor, kind: int, place: str) -> None:
        self._tensor, self._kind, self._place = tensor, kind, place
        self._type: object = None

    def point_at(self, value: Value | EllipsisType) -> Array | None:
        """Returns the array that must outlive the run. An ellipsis stands for the bound input."""
        if value is ...:
            self._tensor.dtype, self._type = 0, None
            return None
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
        self.method = method
        self._make_room(len(method.inputs))
        self.outputs = (CTensor * len(method.outputs))()
        self._kinds = [info.kind for info in method.outputs]
        self.bound: dict[tuple[str, int], Bindable] = {}  # By side and index.
        self._views: list[Any] = []
        self._viewed = b""  # What `outputs` held when the views were made.
        for info in method.outputs:
            numpy_dtype(info.dtype)  # Refused now, and not after a run has changed the state.

    def _make_room(self, count: int) -> None:
        """Too many inputs still go to the library, which has the sentence for them."""
        known = [(info.kind, f"input '{decode(info.name)}'") for info in self.method.inputs]
        known += [(KIND_TENSOR, f"input {index}") for index in range(len(known), count)]
        self.inputs = (CTensor * count)()
        self._inputs = [_Input(self.inputs[index], *known[index]) for index in range(count)]

    def set_inputs(self, values: tuple[Value | EllipsisType, ...]) -> list[Array | None]:
        """Returns the arrays that `inputs` now points into."""
        if len(values) > len(self._inputs):
            self._make_room(len(values))
        return list(map(_Input.point_at, self._inputs, values))

    def keep_bound(self, side: str, index: int, memory: Bindable | None) -> None:
        self.bound.pop((side, index), None)
        if memory is not None:
            self.bound[side, index] = memory
        self._viewed = b""

    def _view(self, index: int) -> Bindable:
        tensor, bound = self.outputs[index], self.bound.get(("output", index))
        if bound is None:
            return view(tensor)
        if isinstance(bound, Buffer):
            return bound
        return np.ndarray(tensor.shape[: tensor.rank], bound.dtype, bound)

    def results(self) -> list[Any]:
        """A copy of each output, or else what it is bound to."""
        if self._viewed != (described := bytes(self.outputs)):
            self._views = list(map(self._view, range(len(self.outputs))))
            self._viewed = described
        if not self.bound:
            return list(map(copy_value, self._views, self._kinds))
        return [
            each if ("output", index) in self.bound else copy_value(each, self._kinds[index])
            for index, each in enumerate(self._views)
        ]
