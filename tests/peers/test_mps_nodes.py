"""Every node of MPS's schema against PyTorch.

The schema last shipped in ExecuTorch 1.4.1, so writers/mps.py pins it. To compare the two, set
MPS_SCHEMA to that wheel's backends/apple/mps/serialization/schema.fbs.
"""

import math
import os
import re
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed
from torch.nn import functional
from torch.utils._pytree import tree_map_only

from operators import mps
from writers.mps import NODES, NONE, one_node
from writers.running import floats, integers, load

SAMPLES = {}


def real(*shape, seed=0):
    return torch.from_numpy(floats(*shape, seed=seed))


def whole(low, high, *shape, dtype=np.int64):
    return torch.from_numpy(integers(low, high, *shape, dtype=dtype))


def sample(kind, **fields):
    SAMPLES.setdefault(kind, []).append(fields)


def unary(kind, function, x, **fields):
    sample(kind, input1=x, output=function(x), **fields)


def binary(kind, function, a, b, **fields):
    sample(kind, input1=a, input2=b, output=function(a, b), **fields)


def elementwise():
    x, y, n = real(3, 4), real(4, seed=1), whole(-9, 9, 3, 4)
    functions = """Exp Exp2 Reciprocal Sqrt Neg Log Log10 Log2 Erf Floor Ceil Rsqrt Sigmoid Sin Sign
        Cos Tan Abs Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Round"""
    for kind in functions.split():
        unary(kind, getattr(torch, kind.lower()), x)
    special = torch.tensor([math.nan, math.inf, -math.inf, 0, 1])
    unary("Isnan", torch.isnan, special)
    unary("Isinf", torch.isinf, special)
    unary("LogicalNot", torch.logical_not, special)
    unary("BitwiseNot", torch.bitwise_not, n)
    unary("Cast", lambda x: x.int(), x * 9, dtype="int32")
    unary("ReLU", torch.relu, x)
    unary("HardTanh", lambda x: x.clamp(-0.5, 0.25), x, min_value=-0.5, max_value=0.25)
    unary("Clamp", lambda x: x.clamp(max=0.5), x, clamp=(-math.inf, 0.5))
    unary("Clamp", lambda n: n.clamp(-2), n, clamp=(-2, math.inf))
    unary("LeakyReLU", lambda x: functional.leaky_relu(x, 0.25), x, negative_slope=0.25)
    unary("GELU", functional.gelu, x, approximate="none")
    unary("GELU", lambda x: functional.gelu(x, approximate="tanh"), x, approximate="tanh")

    binary("Add", lambda a, b: a + 2 * b, x, y, alpha=2)
    binary("Sub", lambda a, b: (a - 3 * b).clamp(-4, 5), n, n[0], alpha=3, clamp=(-4, 5))
    for kind in ["Mul", "Div", "Fmod", "Remainder", "Pow", "Atan2", "Minimum"]:
        binary(kind, getattr(torch, kind.lower()), x, y)
    binary("Div", lambda a, b: (a / b).floor(), x, y, rounding_mode="floor")
    binary("Div", lambda a, b: (a / b).long(), n, whole(2, 4, 4), rounding_mode="trunc")
    binary("Min", torch.minimum, x, y)
    binary("Max", torch.maximum, x, y)
    for name in ["And", "Or", "Xor"]:
        binary(f"Bitwise{name}", getattr(torch, f"bitwise_{name.lower()}"), n, n[0])
    for kind in ["Eq", "Ne", "Ge", "Gt", "Le", "Lt"]:
        binary(kind, getattr(torch, kind.lower()), n, n[0])
    sample("Where", input1=n > 0, input2=x, input3=y, output=torch.where(n > 0, x, y))


def movement():
    x, index, rows = real(2, 4, 3), torch.tensor([2, 0]), real(2, 2, 3, seed=1)
    sample("Full", output=torch.full((2, 3), 7), shape=[2, 3], fill_value=7, dtype="int64")
    sample("Full", output=torch.tensor(-math.inf), shape=[1], fill_value=-math.inf)
    unary("FullLike", lambda x: torch.full_like(x, 1.5), x, fill_value=1.5)
    sample("Arange", output=torch.arange(9, 0, -2), start=9, end=0, step=-2, dtype="int64")
    unary("Permute", lambda x: x.permute(2, 0, 1), x, num_dims=3, perm=[2, 0, 1])
    unary("View", lambda x: x.view(-1, 6), x, num_dims=2, shape=[-1, 6])
    unary("Expand", lambda x: x.expand(2, 4, -1), x[0, :1], num_dims=3, shape=[2, 4, -1])
    sample("Cat", inputs=[x, rows], output=torch.cat([x, rows], 1), dim=1)
    unary("Squeeze", lambda x: x.squeeze(1), x[:1, :1], dims=[1])
    unary("Squeeze", lambda x: x, x[:1], dims=[])
    unary("Unsqueeze", lambda x: x.unsqueeze(-2), x, dim=-2)
    unary("Select", lambda x: x[:, -2], x, dim=1, index=-2)
    unary("Slice", lambda x: x[:, 1:4:2], x, dim=1, start=1, end=4, step=2)
    unary("PixelShuffle", lambda x: torch.pixel_shuffle(x, 2), real(1, 8, 2, 3), upscale_factor=2)
    parts = list(x.split([1, 3], 1))
    sample("SplitWithSizes", input1=x, outputs=parts, split_sizes=[1, 3], dim=1)
    pads = [1, 2, -1, 0]
    unary("ConstantPadND", lambda x: functional.pad(x, pads, value=1.5), x, pad=pads, value=1.5)

    sample("IndexSelect", input1=x, index=index, dim=2, output=x[:, :, index])
    binary("Embedding", lambda table, index: table[index], x[0], index[None], padding_idx=-1)
    sample("IndexTensor", input1=x, indices=[NONE, index, -index], output=x[:, index, -index])
    put, places = x.index_copy(1, index, rows), index[:, None].expand(2, 2, 3)
    sample("IndexPut", input1=x, indices=[NONE, index], values=rows, output=put)
    sample("Scatter", input1=x, dim=1, idx=places, src=rows, output=put)


