"""Arguments for each MIL operation, in `CASES`.

A case wants what PyTorch or NumPy computes, or with None, what coremltools itself infers.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from coremltools.converters.mil.mil import types

RANDOM = np.random.default_rng(0)
CASES = {}


@dataclass(frozen=True)
class Fed:
    """An argument that is an input of the model. The others are constants."""

    value: np.ndarray


def real(*shape, low=-3.0, high=3.0):
    return RANDOM.uniform(low, high, shape).astype(np.float32)


def whole(*shape, low=0, high=4, dtype=np.int32):
    return RANDOM.integers(low, high, shape).astype(dtype)


def ints(*values):
    return np.array(values, np.int32)


def narrow(name, *shape):
    limits = types.type_mapping.builtin_to_range(types.string_to_builtin(name))
    dtype = types.nptype_from_builtin(types.string_to_builtin(name))
    return whole(*shape, low=limits.low, high=limits.high + 1).astype(dtype)


def case(ops, want=None, since=15, until=18, **arguments):
    """A case runs on each version of its operations that has these parameters."""
    for op in ops.split():
        CASES.setdefault(op, []).append((arguments, want, range(since, until + 1)))


def t(array):
    return torch.from_numpy(np.array(array.value if isinstance(array, Fed) else array))


X = Fed(real(2, 4, 5, 6))
x = t(X)

# ---- Elementwise ----

case("abs sign square ceil floor round atan cos cosh erf exp exp2 sin sinh tanh identity", x=X)
case("relu sigmoid softplus softsign", x=X)
case("relu6", x=Fed(real(40, low=-9, high=9)))
case("round", x=Fed(np.arange(-2.5, 3, dtype=np.float32)))
case("acos asin atanh tan", x=Fed(real(9, low=-0.9, high=0.9)))
case("sqrt rsqrt log inverse", x=Fed(real(9, low=0.1)))
case("rsqrt log inverse", x=Fed(real(9, low=0.1)), epsilon=0.25)
case("silu", F.silu(x), x=X)
case("logical_not", x=Fed(real(9) > 0))
case("logical_and logical_or logical_xor", x=Fed(real(3, 8) > 0), y=Fed(real(8) > 0))
case("add sub mul real_div floor_div mod maximum minimum", x=X, y=Fed(real(5, 1, low=0.5)))
case("add sub mul floor_div mod", x=Fed(whole(20, low=-9, high=9)), y=Fed(ints(-4)))
case("pow", x=Fed(real(3, 4, low=0.1)), y=Fed(real(4)))
case("equal not_equal less less_equal greater greater_equal", x=Fed(whole(5, 6)), y=Fed(whole(6)))
case("select", cond=Fed(real(5, 1) > 0), a=X, b=Fed(real(6)))
case("cast", x=X, dtype="int32")
case("cast", x=Fed(whole(9)), dtype="bool")
case("elu leaky_relu threshold thresholded_relu", x=X, alpha=0.3)
case("clip clamped_relu linear_activation scaled_tanh sigmoid_hard", x=X, alpha=0.3, beta=0.7)
case("prelu", x=X, alpha=real(4))
case("softplus_parametric", x=X, alpha=real(4), beta=real(4))
for mode in ("EXACT", "TANH_APPROXIMATION", "SIGMOID_APPROXIMATION"):
    case("gelu", x=X, mode=mode)

# ---- Along axes ----

REDUCTIONS = [
    "sum",
    "prod",
    "min",
    "max",
    "mean",
    "l1_norm",
    "l2_norm",
    "sum_square",
    "log_sum",
    "log_sum_exp",
]
REDUCTIONS = " ".join(f"reduce_{name}" for name in REDUCTIONS)
case(REDUCTIONS, x=Fed(real(3, 4, 2, low=0.1)), axes=[0, -1], keep_dims=True)
case(REDUCTIONS, x=Fed(real(3, 2, low=0.1)))
case("reduce_argmin reduce_argmax", x=X, axis=1)
case("cumsum", x=X, axis=2, reverse=True)
case("cumsum", x.cumsum(1) - x, x=X, axis=1, exclusive=True)
case("softmax argsort", x=X, axis=1)
case("topk", x=X, k=3, axis=2)
case("topk", x=X, k=2, ascending=True, return_indices=False)

# ---- Shapes and slices ----

case("shape", x=X)
case("fill", np.full((2, 3), 1.5), shape=Fed(ints(2, 3)), value=1.5)
case("fill_like", ref_tensor=X, value=7)
case("range_1d", np.arange(9, 0, -2), start=Fed(ints(9)[0]), end=0, step=-2)
case("range_1d", np.arange(0.5, 2, 0.4), start=0.5, end=Fed(np.float32(2)), step=0.4)
case("reshape", x=X, shape=[0, -1, 2, 3])
case("reshape", x.reshape(20, 2, 6), since=17, x=X, shape=[-1, 2, 0])
case("reshape", x.reshape(2, 4, 3, 10), x=X, shape=Fed(ints(0, 4, 3, -1)))
case(
    "reshape_like",
    x.reshape(8, 3, 10),
    x=X,
    ref_tensors=(Fed(real(8, 3, 7)), Fed(real(2, 10))),
    begins=(0, 1),
    ends=(2, 0),
    end_masks=(False, True),
)
case("flatten2d", x=X, axis=-2)
case("expand_dims", x=X, axes=[-2])
case("squeeze", x=Fed(real(1, 3, 1, 2)))
case("squeeze", x=Fed(real(1, 3, 1, 2)), axes=[-2])
case("transpose", x=X, perm=[2, 0, -1, 1])
case("reverse", x=X, axes=[1, -1])
case("tile", x=Fed(real(2, 1, 3)), reps=[2, 3, 1])
case("stack concat", values=(Fed(real(2, 3)), Fed(real(2, 3))), axis=-1)
case(
    "concat",
    torch.stack([x, -x], 2).flatten(1, 2),
    values=(X, Fed(-X.value)),
    axis=1,
    interleave=True,
)
case("split", x=X, num_splits=3, axis=-1)
case("split", x=X, split_sizes=[1, 3], axis=1)
BOUNDS = {"begin": [1, -3, 4, 9], "end": [0, 99, 0, 0], "stride": [1, 2, -2, -1]}
BOUNDS |= {"end_mask": [False, False, False, True]}
case("slice_by_index", x=X, squeeze_mask=[True, False, False, False], **BOUNDS)
case("slice_by_index", x[:1, 1:-1, 2:, :3], x=X, begin=Fed(ints(0, 1, -3, 0)), end=[1, -1, 5, 3])
case("slice_by_size", x=X, begin=[0, 1, -3, 2], size=[1, -1, 2, 3])
case("slice_update", x=X, update=Fed(real(2, 2, 6)), squeeze_mask=[True] + [False] * 3, **BOUNDS)
case("slice_update", x=X, update=Fed(real(2, 4, 2, 6)), begin=[0, 0, 1, 0], end=[2, 4, 3, 6])
case("sliding_windows", x.unfold(2, 3, 2).transpose(3, 4), x=X, axis=2, size=3, stride=2)
for mode in ("constant", "reflect", "replicate"):
    case("pad", x=X, pad=[1, 2, 3, 0], mode=mode, constant_val=1.5)
case("pad", F.pad(x, (1, 2)), x=X, pad=Fed(ints(0, 0, 0, 0, 0, 0, 1, 2)))
case("crop", x[..., 1:-2, :-1], x=X, crop_height=[1, 2], crop_width=[0, 1])

DEEP, WIDE = Fed(real(2, 8, 2, 3)), Fed(real(2, 3, 4, 6))
case("pixel_shuffle", F.pixel_shuffle(t(DEEP), 2), x=DEEP, upscale_factor=2)
case("pixel_unshuffle", F.pixel_unshuffle(t(WIDE), 2), x=WIDE, downscale_factor=np.uint32(2))
PHASES = [WIDE.value[..., i::2, j::2] for i in range(2) for j in range(2)]
case("space_to_depth", np.concatenate(PHASES, 1), x=WIDE, block_size=2)
case("depth_to_space", WIDE.value, x=Fed(np.concatenate(PHASES, 1)), block_size=2)
MARGINS, PADDED = [[1, 0], [1, 2]], F.pad(x, (1, 2, 1, 0)).numpy()
BATCHED = np.concatenate([PADDED[..., i::2, j::3] for i in range(2) for j in range(3)])
case("space_to_batch", BATCHED, x=X, block_shape=[2, 3], paddings=MARGINS)
case("batch_to_space", x, x=Fed(BATCHED), block_shape=[2, 3], crops=MARGINS)

# ---- Indexing ----

case("gather", x=X, indices=Fed(whole(3, 2)), axis=2)
case("gather", until=16, x=X, indices=Fed(ints(-1, 2)), axis=-1)
PICKS, POINTS = whole(2, 3), whole(2, 3, 2)
case(
    "gather",
    np.stack([x[i][:, PICKS[i]] for i in (0, 1)]),
    x=X,
    indices=Fed(PICKS),
    axis=2,
    batch_dims=1,
)
case("gather_along_axis", x=X, indices=Fed(whole(2, 4, 3, 6)), axis=2)
case("gather_nd", X.value[POINTS[..., 0] // 2, POINTS[..., 1] // 2], x=X, indices=Fed(POINTS // 2))
case(
    "gather_nd",
    X.value[[[0], [1]], POINTS[..., 0], POINTS[..., 1]],
    x=X,
    indices=Fed(POINTS),
    batch_dims=1,
)


def scattered(data, where, updates, mode):
    out = data.value.copy()
    ufuncs = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
    if mode == "update":
        out[where] = updates.value
    else:
        (ufuncs | {"min": np.minimum, "max": np.maximum})[mode].at(out, where, updates.value)
    return out


for mode in ("update", "add", "sub", "mul", "div", "min", "max"):
    data, updates, at = Fed(real(2, 4)), Fed(real(2, 3, low=1)), ints(3, 0, 3)
    rest = {"data": data, "updates": updates, "mode": mode}
    want = scattered(data, np.s_[:, at], updates, mode)
    case("scatter", want, indices=Fed(at), axis=1, **rest)
    case("scatter_along_axis", want, indices=Fed(np.stack([at, at])), axis=-1, **rest)
    pairs = np.stack(np.meshgrid(ints(0, 1), at, indexing="ij"), -1)
    case("scatter_nd", want, indices=Fed(pairs), **rest)
case("non_zero", x=Fed(whole(3, 4, high=2)))
case(
    "one_hot",
    np.eye(5)[PICKS].swapaxes(1, 2) * 3 - 1,
    indices=Fed(PICKS),
    one_hot_vector_size=5,
    axis=1,
    on_value=2.0,
    off_value=-1.0,
)
case("band_part", x=X, lower=1, upper=-1)
case("band_part", x=X, lower=0, upper=2)
case(
    "reverse_sequence",
    [[2, 1, 0, 3], [4, 5, 6, 7]],
    x=Fed(np.arange(8, dtype=np.float32).reshape(2, 4)),
    lengths=Fed(ints(3, 1)),
    seq_axis=1,
)

# ---- Networks ----

W, B, C = real(6, 2, 2, 3), real(6), real(4)
WINDOW = {"strides": [2, 1], "dilations": [1, 2], "groups": 2}
for pad_type, pads in [
    ("custom", (2, 1, 1, 0)),
    ("same", (2, 2, 0, 1)),
    ("same_lower", (2, 2, 1, 0)),
]:
    want = F.conv2d(F.pad(x, pads), t(W), t(B), (2, 1), 0, (1, 2), 2)
    rest = {"pad": [1, 0, 2, 1]} if pad_type == "custom" else {}
    case(
        "conv",
        want,
        since=15 + (pad_type == "same_lower"),
        x=X,
        weight=W,
        bias=B,
        pad_type=pad_type,
        **WINDOW,
        **rest,
    )
for rank in (1, 3):
    volume, kernel = Fed(real(1, 2, *[4] * rank)), real(3, 2, *[2] * rank)
    case("conv", getattr(F, f"conv{rank}d")(t(volume), t(kernel)), x=volume, weight=kernel)
CODES = whole(*W.shape, dtype=np.uint8)
want = F.conv2d(x, t(CODES) * t(B).reshape(6, 1, 1, 1) + 0.5, groups=2)
case(
    "conv_quantized",
    want,
    x=X,
    weight=CODES,
    groups=2,
    quantization_type="linear",
    quant_scale=B,
    quant_bias=np.full(6, 0.5, np.float32),
)
UP = real(4, 3, 3, 3)
want = F.conv_transpose2d(x, t(UP), t(B), (2, 1), (1, 2), (1, 0), 2, (1, 2))
case(
    "conv_transpose",
    want,
    x=X,
    weight=UP,
    bias=B,
    pad_type="custom",
    pad=[1, 1, 2, 2],
    output_shape=list(want.shape),
    **WINDOW,
)
want = F.conv_transpose2d(x, t(UP), stride=2)
case("conv_transpose", want, x=X, weight=UP, strides=[2, 2])
case("conv_transpose", want[..., :-1, :-1], x=X, weight=UP, strides=[2, 2], pad_type="same")
case("linear", x=Fed(real(2, 3, 5)), weight=real(6, 5), bias=B)
case("matmul", x=X, y=Fed(real(4, 3, 5)), transpose_x=True, transpose_y=True)
case("matmul", x=Fed(real(5)), y=Fed(real(5, 2)))
case("einsum", values=(X, Fed(real(1, 6, 5, 3))), equation="nchw,nwhu->nchu")
for batch, mask in itertools.product([(2,), (2, 3), (2, 1, 3)], [real(4, 5), np.tri(4, 5) > 0]):
    query, key, value = (Fed(real(*batch, *rest)) for rest in [(4, 8), (5, 8), (5, 2)])
    case("scaled_dot_product_attention", query=query, key=key, value=value, attn_mask=Fed(mask))

POOL = {"x": X, "kernel_sizes": [3, 3], "strides": [2, 2], "pad_type": "custom", "pad": [1] * 4}
case("max_pool", F.max_pool2d(x, 3, 2, 1, ceil_mode=True), ceil_mode=True, **POOL)
case("avg_pool", F.avg_pool2d(x, 3, 2, 1, ceil_mode=True), ceil_mode=True, **POOL)
case(
    "avg_pool",
    F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
    exclude_padding_from_average=True,
    **POOL,
)
case("l2_pool", F.lp_pool2d(F.pad(x, [1] * 4), 2, 3, 2), **POOL)
case("layer_norm", x=X, axes=[1, -1], gamma=real(4, 6), beta=real(4, 6), epsilon=0.1)
case("instance_norm", F.instance_norm(x, weight=t(C), bias=-t(C)), x=X, gamma=C, beta=-C)
want = F.batch_norm(x, t(C), t(C * C), t(C + 1), t(C - 1), eps=0.1)
case("batch_norm", want, x=X, mean=C, variance=C * C, gamma=C + 1, beta=C - 1, epsilon=0.1)
case("l2_norm", x=X, epsilon=0.5)
for size in (2, 3):
    want = F.local_response_norm(x, size, 0.3, 0.6, 2.0)
    case("local_response_norm", want, x=X, size=size, alpha=0.3, beta=0.6, k=2.0)

# ---- Recurrent networks ----


def recurrent(layer, steps, order):
    """A PyTorch layer's input, first hidden state, and weights with their gates in MIL's order."""
    weights = {}
    for name, parameter in layer.named_parameters():
        parameter.data = t(real(*parameter.shape, low=-1, high=1))
        weights[name.replace("_l0", "")] = np.concatenate(
            [np.split(parameter.data.numpy(), len(order))[gate] for gate in order]
        )
    return t(real(steps, 2, 3)), t(real(1 + layer.bidirectional, 2, 4)), weights


def side_by_side(state):
    return torch.cat(list(state), -1).detach().numpy()


for steps, bidirectional in itertools.product((3, 40), (False, True)):
    layer = torch.nn.LSTM(3, 4, bidirectional=bidirectional)
    sequence, h, w = recurrent(layer, steps, [0, 1, 3, 2])
    y, last = layer(sequence, (h, h / 2))
    rest = {"direction": "bidirectional" if bidirectional else "forward"}
    for ours, theirs in [("", ""), ("_back", "_reverse")][: 1 + bidirectional]:
        rest |= {f"weight_{n}{ours}": w[f"weight_{n}{theirs}"] for n in ("ih", "hh")}
        rest[f"bias{ours}"] = w[f"bias_ih{theirs}"] + w[f"bias_hh{theirs}"]
    rest |= {"initial_h": Fed(side_by_side(h)), "initial_c": Fed(side_by_side(h / 2))}
    last = tuple(map(side_by_side, last))
    case("lstm", (y, *last), x=Fed(sequence.numpy()), output_sequence=True, **rest)
    case("lstm", (last[0][None], *last), x=Fed(sequence.numpy()), **rest)

layer = torch.nn.RNN(3, 4, nonlinearity="relu")
sequence, h, w = recurrent(layer, 3, [0])
y, last = layer(sequence.flip(0), h)
rest = {"x": Fed(sequence.numpy()), "initial_h": Fed(h[0].numpy()), "output_sequence": True}
case(
    "rnn",
    (y, last[0]),
    weight_ih=w["weight_ih"],
    weight_hh=w["weight_hh"],
    bias=w["bias_ih"] + w["bias_hh"],
    activation="relu",
    direction="reverse",
    **rest,
)

layer = torch.nn.GRU(3, 4)
*_, w = recurrent(layer, 3, [0, 2, 1])
y, last = layer(sequence, h)
rest |= {"weight_ih": w["weight_ih"], "weight_hh": w["weight_hh"], "bias": w["bias_hh"]}
case("gru", (y, last[0]), input_bias=w["bias_ih"], reset_after=True, **rest)


def gru_that_resets_first(sequence, h, w):
    w_r, w_o, w_z = t(w["weight_hh"]).chunk(3)
    for step in F.linear(sequence, t(w["weight_ih"]), t(w["bias_hh"])):
        r, o, z = step.chunk(3, -1)
        r, z = (r + h @ w_r.T).sigmoid(), (z + h @ w_z.T).sigmoid()
        yield (h := (1 - z) * (o + (r * h) @ w_o.T).tanh() + z * h)


y = torch.stack(list(gru_that_resets_first(sequence, h[0], w)))
case("gru", (y, y[-1]), **rest)


def lstm_with_peepholes(sequence, h, c, w_ih, w_hh, peephole):
    p_i, p_f, p_o = peephole.chunk(3)
    for step in sequence:
        i, f, o, z = (step @ w_ih.T + h @ w_hh.T).chunk(4, -1)
        i, f = ((0.2 * gate + 0.5).clamp(0, 1) for gate in (i + p_i * c, f + p_f * c))
        c = (f * c + i * z).clamp(-0.8, 0.8)
        h = (0.2 * (o + p_o * c) + 0.5).clamp(0, 1) * c.tanh()
    return h[None], h, c


w = {"weight_ih": real(16, 3), "weight_hh": real(16, 4), "peephole": real(12)}
want = lstm_with_peepholes(sequence, h[0], h[0], *map(t, w.values()))
case(
    "lstm",
    want,
    x=rest["x"],
    initial_h=rest["initial_h"],
    initial_c=h[0].numpy(),
    clip=0.8,
    recurrent_activation="hard_sigmoid",
    cell_activation="linear",
    activation="scaled_tanh",
    **w,
)

# ---- Images ----


def sampled(image, rows, columns):
    """Bilinear samples of [..., height, width] at these positions, which are moved inside."""
    for axis, at in ((-2, rows), (-1, columns)):
        known = np.arange(image.shape[axis])
        image = np.apply_along_axis(lambda line, a=at, k=known: np.interp(a, k, line), axis, image)
    return image


SAMPLINGS = {
    "STRICT_ALIGN_CORNERS": lambda old, new: np.linspace(0, old - 1, new),
    "ALIGN_CORNERS": lambda old, new: np.linspace(0, old - 1, new) + (new == 1) * (old - 1) / 2,
    "DEFAULT": lambda old, new: np.arange(new) * old / new,
    "OFFSET_CORNERS": lambda old, new: (np.arange(new) + 0.5) * max(1, old - 1) / new,
    "UNALIGN_CORNERS": lambda old, new: (np.arange(new) + 0.5) * old / new - 0.5,
}
for mode, grid in SAMPLINGS.items():
    want = sampled(X.value, grid(5, 1), grid(6, 8))
    case(
        "resize_bilinear", want, x=X, target_size_height=1, target_size_width=8, sampling_mode=mode
    )
    want = sampled(X.value, grid(5, 5), grid(6, 9))
    case(
        "resize", want, x=X, shape=Fed(ints(7, 0, 9)), resized_dims=np.uint32(2), sampling_mode=mode
    )
    rest = {"x": X, "target_height": 2, "target_width": 3, "sampling_mode": mode}
    want = sampled(X.value, 1 + grid(3, 2), 1 + grid(4, 3))
    box = np.array([1, 1, 3, 4], np.float32)
    case("crop_resize", want[None], roi=Fed(box.reshape(1, 1, 4, 1, 1)), **rest)
    case("crop_resize", want[1:], boxes=Fed(box[None]), box_indices=Fed(ints(1)), **rest)
want = sampled(X.value[:1], [1, 3, 0], [1, 3])
want[..., 2, :] = 9
rest = {"target_height": 3, "target_width": 2, "sampling_mode": "ALIGN_CORNERS", "pad_value": 9.0}
rest |= {"normalized_coordinates": True, "box_coordinate_mode": "CENTER_SIZE_WIDTH_FIRST"}
case(
    "crop_resize",
    want,
    x=X,
    boxes=Fed(np.array([[0.2, 0.375, 0.2, 0.5]], np.float32)),
    spatial_scale=2.0,
    **rest,
)
case(
    "resize",
    X.value[..., [0, 1, 1, 2, 3, 3, 4, 5, 5]],
    x=X,
    shape=[9],
    resized_dims=np.uint32(1),
    interpolation_mode="NEAREST_NEIGHBOR",
)
case(
    "resize_nearest_neighbor",
    F.interpolate(x, (3, 8), mode="nearest-exact"),
    x=X,
    target_size_height=3,
    target_size_width=8,
)
SCALES = {"x": X, "scale_factor_height": 2.0, "scale_factor_width": 1.5}
case("upsample_nearest_neighbor", F.interpolate(x, (10, 9)), **SCALES)
want = F.interpolate(x, scale_factor=(0.7, 1.4))
case("upsample_nearest_neighbor", want, x=X, scale_factor_height=0.7, scale_factor_width=1.4)
want = F.interpolate(x, (5, 4))
case("upsample_nearest_neighbor", want, x=X, scale_factor_height=1.0, scale_factor_width=4.0001 / 6)
for corners in (False, True):
    want = F.interpolate(x, (10, 9), mode="bilinear", align_corners=corners)
    case("upsample_bilinear", want, align_corners=corners, **SCALES)
want = sampled(X.value, SAMPLINGS["DEFAULT"](5, 10), SAMPLINGS["DEFAULT"](6, 9))
case("upsample_bilinear", want, align_corners=False, half_pixel_centers=False, **SCALES)

GRID = real(2, 3, 4, 2, low=-2.2, high=2.2)
PADDINGS = [("constant", "zeros", False), ("border", "border", True)]
PADDINGS += [("reflection", "reflection", True), ("symmetric", "reflection", False)]
for mode, (ours, theirs, corners) in itertools.product(("bilinear", "nearest"), PADDINGS):
    want = F.grid_sample(x - 2, t(GRID), mode, theirs, corners) + 2
    rest = {"x": X, "sampling_mode": mode, "padding_mode": ours, "padding_value": 2.0}
    name, grid = "normalized_minus_one_to_one", GRID
    if ours == "border":
        name, grid = "unnormalized", (GRID + 1) / 2 * np.float32([5, 4])
    elif ours == "symmetric":
        name, grid = "normalized_zero_to_one", (GRID + 1) / 2
    case(
        "resample",
        want,
        coordinates=Fed(grid),
        coordinates_mode=name,
        align_corners=corners,
        **rest,
    )
THETA = real(1, 6, low=-1, high=1)
grid = F.affine_grid(t(THETA).reshape(1, 2, 3).expand(2, 2, 3), [2, 4, 3, 7], align_corners=True)
case(
    "affine",
    F.grid_sample(x, grid, align_corners=True),
    x=X,
    transform_matrix=Fed(THETA),
    output_height=3,
    output_width=7,
    sampling_mode="bilinear",
    padding_mode="constant",
    padding_value=0.0,
    coordinates_mode="normalized_minus_one_to_one",
    align_corners=True,
)


def suppressed(boxes, scores, most, floor, per_class):
    """Boxes, scores, indices and their count, for one image and an overlap of 0.2."""
    low, high = boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2
    common = (np.minimum(high, high[:, None]) - np.maximum(low, low[:, None])).clip(0).prod(-1)
    area = boxes[:, 2:].prod(-1)
    clashes = common / (area + area[:, None] - common) > 0.2
    clashes &= (scores.argmax(1) == scores.argmax(1)[:, None]) | (not per_class)
    kept = []
    for i in np.argsort(-scores.max(1)):
        if len(kept) < most and scores[i].max() >= floor and not clashes[i, kept].any():
            kept.append(i)
    at = np.array(kept + [-1] * (most - len(kept)))
    return boxes[at] * (at >= 0)[:, None], scores[at] * (at >= 0)[:, None], at, len(kept)


BOXES, SCORES = real(2, 12, 4, low=1), real(2, 12, 3)
for per_class, most in itertools.product((False, True), (2, 14)):
    rest = {"iou_threshold": 0.2, "max_boxes": most, "per_class_suppression": per_class}
    for floor in (1.0, -np.inf):
        images = [suppressed(b, s, most, floor, per_class) for b, s in zip(BOXES, SCORES)]
        want = tuple(map(np.stack, zip(*images)))
        if floor > 0:
            case(
                "non_maximum_suppression",
                want,
                boxes=Fed(BOXES),
                scores=Fed(SCORES),
                score_threshold=floor,
                **rest,
            )
        else:
            want = (want[0].swapaxes(1, 2), want[1].swapaxes(1, 2), want[2])
            case(
                "non_maximum_suppression",
                want,
                boxes=Fed(BOXES.swapaxes(1, 2)),
                scores=Fed(SCORES.swapaxes(1, 2)),
                **rest,
            )

# ---- Weights ----

Q, MASK = whole(4, 6, low=-128, high=128, dtype=np.int8), narrow("uint1", 4, 6)
SET = int(MASK.sum())
case("const", val=real(3, 5))
case("constexpr_cast", source_val=real(3, 5).astype(np.float16), output_dtype="fp32")
case("constexpr_affine_dequantize", quantized_data=Q, zero_point=Q[0], scale=B, axis=1)
case("dequantize", Q * C[:, None], input=Q, scale=C, axis=0)
case("quantize", input=X, scale=abs(C) / 50, zero_point=Q[:, 0], axis=1, output_dtype="int8")
case("quantize", input=X, scale=0.01, output_dtype="uint8")
for name in ("int4", "uint4", "int8", "uint8"):
    case(
        "constexpr_blockwise_shift_scale",
        data=narrow(name, 4, 6),
        scale=real(4, 2),
        offset=narrow(name, 4, 2),
    )
case("constexpr_blockwise_shift_scale", data=Q, scale=real(2, 3), offset=real(2, 3))
for bits in (1, 2, 4, 6, 8):
    stream = whole(-(-21 * bits // 8), high=256, dtype=np.uint8)
    case("constexpr_lut_to_dense", indices=stream, lut=real(2**bits), shape=np.uint32([3, 7]))
for bits in (1, 2, 3, 4, 6, 8):
    case("constexpr_lut_to_dense", indices=narrow(f"uint{bits}", 4, 6), lut=real(2, 3, 2**bits, 1))
case("constexpr_lut_to_dense", indices=narrow("uint2", 4, 6), lut=real(1, 2, 4, 3), vector_axis=0)
case("constexpr_sparse_to_dense", nonzero_data=real(SET), mask=MASK)
case(
    "constexpr_sparse_to_dense",
    nonzero_data=real(SET),
    mask=np.packbits(MASK, bitorder="little"),
    shape=np.uint32([4, 6]),
)
case(
    "constexpr_lut_to_sparse",
    indices_mask=MASK,
    indices_nonzero_data=narrow("uint3", SET),
    lut=real(2, 1, 8, 2),
    vector_axis=1,
)
case(
    "constexpr_sparse_blockwise_shift_scale",
    data_mask=MASK,
    nonzero_data=narrow("int4", SET),
    scale=real(4, 2),
    offset=narrow("int4", 4, 2),
)
