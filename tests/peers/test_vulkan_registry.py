"""Every operator that the Vulkan partitioner takes, and payloads as its exporter writes them."""

import copy
import operator

import numpy as np
import pytest
import torch
from executorch.backends.vulkan.op_registry import vulkan_supported_ops
from executorch.backends.vulkan.partitioner.vulkan_partitioner import VulkanPartitioner
from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch import nn
from torch.utils._pytree import tree_leaves
from torchao.quantization import IntxWeightOnlyConfig, quantize_
from torchao.quantization.granularity import PerGroup
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

import etvk_samples
from operators import vulkan
from peers.aten_oracle import SPECIFIED, TOLERANCES, Call, find
from peers.aten_samples import SAMPLES
from writers.pte import BOUNDED
from writers.running import assert_close, floats, start
from writers.vulkan import DTYPES, Constant, Graph, one_call

pytestmark = pytest.mark.filterwarnings("ignore")

REFUSED = vulkan.sections()[0].refused
NULL_IN_A_PAYLOAD = {"dtype", "layout", "device", "memory_format", "out_dtype", "target_dtype"}


def qualified(key):
    """As in "aten::add.Tensor", or "add" for Python's own."""
    if isinstance(key, str):
        return key if "." in key else f"{key}.default"
    if not hasattr(key, "_schema"):
        return key.__name__
    return f"{key._schema.name}.{key._schema.overload_name or 'default'}"


REGISTRY = sorted(qualified(key) for key in vulkan_supported_ops)


def check_own(name):
    for arguments, wanted in etvk_samples.SAMPLES[name.removesuffix(".default")]:
        graph, inputs = one_call(name, arguments, wanted)
        for got, want in zip(start(graph.program()).run(*inputs), wanted, strict=True):
            assert_close(got, want, 1e-4)


def check_arithmetic(name):
    graph = Graph()
    graph.output(graph.call(name, graph.sym_input(), graph.sym_input(), out=graph.sym_int()))
    session = start(graph.program())
    for a, b in [(7, 2), (-7, 2), (3, 3)]:
        assert session.run(a, b) == [getattr(operator, name)(a, b)]


def check_size():
    graph = Graph()
    graph.output(
        graph.call("sym_size.int", graph.input(np.float32, (9, 2)), 0, out=graph.sym_int())
    )
    assert start(graph.program(BOUNDED)).run(floats(4, 2)) == [4]


def fits_a_payload(call):
    leaves = tree_leaves([call.given, call.results])
    return all(x.dtype in DTYPES for x in leaves if isinstance(x, np.ndarray))


def check_aten(name):
    """If the overload has no samples, another's will do, since one row serves them all."""
    packet = name.partition(".")[0]
    samples = SAMPLES.get(packet) or SAMPLES[f"{packet}_copy"]
    own = [sample for sample in samples if sample[0] == name.removesuffix(".default")]
    samples = own or samples
    calls = [(overload, Call(find(overload), args, kwargs)) for overload, args, kwargs in samples]
    calls = [(overload, call) for overload, call in calls if fits_a_payload(call)]
    assert calls
    for overload, call in calls:
        arguments = [None if key in NULL_IN_A_PAYLOAD else x for key, x in call.given.items()]
        for i in call.written:
            arguments[i] = Constant(arguments[i])
        spelled = f"{packet}.{overload.partition('.')[2] or 'default'}".replace("::", ".")
        graph, inputs = one_call(spelled, arguments, call.results)
        session = start(graph.program())
        found = session.run(*inputs)
        found += [session.read_state(state.name) for state in session.state()]
        compared = list(zip(found, call.wanted, strict=True))[SPECIFIED.get(packet, slice(None))]
        for got, want in compared:
            is_narrowed = want.dtype == np.float64
            tolerance = TOLERANCES.get("float32" if is_narrowed else want.dtype.name, 0)
            np.testing.assert_allclose(
                got.astype(want.dtype), want, tolerance, tolerance, strict=True
            )


def is_refused(name):
    return name.removesuffix(".default").removeprefix("et_vk::") in REFUSED


@pytest.mark.parametrize("name", [name for name in REGISTRY if not is_refused(name)])
def test_registered_operator(name):
    spelled = name.replace("::", ".")
    if spelled.removesuffix(".default") in etvk_samples.SAMPLES:
        check_own(spelled)
    elif "::" not in name:
        check_arithmetic(name)
    elif name == "aten::sym_size.int":
        check_size()
    else:
        check_aten(name)


def test_only_registered_operators_are_listed_as_refused():
    assert len(REGISTRY) > 140
    assert len([name for name in REGISTRY if is_refused(name)]) == len(REFUSED)


# ---- From the exporter ----


def lowered(module, *inputs, **options):
    edge = to_edge_transform_and_lower(
        torch.export.export(copy.deepcopy(module), inputs),
        partitioner=[VulkanPartitioner(options)],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return bytes(edge.to_executorch().buffer)


def tensor(*shape, seed=0):
    return torch.from_numpy(floats(*shape, seed=seed))


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.ones(2, 3))
        self.register_buffer("product", torch.full((2, 3), 2.0))

    def forward(self, x):
        self.product.mul_(x)
        self.total.add_(x)
        return self.total * self.product + x


@pytest.mark.parametrize("options", [{}, {"alias_buffer_mutations": True, "force_fp16": True}])
def test_exported_buffers(options):
    module = Counter()
    session = start(lowered(module, tensor(2, 3), **options))
    for seed in range(3):
        x = tensor(2, 3, seed=seed)
        assert_close(session.run(x.numpy())[0], module(x).numpy())


class Convolutions(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.Conv2d(3, 8, (3, 2), stride=(2, 1), padding=1)
        self.depthwise = nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.pointwise = nn.Conv2d(8, 8, 1)
        self.grouped = nn.Conv2d(8, 8, 3, groups=2)
        self.last = nn.Linear(8 * 3 * 7, 5)

    def forward(self, x):
        x = self.first(x).relu()
        x = x + self.pointwise(self.depthwise(x))
        return self.last(self.grouped(x).flatten(1))


def test_exported_int8_network():
    torch.manual_seed(0)
    x = tensor(2, 3, 9, 8)
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_global(config)
    prepared = prepare_pt2e(torch.export.export(Convolutions(), (x,)).module(), quantizer)
    prepared(x)
    module = convert_pt2e(prepared)
    program, want = lowered(module, x), module(x).numpy()
    for name in ["conv2d.", "conv2d_dw", "conv2d_pw", "add", "linear"]:
        assert f"et_vk.q8ta_{name}".encode() in program
    one_step = np.ptp(want) / 255
    np.testing.assert_allclose(start(program).run(x.numpy())[0], want, 0, 1.5 * one_step)


def test_exported_4_bit_weights():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Embedding(10, 64), nn.Linear(64, 8)).requires_grad_(False)
    config = IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=PerGroup(32))
    quantize_(module, config, lambda layer, _: isinstance(layer, nn.Embedding | nn.Linear))
    tokens = torch.tensor([3, 9, 0])
    program = lowered(module, tokens)
    assert b"embedding_q4gsw" in program
    assert b"linear_q4gsw" in program
    assert_close(start(program).run(tokens.numpy())[0], module(tokens).numpy())