def convolution(kind, x, w, stride, padding, dilation, groups=1):
    """The node has the first two entries of each list, or a lone one as its second."""
    bias = real(len(w))
    y = torch.convolution(x, w, bias, stride, padding, dilation, False, [0], groups)
    fields = {"groups": groups}
    for name, given in [("stride", stride), ("dilation", dilation)]:
        fields[f"{name}_y"], fields[f"{name}_x"] = given[:2] if given[1:] else [1, *given]
    top, left = padding[:2] if padding[1:] else [0, *padding]
    fields |= {"padding_top": top, "padding_bottom": top}
    fields |= {"padding_left": left, "padding_right": left}
    sample(kind, input1=x, input2=w, input3=bias, output=y, **fields)


def networks():
    x, a, b, c = real(2, 4, 7, 6), real(3, 4), real(4, 5), real(5)
    unary("Softmax", lambda x: x.softmax(1), x, dim=1)
    unary("LogSoftmax", lambda x: x.log_softmax(-1), x, dim=-1)
    unary("Mean", lambda x: x.mean([1, 3], True), x, num_dims=2, dims=[1, -1], keep_dims=True)
    binary("MatMul", torch.bmm, x[0], real(4, 6, 2))
    sample("Addmm", input1=c, input2=a, input3=b, beta=0.5, alpha=2, output=c / 2 + 2 * a @ b)
    convolution("Conv2D", x[0], real(3, 7, 2), [2], [1], [2])
    convolution("Conv2D", x, real(6, 2, 3, 2), [2, 1], [1, 0], [1, 2], 2)
    convolution("Conv2D", x[None], real(3, 2, 2, 3, 3), [1, 2, 2], [0, 1, 1], [1, 1, 1])
    convolution("DepthwiseConv2D", x, real(8, 1, 3, 3), [1, 2], [1, 1], [2, 1], 4)

    mean, weight, bias = (real(4, seed=seed) for seed in range(3))
    y = functional.batch_norm(x, mean, mean.abs(), weight, bias, eps=0.125)
    fields = {"mean": mean, "var": mean.abs(), "weight": weight, "bias": bias, "epsilon": 0.125}
    sample("BatchNorm", input=x, **fields, output1=y, output2=real(0), output3=real(0))
    weight = real(7, 6)
    results = torch.native_layer_norm(x, [7, 6], weight, None, 0.125)
    fields = {f"output{i}": result for i, result in enumerate(results, start=1)}
    sample(
        "LayerNorm",
        input1=x,
        normalized_shape=[7, 6],
        weight=weight,
        bias=NONE,
        eps=0.125,
        **fields,
    )

    window = {"kernel_height": 3, "kernel_width": 3, "stride_height": 2, "stride_width": 2}
    window |= {"padding_top": 1, "padding_bottom": 2, "padding_left": 1, "padding_right": 2}
    window |= {"dilation_height": 1, "dilation_width": 1, "ceil_mode": True, "input1": x}
    y, indices = functional.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True)
    sample("MaxPool2DWithIndices", **window, output1=y, output2=indices)
    for counts, divisor in [(True, None), (False, None), (True, 4)]:
        y = functional.avg_pool2d(x, 3, 2, 1, True, counts, divisor)
        sample("AvgPool2D", **window, count_include_pad=counts, divisor_override=divisor, output1=y)

    levels, scales = whole(-8, 7, 3, 8, dtype=np.int8), real(3, 2)
    y = torch.ops.quantized_decomposed.dequantize_per_channel_group(
        levels, scales, None, -8, 7, torch.int8, 4, torch.float32
    )
    sample("DequantizePerChannelGroup", input1=levels, scales=scales, zero_points=NONE, output=y)


elementwise()
movement()
networks()


@pytest.mark.parametrize("kind", NODES)
def test_matches_pytorch(kind):
    for fields in SAMPLES[kind]:
        arrays = tree_map_only(torch.Tensor, lambda x: x.contiguous().numpy(), fields)
        graph, inputs, wanted = one_node(kind, arrays)
        model = load(graph.program())
        for device in ["reference", "cpu"]:
            found = model.session(device=device, threads=1).run(*inputs)
            for got, want in zip(found, wanted, strict=True):
                np.testing.assert_allclose(got, want, 1e-5, 1e-5, strict=True)


def test_every_node_has_an_importer_under_its_own_tag():
    assert len(NODES) == 90
    assert list(mps.sections()[0].supported) == list(NODES)


@pytest.mark.skipif("MPS_SCHEMA" not in os.environ, reason="MPS_SCHEMA names no schema")
def test_the_pinned_nodes_are_the_schemas():
    text = re.sub(r"//.*", "", Path(os.environ["MPS_SCHEMA"]).read_text())
    bodies = dict(re.findall(r"(?:table|union) (\w+) \{([^}]*)\}", text))
    bodies = {name: re.sub(r"\s", "", body) for name, body in bodies.items()}
    nodes = []
    for member in bodies["MPSNodeUnion"].strip(",").split(","):
        fields = re.sub(r":int\b|_id(?=s?:)", "", bodies[member.split(":")[-1]])
        nodes.append((member.split(":")[0].removeprefix("MPS"), fields.strip(";").split(";")))
    assert nodes == list(NODES.items())
