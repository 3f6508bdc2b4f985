"""One small network, a product with constant weights, in every format."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from writers import coreml, mps, pte, tflite, vulkan, xnnpack
from writers.running import floats

X, W = floats(30, 8), floats(5, 8)
Y = X @ W.T


def portable(path: Path) -> Path:
    program = pte.Program()
    m = program.method()
    x, y = m.input(np.float32, X.shape), m.tensor(np.float32, Y.shape)
    m.output(m.call("aten::mm.out", x, m.constant(W.T), out=y))
    return program.save(path)


def dynamic(path: Path) -> Path:
    """Its rows vary, and its result is not its only activation."""
    program = pte.Program()
    m = program.method()
    x = m.input(np.float32, X.shape, dynamism=pte.BOUNDED)
    square = m.constant(np.eye(X.shape[1], dtype=np.float32))
    x = m.call("aten::mm.out", x, square, out=m.like(x))
    y = m.tensor(np.float32, Y.shape, dynamism=pte.BOUNDED)
    m.output(m.call("aten::mm.out", x, m.constant(W.T), out=y))
    return program.save(path)


def xnnpack_payload(path: Path) -> Path:
    graph = xnnpack.Graph()
    x, y = graph.input(X.shape), graph.output(Y.shape)
    graph.node("FullyConnected", x, graph.constant(W), xnnpack.NO_VALUE, y)
    return graph.program().save(path)


def vulkan_payload(path: Path) -> Path:
    graph = vulkan.Graph()
    x = graph.input(np.float32, X.shape)
    graph.output(graph.call("aten.mm.default", x, graph.constant(W.T), out=graph.like(Y)))
    return graph.program().save(path)


def mps_payload(path: Path) -> Path:
    graph = mps.Graph()
    x, y = graph.input(np.float32, X.shape), graph.like(Y)
    graph.node("MatMul", input1=x, input2=graph.constant(W.T), output=y)
    graph.output(y)
    return graph.program().save(path)


def _function() -> coreml.Function:
    f = coreml.Function()
    x, result = f.input("x", np.float32, X.shape), coreml.tensor(np.float32, *Y.shape)
    f.outputs = [f.op("linear", result, x=x, weight=f.const(coreml.Blob(W)))]
    return f


def coreml_payload(path: Path) -> Path:
    f, program = _function(), pte.Program()
    names = {"inputNames": ["x"], "outputNames": [f.outputs[0].name]}
    m = program.method()
    x, y = m.input(np.float32, X.shape), m.tensor(np.float32, Y.shape)
    m.delegate("CoreMLBackend", coreml.payload(coreml.package(f), names), [x, y])
    m.output(y)
    return program.save(path)


def coreml_package(path: Path) -> Path:
    return coreml.save(coreml.package(_function()), path)


def coreml_compiled(path: Path) -> Path:
    return coreml.save(coreml.compiled(_function()), path)


def lite(path: Path) -> Path:
    inputs = [tflite.given(X), tflite.constant(W), None]
    product = tflite.Operator("FULLY_CONNECTED", inputs, [tflite.Tensor(shape=Y.shape)])
    path.write_bytes(tflite.write(tflite.Subgraph([product])))
    return path


WRITERS: list[Callable[[Path], Path]] = [
    portable,
    dynamic,
    xnnpack_payload,
    vulkan_payload,
    mps_payload,
    coreml_payload,
    coreml_package,
    coreml_compiled,
    lite,
]
