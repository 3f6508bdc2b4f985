"""Loading through pteron_reader, which only the C API offers."""

import ctypes
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import CFUNCTYPE, POINTER, Structure, c_char_p, c_int, c_size_t, c_uint64, c_void_p

import pytest

import pteron
from pteron._native import CError, CModelOptions, Handle, library
from writers import coreml, pte, tflite, xnnpack
from writers.running import assert_close, floats

Read = CFUNCTYPE(c_int, c_void_p, c_uint64, c_void_p, c_size_t, POINTER(CError))
Allocate = CFUNCTYPE(c_void_p, c_void_p, c_size_t, c_size_t)
Release = CFUNCTYPE(None, c_void_p, c_void_p)


class CReader(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("length", c_uint64),
        ("read", Read),
        ("context", c_void_p),
        ("bytes", c_char_p),
        ("name", c_char_p),
    )


class CAllocator(Structure):
    _fields_ = (("allocate", Allocate), ("release", Release), ("context", c_void_p))


load_reader = library["pteron_model_load_reader"]
load_reader.argtypes = POINTER(CReader), POINTER(CModelOptions), POINTER(c_void_p), POINTER(CError)


class App:
    """Serves a model and its data files, and keeps count of its reads and of its memory."""

    def __init__(self, *files, failing=0, pause=0.0):
        self.files, self.failing, self.pause = files, failing, pause
        self.reads, self.blocks, self.overlaps = [], {}, 0
        self._busy = threading.Lock()
        self.allocator = CAllocator(Allocate(self._allocate), Release(self._release))
        self.readers = [
            CReader(ctypes.sizeof(CReader), len(file), Read(self._read), number)
            for number, file in enumerate(files)
        ]

    def _allocate(self, _, size, alignment):
        block = ctypes.create_string_buffer(size + alignment)
        address = ctypes.addressof(block) + -ctypes.addressof(block) % alignment
        self.blocks[address] = block
        return address

    def _release(self, _, address):
        del self.blocks[address]

    def _read(self, number, offset, data, size, err):
        self.overlaps += self._busy.locked()
        with self._busy:
            time.sleep(self.pause)
            self.reads.append((offset, size))
            if len(self.reads) == self.failing:
                err[0].message = b"the card is \x1b[31mgone"
                return pteron.Status.BAD_ARGUMENT
            ctypes.memmove(data, self.files[number or 0][offset : offset + size], size)
            return 0

    @property
    def bytes_read(self):
        return sum(size for _, size in self.reads)

    def load(self):
        data = [ctypes.pointer(reader) for reader in self.readers[1:]]
        options = CModelOptions(ctypes.sizeof(CModelOptions), ctypes.addressof(self.allocator))
        readers = (POINTER(CReader) * len(data))(*data)
        options.data_readers = ctypes.cast(readers, type(options.data_readers))
        options.data_reader_count = len(data)
        handle = Handle(load_reader, library.pteron_model_free, self.readers[0], options, keep=self)
        return pteron.Model(handle, [], {})


X = floats(1, 256)
WEIGHTS = {"first": floats(256, 256, seed=1), "second": floats(256, 256, seed=2)}
WEIGHT_BYTES = WEIGHTS["first"].nbytes


def two_methods(product, **options):
    program = pte.Program(**options)
    for name, w in WEIGHTS.items():
        m = program.method(name)
        x = m.input(X.dtype, X.shape)
        product(m, x, name, w, y := m.like(x))
        m.output(y)
    return program


def constant(m, x, _, w, y):
    m.call("aten::mm.out", x, m.constant(w), out=y)


def external(m, x, name, w, y):
    m.call("aten::mm.out", x, m.external(name, w.dtype, w.shape), out=y)


def delegated(layout):
    def product(m, x, _, w, y):
        graph = xnnpack.Graph(layout)
        taken, given = graph.input(X.shape), graph.output(X.shape)
        graph.node("FullyConnected", taken, graph.constant(w.T), xnnpack.NO_VALUE, given)
        graph.add_to(m, [x, y])

    return product


def two_signatures(**options):
    subgraphs, signatures = [], []
    for name, w in WEIGHTS.items():
        x, y = tflite.given(X), tflite.Tensor(shape=X.shape)
        product = tflite.Operator("FULLY_CONNECTED", [x, tflite.constant(w.T), None], [y])
        signatures.append(tflite.Signature(name, len(subgraphs), {"x": x}, {"y": y}))
        subgraphs.append(tflite.Subgraph([product]))
    described = tflite.metadata(outputs=[tflite.labelled("labels.txt")])
    files = {"labels.txt": "cat\ndog\n"}
    return tflite.write(
        *subgraphs, signatures=signatures, metadata=described, files=files, **options
    )


def specification():
    functions = [coreml.Function(name=name) for name in WEIGHTS]
    for f, w in zip(functions, WEIGHTS.values()):
        x = f.input("x", X.dtype, X.shape)
        f.outputs = [f.op("matmul", x.type, x=x, y=w, transpose_x=False, transpose_y=False)]
    return coreml.package(*functions)["Data/com.apple.CoreML/model.mlmodel"]


