"""Calls of each of the Vulkan delegate's own operators, with what NumPy makes of them.

Weights start in PyTorch's layout, and are packed and padded here as the exporter does it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from windows import convolve, convolve_transposed
from writers.pte import Array
from writers.running import floats, integers
from writers.vulkan import Constant

SAMPLES: dict[str, list[tuple[list[Any], list[Array]]]] = {}

# Scales are powers of two, so that float32 is exact and rounds each result as the oracle does.
IN, OUT = (1 / 16, 3), (1 / 2, -5)


def _sample(names: str, arguments: list[Any], *results: Array) -> None:
    for name in names.split():
        full = name if "." in name else f"et_vk.{name}"
        wanted = [x.astype(np.float32) if x.dtype == np.float64 else x for x in results]
        SAMPLES.setdefault(full, []).append((arguments, wanted))


def _quantize(x: Array, scale: Any, zero: Any) -> Array:
    levels: Array = np.clip(np.round(x / scale) + zero, -128, 127)
    return levels.astype(np.int8)


def _real(levels: Array, scale: Any, zero: Any) -> Array:
    real: Array = (levels.astype(np.float32) - zero) * scale
    return real


def _scales(*shape: int) -> Array:
    return (2.0 ** integers(-8, -6, *shape)).astype(np.float32)


def _padded(x: Array, multiple: int = 4) -> Constant:
    return Constant(np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, -x.shape[-1] % multiple)]))


def _packed(levels: Array, *, low_first: bool, multiple: int = 2) -> Constant:
    stored = (_padded(levels, multiple).array + 8).astype(np.uint8)
    even, odd = stored[:, ::2], stored[:, 1::2]
    return Constant(odd << 4 | even if low_first else even << 4 | odd)


def _simple() -> None:
    x = floats(2, 3)
    _sample("prepack", [Constant(x)], x)
    _sample("aten.ones_like", [x, None, None, None, None, None], np.ones((2, 3), np.int32))
    _sample("aten.zeros_like", [x, None, None, None, None, None], np.zeros_like(x))
    cells = np.array([(column, row) for row in range(2) for column in range(3)])
    _sample("grid_priors", [floats(1, 4, 2, 3), 8, 0.5], (cells + 0.5) * 8)


def _fused() -> None:
    x, w, b = floats(2, 4, 6, 5), floats(6, 2, 3, 2), floats(6)
    convolution = [x, Constant(w), Constant(b), [2, 1], [1, 0], [1, 2], False, [0, 0], 2]
    y = convolve(x, w, (2, 1), (1, 0), (1, 2), 2) + b[:, None, None]
    _sample("conv_with_clamp", [*convolution, 0, float(np.finfo("f8").max)], np.maximum(y, 0))
    _sample("conv_with_clamp", [*convolution, -1.0, 0.5], np.clip(y, -1, 0.5))
    other = np.abs(floats(*y.shape[1:], seed=1)) + 1
    functions: dict[str, Callable[[Array, Array], Array]]
    functions = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
    for name, f in functions.items():
        _sample(f"conv_with_binary_{name}", [*convolution, other], f(y, other))
        _sample(f"binary_{name}_with_clamp", [y, other, -1, 2.5], np.clip(f(y, other), -1, 2.5))
        _sample(f"clamp_with_binary_{name}", [y, None, 0.5, other], f(np.minimum(y, 0.5), other))


def _turned(x: Array, cosine: Array, sine: Array) -> Array:
    points = (x[..., ::2] + 1j * x[..., 1::2]) * (cosine + 1j * sine)
    return np.stack([points.real, points.imag], -1).reshape(x.shape)


def _turned_halves(x: Array, cosine: Array, sine: Array) -> Array:
    a, b, rest = np.split(x, [cosine.shape[-1] // 2, cosine.shape[-1]], -1)
    turned = np.concatenate([a, b], -1) * cosine + np.concatenate([-b, a], -1) * sine
    return np.concatenate([turned, rest], -1)


def _transformers() -> None:
    q, k, weight = floats(2, 3, 4, 8), floats(2, 3, 2, 8), floats(8)
    normed = q / np.sqrt((q * q).mean(-1, keepdims=True) + 0.01) * weight
    _sample("rms_norm", [q, Constant(weight), 0.01], normed)

    cosine, sine = floats(3, 4), floats(3, 4, seed=1)
    turned = [_turned(x, cosine[:, None], sine[:, None]) for x in (q, k)]
    _sample("apply_rotary_emb", [q, k, cosine, sine], *turned)
    by_head = floats(3, 4, 4), floats(3, 4, 4, seed=1)
    _sample("apply_rotary_emb", [q, -q, *by_head], _turned(q, *by_head), _turned(-q, *by_head))
    x, angles = floats(2, 3, 8), np.stack([cosine, sine], -1)[None]
    _sample("apply_rotary_emb_interleaved", [x, angles], _turned(x, cosine, sine))
    for width in (8, 4):
        cosine, sine = floats(9, width), floats(9, width, seed=1)
        turned = [_turned_halves(x, cosine[5:8, None], sine[5:8, None]) for x in (q, k)]
        _sample("apply_rotary_emb_hf", [q, k, Constant(cosine), Constant(sine), 5], *turned)

    keys, values, mask = floats(2, 3, 5, 8), floats(2, 3, 5, 6), floats(4, 5)
    for added, scale in [(None, None), (mask, 0.5)]:
        scores = q @ keys.swapaxes(2, 3) * (scale or 8**-0.5) + (0 if added is None else added)
        weights = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
        _sample("sdpa", [q, keys, values, added, scale], weights @ values)


def _int8_activations() -> None:
    a, b = integers(-128, 127, 2, 8, 3, 2), integers(-128, 127, 8, 3, 2)
    total = _quantize(_real(a, *IN) + 2 * _real(b, 1 / 4, -7), *OUT)
    _sample("q8ta_add add_q8ta_q8ta_q8to", [a, b, *IN, 1 / 4, -7, *OUT, 2.0], total)
    _sample("q8ta_relu", [a, *IN, *OUT], _quantize(np.maximum(_real(a, *IN), 0), *OUT))
    shuffled = a.reshape(2, 2, 2, 2, 3, 2).transpose(0, 1, 4, 2, 5, 3).reshape(2, 2, 6, 4)
    arguments = [a, *IN, 1 / OUT[0], OUT[1], 2]
    _sample("q8ta_pixel_shuffle", arguments, _quantize(_real(shuffled, *IN), *OUT))


def _int8_linear() -> None:
    x, w, scales = integers(-128, 127, 2, 3, 8), integers(-127, 127, 5, 8), _scales(5)
    bias = integers(-9, 9, 5, dtype=np.float32)
    weights = [Constant(w), _padded(w.sum(1, dtype=np.int32)), _padded(scales)]
    y = _real(x, *IN) @ (w.T * scales)
    _sample("linear_q8ta_q8csw", [x, *IN, *weights, _padded(bias)], y + bias)
    _sample("linear_q8ta_q8csw", [_real(x, *IN) + np.float32(0.01), *IN, *weights], y)
    names = "q8ta_linear q8ta_linear_gemv"
    _sample(names, [x, *IN, *weights, *OUT, None, "none"], _quantize(y, *OUT))
    rectified = _quantize(np.maximum(y + bias, 0), *OUT)
    _sample(names, [x, *IN, *weights, *OUT, _padded(bias), "relu"], rectified)


def _int8_convolution(name: str, old_name: str, shape: tuple[int, ...], *geometry: Any) -> None:
    """`geometry` is the stride, the padding, the dilation and the groups."""
    w, scales = integers(-127, 127, *shape), _scales(shape[0])
    x = integers(-128, 127, 2, shape[1] * geometry[-1], 7, 6)
    bias = integers(-9, 9, shape[0], dtype=np.float32)
    y = convolve(_real(x, *IN), w * scales[:, None, None, None], *geometry) + bias[:, None, None]
    is_depthwise = name.endswith("dw")
    stored = (
        w[:, 0].transpose(1, 2, 0) if is_depthwise else np.moveaxis(w, 1, -1).reshape(len(w), -1)
    )
    weights = [_padded(stored), _padded(w.sum((1, 2, 3), dtype=np.int32)), _padded(scales)]
    rest = [_padded(bias), shape[2:], *geometry]
    _sample(name, [x, *IN, *weights, *OUT, *rest, "relu"], _quantize(np.maximum(y, 0), *OUT))
    _sample(old_name, [x, *IN, *weights, *OUT, *rest], _quantize(y, *OUT))
    if not is_depthwise:
        _sample("conv2d_q8ta_q8csw", [_real(x, *IN), *IN, *weights, *rest], y)


def _int8_transposed(groups: int) -> None:
    x, w, scales = integers(-128, 127, 1, 6, 4, 3), integers(-127, 127, 6, 3, 3, 2), _scales(3)
    y = convolve_transposed(
        _real(x, *IN), w * scales[:, None, None], (2, 3), (1, 0), (1, 2), groups
    )
    stored = np.moveaxis(w.reshape(groups, -1, 3, 3, 2), 1, -1).reshape(3 * groups, -1)
    weights = [_padded(stored), _padded(stored.sum(1, dtype=np.int32)), _padded(scales)]
    rest = [None, [3, 2], [2, 3], [1, 0], [1, 2], [1, 1], groups, "none"]
    _sample("q8ta_conv2d_transposed", [x, *IN, *weights, *OUT, *rest], _quantize(y, *OUT))


def _int4_groups(width: int, size: int) -> None:
    x, levels, bias = floats(2, 3, width), integers(-8, 7, 5, width), floats(5)
    scales = _scales(5, width // size)
    w = levels * scales.repeat(size, 1)
    packed, by_group = _packed(levels, low_first=True, multiple=8), _padded(scales.T)
    _sample("linear_q4gsw", [x, packed, by_group, size, _padded(bias)], x @ w.T + bias)
    _sample("linear_q4gsw", [x, packed, by_group, size], x @ w.T)

    scale, zero = _scales(2, 3, 1) * 4, integers(-9, 9, 2, 3, 1)
    seen = _real(_quantize(x, scale, zero), scale, zero)
    sums = _padded(levels.reshape(5, -1, size).sum(2, dtype=np.int32).T, 8)
    arguments = [x, scale[..., 0], zero[..., 0], packed, sums, by_group, size, _padded(bias)]
    _sample("linear_dq8ca_q4gsw", arguments, seen @ w.T + bias)

    offsets = floats(*scales.shape)
    table = Constant(np.stack([scales.T, offsets.T], -1))
    arguments = [x, _packed(levels, low_first=False), size, table, 8]
    _sample("linear_weight_int4", arguments, x @ (w + offsets.repeat(size, 1)).T)

    rows = np.array([[4, 0, 4], [2, 1, 3]])
    for low_first in (False, True):
        arguments = [_packed(levels, low_first=low_first), Constant(scales), size, rows, low_first]
        _sample("embedding_q4gsw", arguments, w[rows])


def _int4_channels(width: int) -> None:
    x, levels, scales = floats(3, width), integers(-8, 7, 5, width), _scales(5)
    arguments = [x, _packed(levels, low_first=False), Constant(scales)]
    _sample("linear_qcs4w", arguments, x @ (levels.T * scales))


_simple()
_fused()
_transformers()
_int8_activations()
_int8_linear()
_OLD = "conv2d_q8ta_q8csw_q8to"
_int8_convolution("q8ta_conv2d", _OLD, (5, 3, 3, 2), (2, 1), (1, 0), (1, 2), 1)
_int8_convolution("q8ta_conv2d", _OLD, (8, 3, 3, 3), (1, 1), (1, 1), (1, 1), 2)
_int8_convolution("q8ta_conv2d_pw", _OLD, (6, 7, 1, 1), (1, 1), (0, 0), (1, 1), 1)
_int8_convolution("q8ta_conv2d_dw", f"{_OLD}_dw", (8, 1, 3, 2), (1, 2), (1, 1), (2, 1), 8)
_int8_transposed(1)
_int8_transposed(2)
_int4_groups(64, 32)
_int4_groups(12, 4)
_int4_channels(16)
_int4_channels(7)
