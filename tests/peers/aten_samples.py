"""Seeded calls of every operator in the ATen table that PyTorch can answer."""

import itertools
import math

import torch

NAN, INF = math.nan, math.inf
u8, i8, i16, i32, i64 = torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64
f16, f32, f64, c64, b8 = torch.float16, torch.float32, torch.float64, torch.complex64, torch.bool

SAMPLES = {}
_generator = torch.Generator().manual_seed(0)


def real(*shape, dtype=f32):
    return (2 * torch.randn(shape, generator=_generator, dtype=c64 if dtype == c64 else f64)).to(
        dtype
    )


def positive(*shape):
    return real(*shape).abs() + 0.1


def whole(*shape, low=-9, high=10, dtype=i64):
    return torch.randint(low, high, shape, generator=_generator).to(dtype)


def index(extent, *shape, dtype=i64):
    return whole(*shape, low=0, high=extent, dtype=dtype)


def mask(*shape):
    return index(2, *shape, dtype=b8)


def special():
    return torch.tensor([NAN, INF, -INF, 0.0, -0.0, 0.5, -1.5, 2.5, 1.0, 8192.0])


def sample(names, *args, **kwargs):
    """Adds a call of each of the overloads in `names`, which are ATen's unless they say."""
    for name in names.split():
        full = name if "::" in name else f"aten::{name}"
        SAMPLES.setdefault(full.partition(".")[0], []).append((full, args, kwargs))


