"""include/pteron.h as ctypes sees it. ctypes releases the GIL around every call."""

import ctypes
import itertools
import os
from collections.abc import Callable, Iterator
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

from ._error import Error, Status

MAX_RANK = 8
KIND_TENSOR, KIND_SCALAR, KIND_STRING, KIND_NONE = range(4)

StrPath = str | os.PathLike[str]


class CError(Structure):
    _fields_ = (("status", c_int), ("message", c_char * 1020))


class CTensor(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_int),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
    )


class CTensorInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("kind", c_int),
        ("dtype", c_int),
        ("rank", c_int32),
        ("dynamic_axes", c_uint32),
        ("shape", c_int64 * MAX_RANK),
        ("bound", c_int64 * MAX_RANK),
        ("scale", c_float),
        ("zero_point", c_int32),
        ("channels", c_uint32),
        ("mean", POINTER(c_float)),
        ("std", POINTER(c_float)),
        ("sample_rate", c_uint32),
        ("label_count", c_size_t),
        ("labels", POINTER(c_char_p)),
        ("stored_name", c_char_p),
        ("stored_index", c_uint32),
    )


CCustomFunction = CFUNCTYPE(
    c_int, c_void_p, POINTER(CTensor), c_size_t, POINTER(CTensor), c_size_t, POINTER(CError)
)


class CCustomOp(Structure):
    _fields_ = (("name", c_char_p), ("function", CCustomFunction), ("context", c_void_p))


class CCarry(Structure):
    _fields_ = (("input", c_char_p), ("output", c_char_p))


class CResize(Structure):
    _fields_ = (
        ("method", c_char_p),
        ("input", c_char_p),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
    )


class CReader(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("length", c_uint64),
        ("read", c_void_p),
        ("context", c_void_p),
        ("bytes", c_char_p),
        ("name", c_char_p),
    )


class CModelOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("allocator", c_void_p),
        ("data_paths", POINTER(c_char_p)),
        ("data_count", c_size_t),
        ("custom_ops", POINTER(CCustomOp)),
        ("custom_op_count", c_size_t),
        ("carries", POINTER(CCarry)),
        ("carry_count", c_size_t),
        ("data_readers", POINTER(POINTER(CReader))),
        ("data_reader_count", c_size_t),
        ("resizes", POINTER(CResize)),
        ("resize_count", c_size_t),
    )


class CMethodInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("input_count", c_size_t),
        ("output_count", c_size_t),
        ("inputs", POINTER(POINTER(CTensorInfo))),
        ("outputs", POINTER(POINTER(CTensorInfo))),
        ("stored_name", c_char_p),
        ("stored_index", c_uint32),
    )


class CDeviceOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("allocator", c_void_p),
        ("name", c_char_p),
        ("threads", c_uint32),
        ("cache_dir", c_char_p),
    )


class CDeviceInfo(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("description", c_char_p),
        ("is_software", c_uint32),
        ("threads", c_uint32),
        ("reason", c_char_p),
    )


CDeviceVisitor = CFUNCTYPE(None, c_void_p, POINTER(CDeviceInfo))


class CBufferInfo(Structure):
    _fields_ = (("size", c_size_t), ("host", c_void_p))


class CBlock(Structure):
    _fields_ = (("memory", c_void_p), ("size", c_size_t))


class CPools(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("weights", CBlock),
        ("activations", CBlock),
        ("state", CBlock),
        ("scratch", CBlock),
    )


class CCheckOptions(Structure):
    _fields_ = (("size", c_size_t), ("as_declared", c_uint32))


class CCheckReport(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("finding", c_int),
        ("source", c_char * 256),
        ("message", c_char * 1020),
        ("steps", c_size_t),
        ("error", c_double),
        ("roundings", c_size_t),
        ("declared_error", c_double),
    )


CShouldCancel = CFUNCTYPE(c_int, c_void_p)


class CSessionOptions(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("device", c_void_p),
        ("precision", c_int),
        ("profile", c_uint32),
        ("pools", POINTER(CPools)),
        ("should_cancel", CShouldCancel),
        ("context", c_void_p),
    )


class CStepInfo(Structure):
    _fields_ = (
        ("op", c_char_p),
        ("device", c_char_p),
        ("kernel", c_char_p),
        ("source", c_char_p),
        ("result", CTensor),
        ("start_ns", c_int64),
        ("duration_ns", c_int64),
        ("operations", c_double),
        ("bytes", c_double),
    )


class CBinding(Structure):
    _fields_ = (
        ("size", c_size_t),
        ("tensor", CTensor),
        ("capacity", c_size_t),
        ("buffer", c_void_p),
    )


_HANDLE, _OUT, _ERR, _TENSORS = c_void_p, POINTER(c_void_p), POINTER(CError), POINTER(CTensor)

