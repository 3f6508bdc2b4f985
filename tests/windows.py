"""Convolution and pooling of [batch, channels, height, width], one tap at a time, as oracles."""

import itertools
from collections.abc import Sequence

import numpy as np

from writers.pte import Array

Pair = Sequence[int]


def convolve(
    x: Array, w: Array, stride: Pair, padding: Pair, dilation: Pair = (1, 1), groups: int = 1
) -> Array:
    x = np.pad(x, [(0, 0), (0, 0), *((pad, pad) for pad in padding)])
    spans = [(size - 1) * step + 1 for size, step in zip(w.shape[2:], dilation, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(x, spans, (2, 3))  # type: ignore[call-overload]
    taps = windows[:, :, :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    parts = zip(np.split(taps, groups, 1), np.split(w, groups), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *part) for part in parts], 1)


def convolve_transposed(
    x: Array, w: Array, stride: Pair, padding: Pair, output_padding: Pair, groups: int = 1
) -> Array:
    """w is [inputs, outputs / groups, height, width]."""
    rows, columns = ((x.shape[2 + i] - 1) * stride[i] + 1 for i in range(2))
    height, width = rows + w.shape[2] - 1, columns + w.shape[3] - 1
    extents = height + output_padding[0], width + output_padding[1]
    y = np.zeros((x.shape[0], w.shape[1] * groups, *extents), x.dtype)
    for i, j in np.ndindex(w.shape[2:]):
        parts = zip(np.split(x, groups, 1), np.split(w[:, :, i, j], groups), strict=True)
        term = np.concatenate([np.einsum("nchw,co->nohw", *part) for part in parts], 1)
        y[:, :, i : i + rows : stride[0], j : j + columns : stride[1]] += term
    return y[:, :, padding[0] : extents[0] - padding[0], padding[1] : extents[1] - padding[1]]


def pool_windows(
    extents: Pair, size: Pair, stride: Pair, pads: Sequence[Pair], dilation: Pair, ceil: bool
) -> list[list[list[tuple[int, int]]]]:
    """For each row and column of the result, the taps that lie within the input and its pads."""
    axes = []
    for i, (before, after) in enumerate(pads):
        span, end = (size[i] - 1) * dilation[i] + 1, extents[i] + after
        starts = list(range(-before, end - span + 1, stride[i]))
        if ceil and starts[-1] + span < end and starts[-1] + stride[i] < extents[i]:
            starts.append(starts[-1] + stride[i])
        axes.append([range(start, min(start + span, end), dilation[i]) for start in starts])
    return [[list(itertools.product(rows, columns)) for columns in axes[1]] for rows in axes[0]]
