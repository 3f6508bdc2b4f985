"""Stands in for executorch.runtime.

>>> from pteron.compat.executorch import Runtime
>>> forward = Runtime.get().load_program("model.pte").load_method("forward")
>>> (scores,) = forward.execute([picture])
"""

import enum
import functools
import math
import os
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import torch

import pteron

# The numbers of PyTorch's ScalarType.
_SCALAR_TYPES = {
    "uint8": 0,
    "int8": 1,
    "int16": 2,
    "int32": 3,
    "int64": 4,
    "float16": 5,
    "float32": 6,
    "float64": 7,
    "complex64": 9,
    "complex128": 10,
    "bool": 11,
    "bfloat16": 15,
    "uint16": 27,
    "uint32": 28,
    "uint64": 29,
}
_BACKENDS = ("CoreMLBackend", "MPSBackend", "VulkanBackend", "XnnpackBackend")


class Verification(enum.Enum):
    """Accepted and ignored: Pteron always checks a whole program."""

    Minimal = 0
    InternalConsistency = 1


class TensorInfo:
    """A tensor that a method takes or gives. The sizes of a dynamic one are its bounds."""

    def __init__(self, info: pteron.TensorInfo) -> None:
        self._info = info

    def sizes(self) -> tuple[int, ...]:
        return self._info.shape

    def dtype(self) -> int:
        return _SCALAR_TYPES[self._info.dtype]

    def nbytes(self) -> int:
        return math.prod(self._info.shape) * int(getattr(torch, self._info.dtype).itemsize)

    def __repr__(self) -> str:
        return f"TensorInfo(sizes={list(self.sizes())}, dtype={self._info.dtype})"


class MethodMeta:
    """What a method takes and gives."""

    def __init__(self, model: pteron.Model, name: str) -> None:
        self._name, self._inputs, self._outputs = name, model.inputs(name), model.outputs(name)

    def name(self) -> str:
        return self._name

    def num_inputs(self) -> int:
        return len(self._inputs)

    def num_outputs(self) -> int:
        return len(self._outputs)

    def input_tensor_meta(self, index: int) -> TensorInfo:
        return _tensor_at(self._inputs, index, "input")

    def output_tensor_meta(self, index: int) -> TensorInfo:
        return _tensor_at(self._outputs, index, "output")

    def __repr__(self) -> str:
        return f"MethodMeta(name={self._name!r}, inputs={self._inputs}, outputs={self._outputs})"


def _tensor_at(infos: list[pteron.TensorInfo], index: int, side: str) -> TensorInfo:
    if index not in range(len(infos)) or infos[index].kind != "tensor":
        raise IndexError(f"{side} {index} is not a tensor of the method")
    return TensorInfo(infos[index])


def _to_torch(value: Any) -> Any:
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype.name == "bfloat16":
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(value)


class Method:
    """A prepared method. The methods of a program share its state."""

    def __init__(self, session: pteron.Session, metadata: MethodMeta) -> None:
        session.prepare(metadata.name())
        self._session, self.metadata = session, metadata

    def execute(self, inputs: Sequence[Any] | torch.Tensor) -> list[Any]:
        given = [inputs] if isinstance(inputs, torch.Tensor) else inputs
        return list(map(_to_torch, self._session.run(*given, method=self.metadata.name())))


class Program:
    """A loaded .pte file."""

    def __init__(self, model: pteron.Model, device: str) -> None:
        self._model, self._session = model, model.session(device)
        self._methods: dict[str, Method] = {}

    @property
    def method_names(self) -> set[str]:
        return set(self._model.methods)

    def load_method(self, name: str) -> Method:
        if name not in self.method_names:
            raise KeyError(name)
        if name not in self._methods:
            self._methods[name] = Method(self._session, self.metadata(name))
        return self._methods[name]

    def metadata(self, method_name: str) -> MethodMeta:
        return MethodMeta(self._model, method_name)


class BackendRegistry:
    """The delegates whose payloads Pteron reads. Each runs on any device."""

    @property
    def registered_backend_names(self) -> list[str]:
        return list(_BACKENDS)

    def is_available(self, backend_name: str) -> bool:
        return backend_name in _BACKENDS


class Runtime:
    """Loads programs. Get one with Runtime.get()."""

    backend_registry = BackendRegistry()

    @staticmethod
    @functools.cache
    def get() -> "Runtime":
        return Runtime()

    def load_program(
        self,
        data: bytes | bytearray | BinaryIO | os.PathLike[str] | str,
        *,
        verification: Verification = Verification.InternalConsistency,
        data_path: os.PathLike[str] | str | None = None,
        device: str = "cpu",
    ) -> Program:
        """`device` is Pteron's own addition, and is as for Model.session."""
        source = data if isinstance(data, bytes | bytearray | os.PathLike | str) else data.read()
        return Program(pteron.load(source, [] if data_path is None else [data_path]), device)