def _unary():
    of_floats = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor isinf
        isnan log log10 log1p log2 logical_not logit neg reciprocal relu round rsqrt sigmoid sign
        sin sinh sqrt tan tanh trunc _conj_physical"""
    for x in special(), real(3, 4, dtype=f16), real(dtype=f64), whole(2, 5, dtype=i16), real(0, 3):
        sample(of_floats, x)
    sample("abs neg _conj_physical", real(2, 3, dtype=c64))
    sample("bitwise_not", whole(7, dtype=i8))
    sample("bitwise_not sign", mask(7))
    sample("round.decimals", 100 * real(9), decimals=1)
    sample("round.decimals", 100 * real(9), decimals=-2)
    sample("logit", real(9), 0.1)
    sample("logit", real(9), 0.6)
    sample("elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu silu", real(4, 9))
    sample("elu", real(9), 1.5, 0.5, 2)
    sample("gelu", real(9), approximate="tanh")
    sample("hardtanh", whole(9), -2, 3)
    sample("leaky_relu hardshrink", real(9), 2.0)
    sample("glu", real(3, 6, 2), 1)


def _binary():
    arithmetic = """add.Tensor mul.Tensor div.Tensor atan2 maximum minimum logical_and logical_or
        logical_xor eq.Tensor ne.Tensor lt.Tensor le.Tensor gt.Tensor ge.Tensor"""
    dividing = "sub.Tensor fmod.Tensor remainder.Tensor floor_divide"
    divisor = torch.tensor([3, -4, 7])
    pairs = [
        (real(2, 1), real(3)),
        (whole(2, 3), divisor),
        (index(200, 2, 3, dtype=u8), divisor.to(i8)),
        (whole(2, 3, dtype=i32), real(dtype=f64)),
        (real(3, dtype=f16), torch.tensor(1.5)),
        (whole(4, 1) + 2**60, divisor),
    ]
    for a, b in pairs:
        sample(f"{arithmetic} {dividing}", a, b)
        for mode in "trunc", "floor":
            sample("div.Tensor_mode", a, b, rounding_mode=mode)
    sample(arithmetic, mask(4, 1), mask(5))
    sample(arithmetic, special()[:, None], special())
    for x, number in (real(6), 2), (whole(6, dtype=i8), 2.5), (whole(6, dtype=i32), -3):
        sample("add.Scalar sub.Scalar rsub.Scalar", x, number, 3)
        sample("mul.Scalar div.Scalar fmod.Scalar remainder.Scalar eq.Scalar ge.Scalar", x, number)
    sample("add.Tensor sub.Tensor", real(4, dtype=c64), real(3, 1), alpha=0.5)
    sample("mul.Tensor div.Tensor", real(4, dtype=c64), real(3, 1, dtype=c64))
    for name in "and", "or", "xor", "left_shift", "right_shift":
        sample(f"bitwise_{name}.Tensor", whole(3, 4, dtype=i16), index(9, 4, dtype=u8))
    sample("bitwise_and.Scalar bitwise_left_shift.Tensor_Scalar", whole(5), 6)
    sample("bitwise_and.Tensor bitwise_or.Tensor", mask(3, 4), mask(4))
    for exponent in 0, 1, 2, 3, 0.5, -0.5, -1, -2, 1.7:
        sample("pow.Tensor_Scalar", special(), exponent)
    sample("pow.Tensor_Tensor", whole(5), index(9, 3, 1))
    sample("pow.Scalar", 2.0, whole(5))
    sample("clamp", special(), -1, None)
    sample("clamp", whole(8), None, 2.5)
    sample("clamp.Tensor", real(3, 4), real(4), real(3, 1, dtype=f64))
    sample("where.self", mask(3, 1), whole(4, dtype=i8), real(dtype=f64))
    sample("masked_fill.Scalar", real(3, 4), mask(4), -INF)


def _views():
    for x in real(2, 3, 4), real(2, 3, 4, dtype=c64), mask(2, 3, 4):
        sample("alias_copy clone detach_copy lift_fresh_copy", x)
        sample("dim_order_ops::_clone_dim_order et_copy::_h2d_copy et_copy::_d2h_copy", x)
        sample("permute_copy", x, [2, 0, -2])
        sample("transpose_copy.int", x, 0, -1)
        sample("view_copy", x, [4, -1])
        sample("unsqueeze_copy", x, -1)
        sample("select_copy.int", x, 1, -1)
        sample("slice_copy.Tensor", x, -1, -3, 2**63 - 1, 2)
        sample("narrow_copy", x, 1, -2, 2)
        sample("flip", x, [0, -1])
        sample("as_strided_copy", x, [3, 2], [5, 1], 2)
        sample("diagonal_copy", x, -1, 2, 0)
        sample("unfold_copy", x, -1, 2, 2)
        sample("expand_copy", x[:, :1].clone(), [2, -1, 5, 4])
        sample("slice_scatter", x, x[:, :2].flip(0), 1, 0, 9, 2)
        sample("select_scatter", x, x[0].flip(0), 0, -1)
        sample("copy copy_", x, whole(4))
        sample("fill.Scalar", x, 3)
    sample("slice_copy.Tensor", real(4), 0, 3, 1)
    sample("diagonal_copy", real(3, 4), 9)
    sample("unfold_copy", real(), 0, 1, 1)
    sample("view_copy.dtype", real(5), i32)
    sample("view_copy.dtype", real(5, dtype=f16), i16)
    sample("t_copy", real(2, 3))
    sample("t_copy squeeze_copy", real())
    sample("squeeze_copy.dims", real(1, 3, 1, 1), [0, 1, -1])
    sample("squeeze_copy.dim", real(2, 1), 0)
    sample("fill.Tensor", whole(3), real())
    sample("resize", real(3, 4), [2, 5])
    sample("pixel_shuffle", real(2, 8, 2, 3), 2)
    sample("pixel_unshuffle", real(2, 6, 3), 3)
    for dtype in b8, u8, i64, f16, f64, c64:
        sample("_to_copy dim_order_ops::_to_dim_order_copy", 50 * positive(6), dtype=dtype)
    sample("view_as_real_copy", real(3, dtype=c64))
    sample("view_as_complex_copy", real(3, 2))
    sample("complex", real(3), real(2, 1))


def _joins():
    sample("cat", [whole(2, 3), real(0), real(2, 1)], -1)
    sample("stack", [real(2, 3, dtype=c64), real(2, 3)], -1)
    sample("split_copy.Tensor", real(2, 7), 3, 1)
    sample("split_with_sizes_copy", real(5, 2), [2, 0, 3])
    sample("unbind_copy.int", real(2, 3), -1)
    sample("repeat", real(2, 3), [2, 1, 3])
    sample("roll", real(3, 4), [5, -1], [1, 0])
    sample("roll", real(3, 4), [2])
    sample("tril triu", whole(2, 3, 4), -1)
    sample("constant_pad_nd", whole(2, 3, 4), [1, -1, -1, 2], 7)
    for rank, mode in itertools.product((1, 2, 3), ("reflection", "replication")):
        sample(f"{mode}_pad{rank}d", real(2, *[4] * rank), [3, -2, 1, 2, 0, 1][: 2 * rank])


def _indexing():
    x = real(4, 5, 3)
    sample("embedding", real(6, 3, dtype=f16), index(6, 2, 4, dtype=i32))
    sample("index_select", x, 1, index(5, 7))
    sample("gather", x, 1, index(5, 3, 7, 2))
    sample("gather index_select", real(), 0, index(1))
    for indices in (
        [None, whole(2, 2, low=-5, high=5)],
        [index(4, 2, 1), None, index(3, 3)],
        [None, index(5, 2), index(3)],
        [mask(4, 5)],
        [None, mask(5)],
    ):
        sample("index.Tensor", x, indices)
        sample("index_put index_put_", x, indices, real(1))
        sample("index_put", x, indices, torch.ops.aten.index(x.flip(0), indices), True)
    unique = torch.stack([torch.randperm(5, generator=_generator)[:3] for _ in range(3)])
    sample("scatter.src", x[..., 0].clone(), 1, unique, real(4, 4))
    sample("scatter.value", whole(4, 5), 1, unique, 2)
    sample("scatter.reduce", real(4, 5), 0, index(4, 6, 5), real(6, 5), reduce="multiply")
    sample("scatter_add", mask(4, 5), 0, index(4, 2, 5), mask(2, 5))
    kinds = "sum", "prod", "mean", "amax", "amin"
    for kind, with_self, make in itertools.product(kinds, (True, False), (real, whole)):
        arguments = make(3, 5), 1, index(5, 3, 4), make(3, 4), kind
        sample("scatter_reduce.two", *arguments, include_self=with_self)
    sample("nonzero", index(2, 3, 4))
    sample("nonzero", real())
    sample("masked_select", real(3, 1), mask(3, 4))
    sample("masked_scatter", real(3, 4), mask(4), real(5, 3))
    sample("repeat_interleave.Tensor", torch.tensor([2, 0, 3, 0]))
    sample("repeat_interleave.Tensor", torch.tensor([0, 1, 3], dtype=i32), output_size=4)
    bags = "_embedding_bag _embedding_bag_forward_only"
    for mode in 0, 1, 2:
        for dtype in f32, f64:
            table, short = real(5, 3, dtype=dtype), torch.tensor([0, 2, 4])
            sample(bags, table, index(5, 7), short, False, mode, False, None, True)
        offsets = torch.tensor([0, 3, 3, 7, 9])
        sample(bags, real(5, 3), index(5, 9), offsets, False, mode, False, None, mode == 1, 2)
    sample(bags, real(5, 3), index(5, 4), torch.tensor([0, 2]), False, 0, False, real(4))


def _reductions():
    for x in real(2, 3, 4), whole(2, 3, 4, dtype=i8), mask(2, 3, 4):
        sample("sum.dim_IntList amax amin any.dims all.dims", x, [0, -1], True)
        sample("sum.dim_IntList amax any.dims", x, [])
        sample("prod max min any all", x)
        sample("prod.dim_int max.dim min.dim any.dim cumsum cumprod", x, 1)
    sample("sum.dim_IntList mean.dim", real(0, 3), [0])
    sample("sum.dim_IntList mean.dim", real(2, 3, dtype=c64), [1])
    sample("mean sum prod", whole(3, 4), dtype=f64)
    sample("max.dim argmin cumsum median.dim sort", real(), 0)
    sample("argmax argmin", whole(3, 4), None, True)
    sample("argmax argmin max.dim median.dim sort", special(), 0)
    sample("var.correction var_mean.correction", real(3, 4, 2), [0, 2], correction=1.5)
    sample("var.correction", real(2), correction=3, keepdim=True)
    sample("var.dim", real(3, 4), [1], False, True)
    sample("sort.stable", index(3, 4, 9), stable=True, dim=0, descending=True)
    sample("topk", real(6, 3), 2, 0, False)
    sample("median", real(3, 4))
    sample("median.dim", real(4, 5), 0, True)


def _norms():
    sample("_softmax _log_softmax", real(3, 4, 2), 1, False)
    sample("_softmax", real(), 0, False)
    sample("native_layer_norm", real(2, 3, 4), [3, 4], real(3, 4), real(3, 4), 1e-5)
    sample("native_layer_norm", real(2, 5, dtype=f64), [5], None, None, 0.1)
    sample("native_group_norm", real(2, 6, 2, 2), real(6), real(6), 2, 6, 4, 3, 1e-5)
    batch = real(2, 3, 4), real(3), real(3), real(3), positive(3)
    sample("_native_batch_norm_legit_no_training", *batch, 0.1, 1e-5)
    sample("_native_batch_norm_legit", *batch, True, 0.1, 1e-5)
    sample("_native_batch_norm_legit", *batch, False, 0.1, 1e-5)
    sample("_native_batch_norm_legit.no_stats", real(4, 3), None, real(3), True, 0.1, 1e-5)


def _products():
    for dtype in f32, c64, i64:
        sample("mm", real(3, 4, dtype=dtype), real(4, 2, dtype=dtype))
        sample("bmm", real(2, 3, 4, dtype=dtype), real(2, 4, 2, dtype=dtype))
    sample("addmm", real(2), real(3, 4), real(4, 2))
    sample("addmm", real(3, 1), real(3, 4), real(4, 2), beta=0.5, alpha=2)
    sample("addmm", torch.tensor(NAN), real(3, 0), real(0, 2), beta=0)
    sample("linear", real(2, 3, 4), real(5, 4), real(5))
    for p in 0, 0.5, 1, 2, 3, INF:
        sample("_cdist_forward", real(2, 1, 3, 4), real(3, 2, 4), p, None)
        sample("_pdist_forward", real(5, 3), p)
    sample("_cdist_forward", real(30, 4), real(2, 4), 2, None)


def _convolutions():
    for rank, transposed in itertools.product((1, 2, 3), (False, True)):
        x, w = real(2, 4, *[7, 6, 5][:rank]), real(4, 2, *[3, 2, 2][:rank])
        geometry = [2, 1, 2][:rank], [1], [1, 2, 1][:rank], transposed, [int(transposed)], 2
        sample("convolution", x, w, real(4), *geometry)
        gradient = real(*torch.ops.aten.convolution(x, w, None, *geometry).shape)
        sample("convolution_backward", gradient, x, w, [4], *geometry, [True, True, True])
    sample("col2im", real(2, 12, 6), [5, 4], [2, 3], [2, 1], [1, 0], [2, 1])


def _pools():
    for rank in 1, 2, 3:
        x = real(2, *[7, 6, 5][:rank])
        prefix = "_" * (rank > 1)
        sample(f"avg_pool{rank}d", x, [3] * rank, [2] * rank, [1] * rank, True, False)
        sample(f"avg_pool{rank}d", x[None], [2] * rank)
        sample(f"{prefix}adaptive_avg_pool{rank}d", x[None], [3, 8, 2][:rank])
        if rank > 1:
            sample(f"max_pool{rank}d_with_indices", x, [2], [2], [1], [2], True)
            sample(f"adaptive_max_pool{rank}d", x[None], [3, 4, 2][:rank])
    x = real(2, 3, 7, 6)
    sample("avg_pool2d", whole(1, 4, 4), [2, 2], [1, 1], [0, 0], False, True, 3)
    sample("max_pool2d", x, [3, 2])
    window = [3, 2], [2, 2], [1, 0]
    for rest in (True, False, None), (False, True, 5):
        gradient = real(*torch.ops.aten.avg_pool2d(x, *window, *rest).shape)
        sample("avg_pool2d_backward", gradient, x, *window, *rest)
    sample("_adaptive_avg_pool2d_backward", real(2, 3, 4, 5), x)
    y, places = torch.ops.aten.max_pool2d_with_indices(x, *window)
    sample("max_pool2d_with_indices_backward", y, x, *window, [1, 1], False, places)


def _resampling():
    x = real(2, 2, 9, 7)
    for size, factors in ([4, 11], None), (None, [2.0, 0.5]), (None, [1.7, 0.6]):
        sample("upsample_nearest2d.vec _upsample_nearest_exact2d.vec", x, size, factors)
        for corners in False, True:
            sample("upsample_bilinear2d.vec upsample_bicubic2d.vec", x, size, corners, factors)
    for size, corners in itertools.product(([4, 11], [9, 2]), (False, True)):
        sample("_upsample_bilinear2d_aa _upsample_bicubic2d_aa", x, size, corners)
    sample("upsample_bilinear2d.vec", index(256, 1, 3, 4, 4, dtype=u8), [8, 8], False, None)
    sample("upsample_bilinear2d _upsample_bilinear2d_aa", x, [4, 9], False, 0.45, 1.3)
    for mode, outside, corners in itertools.product(range(3), range(3), (False, True)):
        sample("grid_sampler_2d", x, real(2, 3, 4, 2), mode, outside, corners)
    sample("grid_sampler_3d", real(1, 2, 3, 4, 5), real(1, 2, 3, 2, 3) / 2, 0, 0, False)


def _creation():
    sample("arange", 5)
    sample("arange.start_step", 7, -3, -3, dtype=i32)
    sample("arange.start_step", 0.5, 3.1, 0.3)
    sample("arange.start_step", 2**60, 2**60 + 3)
    sample("ones zeros", [2, 0, 3])
    sample("ones zeros", [2, 3], dtype=i8)
    sample("zeros", [2], dtype=c64)
    sample("full", [2, 3], 2**62 + 1)
    sample("full_like", real(2, 3), 2.5, dtype=i32)
    sample("scalar_tensor", 0.1, dtype=f16)
    sample("native_dropout", real(2, 3), 0.5, False)


def _transforms():
    for axes, scaling in ([1], 0), ([2, 0], 1), ([0, 1, 2], 2):
        sample("_fft_r2c", real(4, 5, 6), axes, scaling, True)
        sample("_fft_c2c", real(4, 5, 6, dtype=c64), axes, scaling, scaling == 1)
        spectrum = torch.ops.aten._fft_r2c(real(4, 5, 6), axes, 0, True)
        sample("_fft_c2r", spectrum, axes, scaling, (4, 5, 6)[axes[-1]])


def _gradients():
    sample("embedding_dense_backward", real(2, 5, 3), index(4, 2, 5), 6, 1, True)
    x, weight, wanted = real(2, 6, 4), real(6), [True, True, True]
    _, *statistics = torch.ops.aten.native_group_norm(x, weight, weight, 2, 6, 4, 3, 1e-5)
    sample("native_group_norm_backward", real(2, 6, 4), x, *statistics, weight, 2, 6, 4, 3, wanted)
    weight = real(4)
    _, *statistics = torch.ops.aten.native_layer_norm(x, [4], weight, weight, 1e-5)
    sample("native_layer_norm_backward", real(2, 6, 4), x, [4], *statistics, weight, weight, wanted)


def _quantized():
    q = "quantized_decomposed::"
    groups = whole(3, 8, low=-8, high=8, dtype=i8), positive(3, 2), whole(3, 2, dtype=i8)
    sample(f"{q}dequantize_per_channel_group", *groups, -8, 7, i8, 4, f32)
    x, ints, bounds = real(3, 8), whole(3, 8, low=-128, high=128, dtype=i8), (-100, 127, i8)
    for name, y in ("quantize", x), ("dequantize", ints):
        sample(f"{q}{name}_per_tensor", y, 0.03125, 3, *bounds)
        sample(f"{q}{name}_per_tensor.tensor", y, positive(1).double() / 9, whole(1), *bounds)
        sample(f"{q}{name}_per_channel", y, positive(3) / 9, whole(3), 0, *bounds)
        to_float = [f32] * (name == "dequantize")
        sample(f"{q}{name}_per_token", y, positive(3, 1) / 9, whole(3, 1), *bounds, *to_float)
        sample(f"torchao::{name}_affine", y, [1, 4], positive(3, 2) / 9, whole(3, 2, dtype=i8), i8)
    sample(f"{q}choose_qparams.tensor", x, -128, 127, 1e-7, i8)
    sample(f"{q}choose_qparams_per_token_asymmetric", x, i8)
    for mapping in "ASYMMETRIC", "SYMMETRIC", "SYMMETRIC_NO_CLIPPING_ERR":
        for block in [1, 4], [1, 8], [3, 8]:
            sample("torchao::choose_qparams_affine", x, mapping, block, i8, -8, 7, None, f32, i32)
    rows = index(3, 2, 4)
    sample(f"{q}embedding_byte", ints, positive(3), whole(3).float(), -128, 127, rows)
    for bits, groups in itertools.product((2, 4), (1, 2)):
        table, half = index(256, 3, 8, dtype=u8), 2 ** (bits - 1)
        sample(f"{q}embedding_{bits}bit", table, positive(3, groups), None, -half, half - 1, rows)
    sample("_weight_int8pack_mm", real(2, 8), ints, positive(3))


def _language_models():
    query, keys, values = real(1, 3, 4, 8), real(1, 9, 2, 8), real(1, 9, 2, 8)
    new = real(1, 3, 2, 8)
    sample("llama::custom_sdpa", query, keys, values, 4, None, 0.0, True)
    sample("llama::custom_sdpa", query, keys, values, 4, None, 0.0, False)
    sample("llama::custom_sdpa", query, keys, values, 0, real(3, 9), 0.0, False, 0.2)
    sample("llama::sdpa_with_kv_cache", query, new, -new, keys, values, 2, 3, None, 0.0, True)
    sample("llama::update_cache", new, keys, 6)
    sample("llama::update_cache_with_indices", new, keys, 0, torch.tensor([[7, 0, 3]]))
    for length in 2, 32, 512:
        sample("llama::fast_hadamard_transform", real(3, length))
    sample("llama::fallback", query)
    ints = [whole(*shape, dtype=i8) for shape in (query.shape, (1, 600, 2, 8), (1, 600, 2, 8))]
    rows = [(*x.shape[:3], 1) for x in ints]
    qparams = [p for shape in rows for p in (whole(*shape, dtype=i8), positive(*shape) / 30)]
    for position in 4, 254, 597:
        arguments = position, None, 0.0, True, None
        sample("llama::custom_quantized_sdpa", *ints, *arguments, *qparams, False)
    swapped = [x.transpose(1, 2).contiguous() for x in ints + qparams]
    sample("llama::custom_quantized_sdpa", *swapped[:3], *arguments, *swapped[3:], True)


for _family in (
    _unary,
    _binary,
    _views,
    _joins,
    _indexing,
    _reductions,
    _norms,
    _products,
    _convolutions,
    _pools,
    _resampling,
    _creation,
    _transforms,
    _gradients,
    _quantized,
    _language_models,
):
    _family()
