"""A model file that has been read."""

import ctypes
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ._binding import index_of
from ._custom import CustomOperator, custom_op
from ._device import open_devices
from ._error import Error
from ._info import MethodInfo, TensorInfo, method_info
from ._method import Method
from ._native import (
    MAX_RANK,
    CCarry,
    CCustomOp,
    CModelOptions,
    CReader,
    CResize,
    Handle,
    StrPath,
    decode,
    encode,
    items,
    library,
)
from ._picture import Numbers, picture_for
from ._session import Session
from ._source import Bytes, Located, Source
from ._tensor import Array

Shapes = Mapping[str | tuple[str, str], Sequence[int]]


class Model:
    """A file that pteron.load has read. It never changes, and threads may share it.

    A `method` of None is "forward" if there is such a method, and otherwise the first.
    A pickle of it holds the file's bytes, so it can be sent to another machine.
    """

    __module__ = "pteron"

    def __init__(self, handle: Handle, files: list[Located], options: dict[str, Any]) -> None:
        self._open: tuple[Handle, list[Located]] | None = handle, files
        self._options = options

    def _opened(self) -> tuple[Handle, list[Located]]:
        if self._open is None:
            raise Error("the model is closed")
        return self._open

    @property
    def _handle(self) -> Handle:
        return self._opened()[0]

    @property
    def format(self) -> str:
        """One of "pte", "tflite" and "coreml"."""
        return decode(library.pteron_model_format(self._handle))

    @property
    def methods(self) -> list[str]:
        """The names of the methods, in the file's order."""
        at = functools.partial(library.pteron_model_method, self._handle)
        return [decode(info.name) for info in items(at)]

    def method(self, name: str | None = None) -> MethodInfo:
        """A method, as the file declares it."""
        return method_info(Method(self._handle, name).info)

    def inputs(self, method: str | None = None) -> list[TensorInfo]:
        """What a method takes."""
        return list(self.method(method).inputs)

    def outputs(self, method: str | None = None) -> list[TensorInfo]:
        """What a method gives."""
        return list(self.method(method).outputs)

    def picture(
        self,
        source: Any,
        which: int | str = 0,
        *,
        mean: Numbers | None = None,
        std: Numbers | None = None,
        method: str | None = None,
    ) -> Array:
        """A picture as an input wants it: cropped, resized and normalised as the command does.

        `source` is a path, a binary file, a Pillow image or an array of pixels. `mean` and `std`
        are for pixels from 0 to 1.
        """
        index = index_of(Method(self._handle, method).inputs, which, "input")
        return picture_for(source, self.inputs(method)[index], self.format == "tflite", mean, std)

    def session(
        self,
        device: str = "cpu",
        threads: int = 0,
        precision: str = "f32",
        cache_dir: StrPath | None = None,
        *,
        profile: bool = False,
    ) -> Session:
        """Puts the model on a device: "cpu", "vulkan", "vulkan:N", "auto" or "reference".

        `threads` counts CPU threads, and 0 takes PTERON_THREADS or else as many as the process
        has. A `precision` of "f16" or "bf16" lets the device use that type where it is faster.
        `cache_dir` may keep compiled pipelines. Sessions with the same `device`, `threads` and
        `cache_dir` share one device. With `profile`, Session.steps gives the time of each step.
        """
        opened = open_devices.get(device, threads, cache_dir)
        return Session(self._handle, opened, precision, profile)

    def close(self) -> None:
        """Lets go of the file. Sessions keep what they need of it."""
        self._open = None

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        model, *data = (file.contents() for file in self._opened()[1])
        return functools.partial(load, **self._options), (model, data)

    def __repr__(self) -> str:
        if self._open is None:
            return "<pteron.Model, closed>"
        methods = map(self.method, self.methods)
        lines = "".join(f"\n  {m.name}: {list(m.inputs)} -> {list(m.outputs)}" for m in methods)
        return f"<pteron.Model {self.format}{lines}>"


def _resize(key: str | tuple[str, str], shape: Sequence[int]) -> CResize:
    method, name = key if isinstance(key, tuple) else (None, key)
    if len(shape) > MAX_RANK:
        raise Error(f"shapes: {name!r} has rank {len(shape)}, want at most {MAX_RANK}")
    return CResize(encode(method), encode(name), len(shape), tuple(shape))


def _array(element: Any, values: list[Any]) -> tuple[Any, int]:
    return (element * len(values))(*values), len(values)


def load(
    path: Source,
    data: Iterable[StrPath | Bytes] = (),
    *,
    custom_ops: Mapping[str, CustomOperator] | None = None,
    carry: Mapping[str, str] | None = None,
    shapes: Shapes | None = None,
) -> Model:
    """Maps a model file, or opens a Core ML folder. The contents tell the format.

    `path` may also be a file's bytes, or the bytes of a folder's files under their paths in it.
    `data` lists the .ptd files that hold a program's weights. `custom_ops` gives, under each
    operator's name, a callable that takes arrays and returns an array or a sequence of them.
    `carry` names, under an input, the output that is its next value; the two become state.
    `shapes` resizes a .tflite file's inputs, each under its name or under (method, name).
    """
    if isinstance(data, str | os.PathLike | Bytes):
        raise Error("data: got one file, want a list of them")
    file, *weights = files = [Located(each) for each in (path, *data)]
    operators = [custom_op(name, function) for name, function in (custom_ops or {}).items()]
    carries = [CCarry(encode(taken), encode(given)) for taken, given in (carry or {}).items()]
    options = CModelOptions(
        ctypes.sizeof(CModelOptions),
        None,
        *_array(ctypes.c_char_p, [each.path for each in weights if each.image is None]),
        *_array(CCustomOp, operators),
        *_array(CCarry, carries),
        *_array(ctypes.POINTER(CReader), [each.reader() for each in weights if each.path is None]),
        *_array(CResize, [_resize(*each) for each in (shapes or {}).items()]),
    )
    create = library.pteron_model_load if file.image is None else library.pteron_model_load_bytes
    source = (file.path,) if file.image is None else (file.image, len(file.image))
    handle = Handle(create, library.pteron_model_free, *source, options, keep=(files, operators))
    given = {"custom_ops": custom_ops, "carry": carry, "shapes": shapes}
    return Model(handle, files, {name: dict(value) for name, value in given.items() if value})


load.__module__ = "pteron"  # Pickles name it, and must open in later releases.
