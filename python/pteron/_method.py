"""A method as the file declares it, and the tensors that carry a call to it."""

import ctypes
from typing import Any

from ._native import KIND_TENSOR, CMethodInfo, CTensor, Handle, call, decode, encode, library
from ._tensor import Array, Value, copy_value, numpy_dtype, point_at, to_array


class Method:
    """It points into the model, which must outlive it."""

    def __init__(self, model: Handle, name: str | None) -> None:
        found = ctypes.POINTER(CMethodInfo)()
        call(library.pteron_model_find_method, model, encode(name), found)
        info = found.contents
        self.name: bytes = info.name
        self.inputs = [pointer.contents for pointer in info.inputs[: info.input_count]]
        self.outputs = [pointer.contents for pointer in info.outputs[: info.output_count]]


class Caller:
    """Holds what every run of a method needs, so that a run builds as little as it can."""

    def __init__(self, method: Method) -> None:
        self.name = method.name
        self._parameters = [
            (info.kind, f"input {index} '{decode(info.name)}'")
            for index, info in enumerate(method.inputs)
        ]
        self._make_room(len(method.inputs))
        self.outputs = (CTensor * len(method.outputs))()
        self._results = [(self.outputs[i], info.kind) for i, info in enumerate(method.outputs)]
        for info in method.outputs:
            numpy_dtype(info.dtype)  # Refused now, and not after a run has changed the state.

    def _make_room(self, count: int) -> None:
        """Too many inputs still go to the library, which has the sentence for them."""
        self._parameters += [
            (KIND_TENSOR, f"input {index}") for index in range(len(self._parameters), count)
        ]
        self.inputs = (CTensor * count)()
        self._slots = list(self.inputs)

    def set_inputs(self, values: tuple[Value, ...]) -> list[Array]:
        """Returns the arrays that `inputs` now points into."""
        if len(values) > len(self._slots):
            self._make_room(len(values))
        arrays = []
        for value, slot, (kind, place) in zip(values, self._slots, self._parameters, strict=False):
            array = to_array(value, kind, place)
            point_at(slot, array)
            arrays.append(array)
        return arrays

    def copy_outputs(self) -> list[Any]:
        return [copy_value(tensor, kind) for tensor, kind in self._results]
