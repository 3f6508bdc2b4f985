"""Stands in for ai_edge_litert.interpreter and tflite_runtime.interpreter.

>>> from pteron.compat.litert import Interpreter
>>> outputs = Interpreter("model.tflite").get_signature_runner()(x=picture)
"""

import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pteron

Array = NDArray[Any]
Details = dict[str, Any]
Shape = tuple[int, ...]


class _File:
    """A model and its session, which are made again when an axis that the file fixes is resized."""

    def __init__(self, source: Any, device: str, threads: int) -> None:
        self._source, self._device, self._threads = source, device, threads
        self._shapes: dict[str | tuple[str, str], Shape] = {}
        self.declared = self.model = pteron.load(source)
        self.session = self.new_session()

    def new_session(self) -> pteron.Session:
        return self.model.session(self._device, self._threads)

    def admit(self, method: str, shapes: Sequence[Shape]) -> None:
        """Makes sure that the method takes inputs of those shapes."""
        pairs = zip(self.model.inputs(method), shapes, strict=True)
        changes = {(method, info.name): shape for info, shape in pairs if not _takes(info, shape)}
        if not changes:
            return
        self._shapes.update(changes.items())
        old, self.model = self.session, pteron.load(self._source, shapes=self._shapes)
        self.session = self.new_session()
        kept = {(info.name, info.shape) for info in old.state()}
        for info in self.session.state():
            if (info.name, info.shape) in kept:
                self.session.write_state(info.name, old.read_state(info.name))


def _takes(info: pteron.TensorInfo, shape: Shape) -> bool:
    return len(shape) == len(info.shape) and all(
        axis in info.dynamic_axes or extent == info.shape[axis] for axis, extent in enumerate(shape)
    )


def _signature(info: pteron.TensorInfo) -> list[int]:
    return [-1 if axis in info.dynamic_axes else n for axis, n in enumerate(info.shape)]


def _details(info: pteron.TensorInfo, shape: Shape) -> Details:
    """A tensor with no open axis has no signature in the file, and then its shape stands in."""
    is_quantized = info.scale is not None
    return {
        "name": info.stored_name,
        "index": info.stored_index,
        "shape": np.array(shape, np.int32),
        "shape_signature": np.array(_signature(info) if info.dynamic_axes else shape, np.int32),
        "dtype": np.dtype(info.dtype).type,
        "quantization": (info.scale or 0.0, info.zero_point),
        "quantization_parameters": {
            "scales": np.array([info.scale] * is_quantized, np.float32),
            "zero_points": np.array([info.zero_point] * is_quantized, np.int32),
            "quantized_dimension": 0,
            "block_size": 0,
        },
        "sparsity_parameters": {},
    }


class _Subgraph:
    """A method with LiteRT's tensors: arrays that stay, under their indices in the file."""

    def __init__(self, file: _File, method: str) -> None:
        self._file, self._method = file, method
        self.inputs, self.outputs = file.declared.inputs(method), file.declared.outputs(method)
        self._arrays = {
            info.stored_index: np.zeros(info.shape, info.dtype)
            for info in (*self.outputs, *self.inputs)
        }
        self._is_resized = False  # Then the outputs' shapes are not known until something runs.

    def _input(self, index: int) -> pteron.TensorInfo:
        for info in self.inputs:
            if info.stored_index == index:
                return info
        raise ValueError(f"tensor {index} is not an input")

    def resize(self, index: int, shape: Shape, strict: bool) -> None:
        info = self._input(index)
        if strict and not _takes(info, shape):
            raise RuntimeError(f"tensor {index} is {_signature(info)}, and cannot be {list(shape)}")
        if shape != self._arrays[index].shape:
            self._arrays[index], self._is_resized = np.zeros(shape, info.dtype), True

    def set(self, index: int, value: Any) -> None:
        info, array, own = self._input(index), np.asarray(value), self._arrays[index]
        if (array.dtype, array.shape) != (own.dtype, own.shape):
            raise ValueError(
                f"cannot set tensor {index} ('{info.stored_name}'): got {array.dtype}"
                f"{list(array.shape)}, want {own.dtype}{list(own.shape)}"
            )
        own[...] = array

    def allocate(self) -> None:
        self._file.admit(self._method, [array.shape for array in self._given()])
        self._file.session.prepare(self._method)

    def _given(self) -> list[Array]:
        return [self._arrays[info.stored_index] for info in self.inputs]

    def invoke(self, is_trial: bool = False) -> None:
        """A trial only finds the outputs' shapes, and leaves the state alone."""
        if self._is_resized:
            self.allocate()
        session = self._file.new_session() if is_trial else self._file.session
        results = session.run(*self._given(), method=self._method)
        self._arrays.update(zip((info.stored_index for info in self.outputs), results, strict=True))
        self._is_resized = False

    def array(self, index: int) -> Array:
        if index not in self._arrays:
            raise ValueError(f"tensor {index} is not an input or an output, and no other is kept")
        if self._is_resized and all(info.stored_index != index for info in self.inputs):
            self.invoke(is_trial=True)
        return self._arrays[index]

    def details(self, info: pteron.TensorInfo) -> Details:
        return _details(info, self.array(info.stored_index).shape)


