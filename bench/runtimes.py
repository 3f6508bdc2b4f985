"""The runtimes that can be timed. To add a peer, add a function that opens a file, and a row.

Each function imports its own packages, so that a process holds only the runtime that it times.
"""

import importlib
import importlib.metadata
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[[], Any]
"""Runs a model once, and returns its outputs as things that numpy.asarray takes."""


@dataclass(frozen=True)
class Entrant:
    """A runtime on a file."""

    runtime: str
    path: Path
    threads: int
    precision: str = "f32"
    """Pteron and OpenVINO also take "bf16"."""


@dataclass(frozen=True)
class Runtime:
    package: str
    """Its name on PyPI, for its version."""
    modules: str
    """What is imported before the clock starts, with spaces between."""
    file: str
    """The file of a zoo model's folder that it runs."""
    open: Callable[[Entrant, list[Array]], Run]


def open_pteron(entrant: Entrant, inputs: list[Array]) -> Run:
    import pteron

    model = pteron.load(entrant.path)
    session = model.session(threads=entrant.threads, precision=entrant.precision)
    return lambda: session.run(*inputs)


def open_executorch(entrant: Entrant, inputs: list[Array]) -> Run:
    import torch
    from executorch.extension.pybindings import _C as native  # Without the exporter, slow to load.

    native._unsafe_reset_threadpool(entrant.threads)
    module = native._load_for_executorch(
        str(entrant.path), program_verification=native.Verification.Minimal
    )
    tensors = [torch.from_numpy(array) for array in inputs]
    return lambda: module.run_method("forward", tensors)


def open_litert(entrant: Entrant, inputs: list[Array]) -> Run:
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(
        str(entrant.path),
        num_threads=entrant.threads,
        experimental_default_delegate_latest_features=True,
    )
    interpreter.allocate_tensors()
    takes = {  # The converter narrows int64 inputs.
        detail["index"]: array.astype(detail["dtype"], copy=False)
        for detail, array in zip(interpreter.get_input_details(), inputs, strict=True)
    }
    gives = [detail["index"] for detail in interpreter.get_output_details()]

    def run() -> list[Array]:
        for index, array in takes.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in gives]

    return run


def open_onnxruntime(entrant: Entrant, inputs: list[Array]) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = entrant.threads
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(entrant.path, options, ["CPUExecutionProvider"])
    feed = {taken.name: array for taken, array in zip(session.get_inputs(), inputs, strict=True)}
    return lambda: session.run(None, feed)


def open_openvino(entrant: Entrant, inputs: list[Array]) -> Run:
    import openvino

    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": entrant.threads,
        "INFERENCE_PRECISION_HINT": entrant.precision,  # Unasked, it takes bf16 where it can.
    }
    request = openvino.Core().compile_model(entrant.path, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True).to_tuple()


def open_ncnn(entrant: Entrant, inputs: list[Array]) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = entrant.threads
    for switch in "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage":
        setattr(net.opt, f"use_{switch}", False)
    net.load_param(str(entrant.path))
    net.load_model(str(entrant.path.with_suffix(".bin")))
    (picture,) = inputs

    def run() -> list[Array]:  # ncnn has no axis for the batch.
        with net.create_extractor() as extractor:
            extractor.input("in0", ncnn.Mat(picture[0]))
            return [np.array(extractor.extract("out0")[1])[None]]

    return run


RUNTIMES = {
    "Pteron": Runtime("pteron", "pteron", "xnnpack.pte", open_pteron),
    "ExecuTorch": Runtime(
        "executorch", "torch executorch.extension.pybindings._C", "xnnpack.pte", open_executorch
    ),
    "LiteRT": Runtime("ai-edge-litert", "ai_edge_litert.interpreter", "tflite.tflite", open_litert),
    "ONNX Runtime": Runtime("onnxruntime", "onnxruntime", "onnx.onnx", open_onnxruntime),
    "OpenVINO": Runtime("openvino", "openvino", "onnx.onnx", open_openvino),
    "ncnn": Runtime("ncnn", "ncnn", "ncnn.ncnn.param", open_ncnn),
}


def import_runtime(name: str) -> None:
    """Imports it so that it sends no reports of its use, as two of them otherwise would."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    for module in RUNTIMES[name].modules.split():
        importlib.import_module(module)


def version(name: str) -> str:
    return importlib.metadata.version(RUNTIMES[name].package)