# A function's name without its prefix: its result, then its parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "version": (c_char_p,),
    "dtype_name": (c_char_p, c_int),
    "model_load": (c_int, c_char_p, POINTER(CModelOptions), _OUT, _ERR),
    "model_load_bytes": (c_int, c_char_p, c_size_t, POINTER(CModelOptions), _OUT, _ERR),
    "model_free": (None, _HANDLE),
    "model_format": (c_char_p, _HANDLE),
    "model_method": (POINTER(CMethodInfo), _HANDLE, c_size_t),
    "model_find_method": (c_int, _HANDLE, c_char_p, POINTER(POINTER(CMethodInfo)), _ERR),
    "device_list": (c_int, CDeviceVisitor, c_void_p, _ERR),
    "device_open": (c_int, POINTER(CDeviceOptions), _OUT, _ERR),
    "device_free": (None, _HANDLE),
    "device_describe": (POINTER(CDeviceInfo), _HANDLE),
    "model_measure": (
        c_int,
        _HANDLE,
        c_char_p,
        POINTER(CSessionOptions),
        _TENSORS,
        c_size_t,
        POINTER(CPools),
        _ERR,
    ),
    "device_purge": (None, _HANDLE),
    "device_held_bytes": (c_size_t, _HANDLE),
    "buffer_create": (c_int, _HANDLE, c_size_t, c_void_p, _OUT, _ERR),
    "buffer_free": (None, _HANDLE),
    "buffer_describe": (POINTER(CBufferInfo), _HANDLE),
    "buffer_write": (c_int, _HANDLE, c_size_t, c_void_p, c_size_t, c_int, _ERR),
    "buffer_read": (c_int, _HANDLE, c_size_t, c_void_p, c_size_t, c_int, _ERR),
    "session_create": (c_int, _HANDLE, POINTER(CSessionOptions), _OUT, _ERR),
    "session_free": (None, _HANDLE),
    "session_device": (_HANDLE, _HANDLE),
    "session_prepare": (c_int, _HANDLE, c_char_p, _ERR),
    "session_prewarm": (c_int, _HANDLE, c_char_p, _TENSORS, c_size_t, _ERR),
    "session_run": (c_int, _HANDLE, c_char_p, _TENSORS, c_size_t, _TENSORS, c_size_t, _ERR),
    "session_check": (
        c_int,
        _HANDLE,
        c_char_p,
        _TENSORS,
        c_size_t,
        POINTER(CCheckOptions),
        POINTER(CCheckReport),
        _ERR,
    ),
    "session_cancel": (None, _HANDLE),
    "session_bind_input": (c_int, _HANDLE, c_char_p, c_size_t, POINTER(CBinding), _ERR),
    "session_bind_output": (c_int, _HANDLE, c_char_p, c_size_t, POINTER(CBinding), _ERR),
    "session_step": (POINTER(CStepInfo), _HANDLE, c_char_p, c_size_t),
    "session_state": (c_int, _HANDLE, c_size_t, POINTER(POINTER(CTensorInfo)), _ERR),
    "session_read_state": (c_int, _HANDLE, c_char_p, c_void_p, c_size_t, _ERR),
    "session_write_state": (c_int, _HANDLE, c_char_p, c_void_p, c_size_t, _ERR),
    "session_reset": (c_int, _HANDLE, c_char_p, _ERR),
}


def _open_library() -> ctypes.CDLL:
    beside = os.path.join(os.path.dirname(__file__), "libpteron.so")
    try:
        opened = ctypes.CDLL(os.environ.get("PTERON_LIBRARY") or beside)
    except OSError as cause:
        advice = "install the package with pip, or set PTERON_LIBRARY to a built libpteron.so"
        raise ImportError(f"{cause}: {advice}") from cause
    for name, (result, *parameters) in _SIGNATURES.items():
        function = getattr(opened, f"pteron_{name}")
        function.restype, function.argtypes = result, parameters
    return opened


library = _open_library()


def error_of(err: CError) -> Error:
    return Error(err.message.decode(errors="replace"), Status(err.status))


def call(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function that takes `err` last, and raises what it reports."""
    err = CError()
    if function(*arguments, err):
        raise error_of(err)


def encode(text: StrPath | None) -> bytes | None:
    """A name or a path for the library. Bytes that are not UTF-8 survive a trip through decode."""
    if text is None:
        return None
    if not isinstance(text, str | os.PathLike):
        raise Error(f"got a value of type {type(text).__name__}, want a name or a path")
    encoded = os.fspath(text).encode(errors="surrogateescape")
    if b"\0" in encoded:
        raise Error(f"{text!r} holds a NUL character")
    return encoded


def decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="surrogateescape")


def items(at: Callable[[int], Any]) -> Iterator[Any]:
    """The structs that `at` points to for 0, 1, 2 and so on, until it gives NULL."""
    return (pointer.contents for pointer in itertools.takewhile(bool, map(at, itertools.count())))


class Handle:
    """Owns a model, device, buffer or session. ctypes passes it as the pointer that it holds."""

    def __init__(
        self,
        create: Callable[..., int],
        free: Callable[[c_void_p], None],
        *arguments: object,
        keep: object = None,
    ) -> None:
        """`keep` is what the library borrows, and is let go only after the handle is freed."""
        self.keep = keep
        self._as_parameter_ = c_void_p()
        self._free = free
        self._process = os.getpid()
        call(create, *arguments, self._as_parameter_)

    # The default keeps getpid within reach while the interpreter shuts down.
    def is_inherited(self, getpid: Callable[[], int] = os.getpid) -> bool:
        """Whether it came through a fork, which leaves behind the threads that it relies on."""
        return self._process != getpid()

    def __del__(self) -> None:
        if not self.is_inherited():
            self._free(self._as_parameter_)