PIECEMEAL = {
    "pte": [two_methods(constant).to_bytes()],
    "old pte": [two_methods(constant, inline_constants=True).to_bytes()],
    "bpte": [pte.bundle(two_methods(constant), {"first": [([X], [X])]})],
    "ptd": [two_methods(external).to_bytes(), pte.ptd(WEIGHTS)],
    "old ptd": [two_methods(external).to_bytes(), pte.ptd(WEIGHTS, old=True)],
    "payload": [two_methods(delegated(xnnpack.Layout.APPENDED)).to_bytes()],
    "named data": [two_methods(delegated(xnnpack.Layout.NAMED)).to_bytes()],
    "tflite": [two_signatures()],
    "large tflite": [two_signatures(buffers_from=4001)],
}
MODELS = {**PIECEMEAL, "mlmodel": [specification()]}


def assert_runs(session, method):
    assert_close(session.run(X, method=method)[0], X @ WEIGHTS[method], 1e-3)


@pytest.mark.parametrize("kind", PIECEMEAL)
def test_only_what_a_method_needs_is_read_and_only_once(kind):
    app = App(*MODELS[kind])
    model = app.load()
    assert app.bytes_read < WEIGHT_BYTES / 8
    for count, method in enumerate(reversed(WEIGHTS), start=1):
        for _ in range(2):
            assert_runs(model.session(threads=1), method)
            assert 0 <= app.bytes_read - count * WEIGHT_BYTES < WEIGHT_BYTES / 8


def test_labels_are_found_at_the_end_of_the_file():
    assert list(App(*MODELS["tflite"]).load().outputs("first")[0].labels) == ["cat", "dog"]


def attempt(app, call):
    """Makes the call again if it meets the read that fails."""
    before = len(app.reads)
    try:
        result = call()
    except pteron.Error as error:
        status, message = error.status, str(error)
    else:
        assert not before < app.failing <= len(app.reads)
        return result
    offset, size = app.reads[-1]
    assert (status, len(app.reads)) == (pteron.Status.IO_ERROR, app.failing)
    place = f"cannot read {size} bytes at offset {offset} of (the model|data file 0)"
    assert re.search(place + r": the card is \?\[31mgone$", message)
    return call()


@pytest.mark.parametrize("kind", MODELS)
def test_any_read_may_fail_and_be_tried_again(kind):
    for failing in range(1, 100):
        app = App(*MODELS[kind], failing=failing)
        session = attempt(app, app.load).session(threads=1)
        for method in WEIGHTS:
            attempt(app, lambda session=session, method=method: session.prepare(method))
            assert_runs(session, method)
        assert app.blocks
        del session
        assert not app.blocks
        if len(app.reads) < failing:
            break
    assert 2 < failing < 30


@pytest.mark.parametrize("kind", ["ptd", "tflite"])
def test_threads_prepare_at_once_and_read_in_turn(kind):
    app = App(*MODELS[kind], pause=0.002)
    model = app.load()
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: assert_runs(model.session(threads=1), name), [*WEIGHTS] * 4))
    assert app.overlaps == 0
    assert app.bytes_read < 2.2 * WEIGHT_BYTES


def test_constants_that_overlap_cannot_multiply_the_memory():
    program = pte.Program()
    m = program.method()
    w = m.constant(floats(1 << 14))
    for size in range(1 << 13, (1 << 13) + 100):
        m.output(m.tensor(w.dtype, (size,), arena=None, data_index=w.data_index))
    app = App(program.to_bytes())
    assert_close(app.load().session(threads=1).run()[-1], floats(1 << 14)[:size])
    assert app.bytes_read < 5 * len(app.files[0])


def test_a_file_may_be_bytes_and_have_a_name():
    app = App(*MODELS["ptd"])
    app.readers[1].read, app.readers[1].bytes = Read(), app.files[1]
    assert_runs(app.load().session(threads=1), "second")
    assert app.bytes_read == len(app.files[0])
    app.readers[1].bytes, app.readers[1].name = app.files[1][8:] + bytes(8), b"weights.ptd"
    with pytest.raises(pteron.Error, match="^weights.ptd: not a .ptd file"):
        app.load()


@pytest.mark.parametrize(
    ("field", "value", "sentence"),
    [
        ("read", Read(), "either `read` or `bytes`"),
        ("bytes", b"both", "either `read` or `bytes`"),
        ("size", 0, "size field is 0"),
        ("length", 0, "the file is empty"),
        ("length", 2**64 - 1, "larger than the address space"),
    ],
)
def test_a_reader_that_makes_no_sense_is_refused(field, value, sentence):
    app = App(*MODELS["pte"])
    setattr(app.readers[0], field, value)
    with pytest.raises(pteron.Error, match=sentence):
        app.load()
    assert not app.blocks
