"""Models of about any number of nodes: a chain in each format, and shapes of graph that tempt an
importer, a pass or the planner into quadratic work."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from writers import coreml, mps, pte, tflite, vulkan, xnnpack

SHAPE = (1, 4)
Build = Callable[[pte.Method, pte.Tensor, int], None]
WRITERS: dict[str, Callable[[int], bytes | coreml.Files]] = {}


def save(name: str, nodes: int, path: Path) -> Path:
    model = WRITERS[name](nodes)
    if not isinstance(model, bytes):
        return coreml.save(model, path)
    path.write_bytes(model)
    return path


def _writer(function: Callable[[int], bytes | coreml.Files]) -> None:
    WRITERS[function.__name__] = function


def _portable(build: Build) -> None:
    def write(nodes: int) -> bytes:
        program = pte.Program()
        m = program.method()
        build(m, m.input(np.float32, SHAPE), nodes)
        return program.to_bytes()

    WRITERS[f"pte_{build.__name__}"] = write


def _sigmoid(m: pte.Method, x: pte.Tensor) -> pte.Tensor:
    return m.call("aten::sigmoid.out", x, out=m.like(x))


def _add(m: pte.Method, a: pte.Tensor, b: pte.Tensor) -> pte.Tensor:
    return m.call("aten::add.out", a, b, 1, out=m.like(a))


def _steps(m: pte.Method, x: pte.Tensor, count: int) -> list[pte.Tensor]:
    return [x := _sigmoid(m, x) for _ in range(count)]


@_portable
def chain(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    m.output(_steps(m, x, nodes)[-1])


@_portable
def fan_in(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    m.output(m.call("aten::cat.out", _steps(m, x, nodes), 0, out=m.tensor(x.dtype, (nodes, 4))))


@_portable
def outputs(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    m.output(*_steps(m, x, nodes))


@_portable
def holes(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    """Every other value dies early, and leaves a hole too small for any that come later."""
    steps = _steps(m, x, nodes // 2)
    for half in (steps[::2], steps[1::2]):
        y = m.call("aten::cat.out", half, 0, out=m.tensor(x.dtype, (len(half), 4)))
        y = m.call("aten::slice_copy.Tensor_out", y, 0, 0, 64, 1, out=m.tensor(x.dtype, (64, 4)))
        for _ in range(nodes // 4):
            y = m.call("aten::cumsum.out", y, 0, None, out=m.like(y))
        m.output(y)


@_portable
def weights(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    for i in range(nodes // 2):
        x = m.call("aten::mm.out", x, m.constant(np.full((4, 4), i, np.float32)), out=m.like(x))
    m.output(x)


@_portable
def views(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    y = m.input(x.dtype, (nodes + 1,))
    for size in range(nodes, 0, -1):
        y = m.call("aten::slice_copy.Tensor_out", y, 0, 1, None, 1, out=m.tensor(x.dtype, (size,)))
    m.output(y)


@_portable
def states(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    for i in range(nodes // 3):
        state = m.tensor(x.dtype, SHAPE, name=f"state{i}")
        m.copy_(state, x := _add(m, x, state))
    m.output(x)


@_portable
def branches(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    condition = m.input(np.bool_, (1,))
    for _ in range(nodes // 4):
        y = m.like(x)
        with m.when(condition):
            m.move(_sigmoid(m, x), y)
        with m.otherwise():
            m.move(x, y)
        x = y
    m.output(x)


@_portable
def delegates(m: pte.Method, x: pte.Tensor, nodes: int) -> None:
    graph = xnnpack.Graph()
    graph.node("Sigmoid", graph.input(SHAPE), graph.output(SHAPE))
    payload = graph.to_bytes()
    for _ in range(nodes):
        m.delegate("XnnpackBackend", payload, [x, x := m.like(x)])
    m.output(x)


@_writer
def xnnpack_chain(nodes: int) -> bytes:
    graph = xnnpack.Graph()
    x = graph.input(SHAPE)
    for i in range(nodes):
        graph.node("Sigmoid", x, x := graph.value(SHAPE) if i + 1 < nodes else graph.output(SHAPE))
    return graph.program().to_bytes()


@_writer
def vulkan_chain(nodes: int) -> bytes:
    graph = vulkan.Graph()
    x = graph.input(np.float32, SHAPE)
    for _ in range(nodes):
        x = graph.call("aten.sigmoid.default", x, out=graph.like(x))
    graph.output(x)
    return graph.program().to_bytes()


@_writer
def mps_chain(nodes: int) -> bytes:
    graph = mps.Graph()
    x = graph.input(np.float32, SHAPE)
    for _ in range(nodes):
        graph.node("Sigmoid", input1=x, output=(x := graph.like(x)))
    graph.output(x)
    return graph.program().to_bytes()


@_writer
def tflite_chain(nodes: int) -> bytes:
    x = tflite.given(np.zeros(SHAPE, np.float32))
    steps = [tflite.Operator("LOGISTIC", [x], [x := tflite.Tensor()]) for _ in range(nodes)]
    return tflite.write(tflite.Subgraph(steps))


def _function(nodes: int) -> coreml.Function:
    function = coreml.Function()
    x = function.input("x", np.float32, SHAPE)
    for _ in range(nodes):
        x = function.op("sigmoid", x.type, x=x)
    function.outputs = [x]
    return function


@_writer
def mlpackage_chain(nodes: int) -> coreml.Files:
    return coreml.package(_function(nodes))


@_writer
def mlmodelc_chain(nodes: int) -> coreml.Files:
    return coreml.compiled(_function(nodes))
