"""Fits a picture to a model's input, by the rules of the command."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._error import Error, Status
from ._info import TensorInfo
from ._tensor import Array, type_text

Numbers = float | Sequence[float]

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _suits(axes: str, info: TensorInfo) -> bool:
    def suits(index: int, axis: str, extent: int) -> bool:
        if axis == "C":
            return extent in (1, 3)
        return index in info.dynamic_axes or (extent == 1 if axis == "N" else extent > 1)

    return len(axes) == len(info.shape) and all(map(suits, range(len(axes)), axes, info.shape))


def _layout(info: TensorInfo, channels_last: bool) -> str:
    first, last = ["NCHW", "CHW"], ["NHWC", "HWC"]
    if info.dtype != "bool" and not info.dtype.startswith("complex"):
        for axes in [*last, *first, "HW"] if channels_last else [*first, *last, "HW"]:
            if _suits(axes, info):
                return axes
    found = f"input '{info.name}' is {type_text(info.dtype, info.shape)}"
    raise Error(f"{found}, which is not one picture of 1 or 3 channels", Status.BAD_INPUT)


def _upright(source: Any, channels: int) -> Any:
    try:
        pil, operations = map(importlib.import_module, ["PIL.Image", "PIL.ImageOps"])
    except ImportError as cause:
        raise Error("pictures need Pillow: install pteron[pictures]", Status.UNSUPPORTED) from cause
    try:
        if isinstance(source, np.ndarray):
            picture = pil.fromarray(source)
        elif isinstance(source, pil.Image):
            picture = operations.exif_transpose(source)
        else:
            with pil.open(source) as opened:
                picture = operations.exif_transpose(opened)
        if picture.mode.startswith("I;16"):
            picture = pil.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        return picture.convert("RGBA").convert("L" if channels == 1 else "RGB")
    except (OSError, TypeError, ValueError, pil.DecompressionBombError) as cause:
        raise Error(f"the picture cannot be read: {cause}", Status.BAD_INPUT) from cause


def _resized(picture: Any, width: int, height: int) -> Array:
    """The centre of it, as float [height, width, channels]."""
    bilinear = importlib.import_module("PIL.Image").Resampling.BILINEAR
    step = min(picture.width / width, picture.height / height)
    left = max(picture.width - step * width, 0) / 2
    top = max(picture.height - step * height, 0) / 2
    box = (left, top, picture.width - left, picture.height - top)
    bands = (band.convert("F").resize((width, height), bilinear, box) for band in picture.split())
    return np.stack([np.asarray(band, np.float64) for band in bands], -1)


def _extent(info: TensorInfo, axis: int, own: int) -> int:
    """A .tflite file gives a resizable axis the extent 1, which says nothing of what it expects."""
    return info.shape[axis] if info.shape[axis] > 1 else min(own, info.bound[axis] or own)


def _default_normalisation(info: TensorInfo, axes: str, channels: int) -> Any:
    """The mean and the deviation for pixels from 0 to 1, or None to take them as they are."""
    if info.mean:
        return np.resize(info.mean, channels) / 255, np.resize(info.std, channels) / 255
    if info.dtype in ("int8", "uint8"):
        return None
    if channels == 1:
        return 0, 1
    return _IMAGENET if "CH" in axes else (0.5, 0.5)


def _values(pixels: Array, info: TensorInfo, axes: str, mean: Any, std: Any) -> Array:
    channels, is_real = pixels.shape[-1], "float" in info.dtype or info.scale is not None
    if mean is None and std is None:
        normalisation = _default_normalisation(info, axes, channels) if is_real else None
    elif is_real and {np.size(mean), np.size(std)} <= {1, channels}:
        normalisation = 0 if mean is None else mean, 1 if std is None else std
        if np.abs(np.hstack(normalisation)).max() > 1 or not np.all(normalisation[1]):
            raise Error(f"mean and std: got {mean} and {std}, want them for pixels from 0 to 1")
    else:
        raise Error(f"mean and std: want 1 or {channels} numbers, and a float or quantized input")
    if normalisation is None:
        return pixels - 128 if info.dtype == "int8" else pixels
    real: Array = (pixels / 255 - normalisation[0]) / normalisation[1]
    return real if info.scale is None else real / info.scale + info.zero_point


def picture_for(
    source: Any, info: TensorInfo, channels_last: bool, mean: Numbers | None, std: Numbers | None
) -> Array:
    axes = _layout(info, channels_last)
    picture = _upright(source, info.shape[axes.index("C")] if "C" in axes else 1)
    width = _extent(info, axes.index("W"), picture.width)
    height = _extent(info, axes.index("H"), picture.height)
    values = _values(_resized(picture, width, height), info, axes, mean, std)
    if "int" in info.dtype:
        limits = np.iinfo(info.dtype)
        values = np.clip(np.rint(values), limits.min, limits.max)
    if "C" not in axes:
        values = values[..., 0]
    elif "CH" in axes:
        values = values.transpose(2, 0, 1)
    return np.ascontiguousarray(values[None] if "N" in axes else values, info.dtype)