class SignatureRunner:
    """Runs one signature, on inputs of any shapes that it can take."""

    def __init__(self, subgraph: _Subgraph) -> None:
        self._subgraph = subgraph

    def __call__(self, **inputs: Array) -> dict[str, Array]:
        graph = self._subgraph
        indices = {info.name: info.stored_index for info in graph.inputs}
        if set(inputs) != set(indices):
            raise ValueError(f"got the inputs {sorted(inputs)}, want {sorted(indices)}")
        for name, value in inputs.items():
            graph.resize(indices[name], np.shape(value), strict=False)
            graph.set(indices[name], value)
        graph.invoke()
        return {info.name: graph.array(info.stored_index).copy() for info in _sorted(graph.outputs)}

    def get_input_details(self) -> dict[str, Details]:
        return {info.name: self._subgraph.details(info) for info in _sorted(self._subgraph.inputs)}

    def get_output_details(self) -> dict[str, Details]:
        return {info.name: self._subgraph.details(info) for info in _sorted(self._subgraph.outputs)}


def _sorted(infos: list[pteron.TensorInfo]) -> list[pteron.TensorInfo]:
    return sorted(infos, key=lambda info: info.name)


class Interpreter:
    """A .tflite file with its tensors. Delegates and the other experimental options are ignored.

    `device` is Pteron's own addition, and is as for Model.session. Like LiteRT, it takes one thread
    unless `num_threads` says otherwise, or PTERON_THREADS does.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: object = None,
        num_threads: int | None = None,
        *,
        device: str = "cpu",
        **experimental: object,
    ) -> None:
        if bool(model_path) == bool(model_content):
            raise ValueError("want either model_path or model_content")
        if unknown := [name for name in experimental if not name.startswith("experimental_")]:
            raise TypeError(f"Interpreter has no argument {unknown[0]!r}")
        if num_threads is not None and (not isinstance(num_threads, int) or num_threads < 1):
            raise ValueError(f"num_threads: got {num_threads!r}, want a count from 1 up")
        threads = num_threads or int("PTERON_THREADS" not in os.environ)
        source = os.path.abspath(model_path) if model_path else model_content
        try:
            self._file = file = _File(source, device, threads)
        except pteron.Error as cause:
            raise ValueError(str(cause)) from cause
        if file.model.format != "tflite":
            raise ValueError(f"the model's format is {file.model.format}, want tflite")
        methods = sorted(map(file.model.method, file.model.methods), key=lambda m: m.stored_index)
        subgraphs = {method.name: _Subgraph(file, method.name) for method in methods}
        self._primary = subgraphs[methods[0].name]
        self._signatures = {m.name: subgraphs[m.name] for m in methods if m.stored_name}

    def allocate_tensors(self) -> None:
        self._primary.allocate()

    def get_input_details(self) -> list[Details]:
        return list(map(self._primary.details, self._primary.inputs))

    def get_output_details(self) -> list[Details]:
        return list(map(self._primary.details, self._primary.outputs))

    def resize_tensor_input(
        self, input_index: int, tensor_size: Sequence[int], strict: bool = False
    ) -> None:
        self._primary.resize(input_index, tuple(map(int, tensor_size)), strict)

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        self._primary.set(tensor_index, value)

    def get_tensor(self, tensor_index: int) -> Array:
        return self._primary.array(tensor_index).copy()

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that gives the tensor itself, to read or to fill in."""
        return lambda: self._primary.array(tensor_index)

    def invoke(self) -> None:
        self._primary.invoke()

    def reset_all_variables(self) -> None:
        self._file.session.reset()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        return {
            key: {
                "inputs": [info.name for info in _sorted(subgraph.inputs)],
                "outputs": [info.name for info in _sorted(subgraph.outputs)],
            }
            for key, subgraph in sorted(self._signatures.items())
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        keys = list(self._signatures)
        if signature_key is None and len(keys) == 1:
            signature_key = keys[0]
        if signature_key not in self._signatures:
            raise ValueError(f"signature_key: got {signature_key!r}, want one of {keys}")
        return SignatureRunner(self._signatures[signature_key])
