"""A model file that has been read."""

import ctypes
import functools
import os
from collections.abc import Iterable, Mapping

from ._custom import CustomOperator, custom_op
from ._device import open_devices
from ._error import Error
from ._info import TensorInfo, tensor_info
from ._method import Method
from ._native import (
    CCarry,
    CCustomOp,
    CModelOptions,
    Handle,
    StrPath,
    decode,
    encode,
    items,
    library,
)
from ._session import Session


class Model:
    """A file that pteron.load has read. It never changes, and threads may share it.

    A `method` of None is "forward" if there is such a method, and otherwise the first.
    """

    __module__ = "pteron"

    def __init__(self, handle: Handle, keep: object) -> None:
        self._handle = handle
        self._keep = keep  # What the library calls back into.

    @property
    def format(self) -> str:
        """One of "pte", "tflite" and "coreml"."""
        return decode(library.pteron_model_format(self._handle))

    @property
    def methods(self) -> list[str]:
        """The names of the methods, in the file's order."""
        at = functools.partial(library.pteron_model_method, self._handle)
        return [decode(info.name) for info in items(at)]

    def inputs(self, method: str | None = None) -> list[TensorInfo]:
        """What a method takes, as the file declares it."""
        return [tensor_info(info) for info in Method(self._handle, method).inputs]

    def outputs(self, method: str | None = None) -> list[TensorInfo]:
        """What a method gives, as the file declares it."""
        return [tensor_info(info) for info in Method(self._handle, method).outputs]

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

        `threads` counts CPU threads, and 0 takes as many as the process has. A `precision` of
        "f16" or "bf16" lets the device use that type where it is faster. `cache_dir` may keep
        compiled pipelines. Sessions with the same `device`, `threads` and `cache_dir` share one
        device. With `profile`, Session.steps gives the time of each step.
        """
        opened = open_devices.get(device, threads, cache_dir)
        return Session(self._handle, opened, precision, profile, self._keep)

    def __repr__(self) -> str:
        return f"<pteron.Model {self.format} with methods {self.methods}>"


def load(
    path: StrPath,
    data: Iterable[StrPath] = (),
    *,
    custom_ops: Mapping[str, CustomOperator] | None = None,
    carry: Mapping[str, str] | None = None,
) -> Model:
    """Maps a model file, or opens a Core ML folder. The contents tell the format.

    `data` lists the .ptd files that hold a program's weights. `custom_ops` gives, under each
    operator's name, a callable that takes arrays and returns an array or a sequence of them.
    `carry` names, under an input, the output that is its next value; the two become state.
    """
    if isinstance(data, str | os.PathLike):
        raise Error("data: got one path, want a list of them")
    paths = [encode(each) for each in data]
    operators = [custom_op(name, function) for name, function in (custom_ops or {}).items()]
    carries = [CCarry(encode(taken), encode(given)) for taken, given in (carry or {}).items()]
    options = CModelOptions(
        size=ctypes.sizeof(CModelOptions),
        data_paths=(ctypes.c_char_p * len(paths))(*paths),
        data_count=len(paths),
        custom_ops=(CCustomOp * len(operators))(*operators),
        custom_op_count=len(operators),
        carries=(CCarry * len(carries))(*carries),
        carry_count=len(carries),
    )
    handle = Handle(library.pteron_model_load, library.pteron_model_free, encode(path), options)
    return Model(handle, operators)
