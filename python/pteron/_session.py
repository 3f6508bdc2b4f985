"""A model on a device."""

import ctypes
import functools
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import EllipsisType
from typing import Any, cast

import numpy as np

from ._binding import Bindable, binding, index_of
from ._buffer import Buffer
from ._check import Check, check_of
from ._device import DeviceInfo, device_info
from ._error import Error, Status
from ._info import TensorInfo, tensor_info
from ._interrupt import failure_of_run, signal_poll
from ._method import Caller, Method
from ._native import (
    KIND_TENSOR,
    CCheckOptions,
    CCheckReport,
    CError,
    CPools,
    CSessionOptions,
    CTensorInfo,
    Handle,
    call,
    decode,
    encode,
    items,
    library,
)
from ._tensor import Array, Value, numpy_dtype, to_array, type_text

_PRECISIONS = ("f32", "f16", "bf16")


@dataclass(frozen=True, kw_only=True)
class Step:
    """One kernel launch of a plan."""

    op: str
    """The primitive, such as "conv"."""
    device: str
    """Either "cpu" or "vulkan"."""
    kernel: str
    """The routine that computes it."""
    source: str
    """Where it comes from in the file."""
    start_ns: int
    """From the start of the last run. This and the rest are 0 unless the session profiles."""
    duration_ns: int
    operations: float
    """Two for each multiplication in a conv, a matmul or an attention."""
    bytes: float
    """Of its operands and results."""


@dataclass(frozen=True, kw_only=True)
class Pools:
    """The bytes that a session needs, by what they are for."""

    weights: int
    activations: int
    state: int
    scratch: int


class _Turn:
    """Lets one call at a time into a session.

    The library has a guard of its own, but that ends before a run's outputs have been copied.
    """

    def __init__(self, handle: Handle) -> None:
        self.handle: Handle | None = handle
        self._lock = threading.Lock()

    def opened(self) -> Handle:
        handle = self.handle
        if handle is None:
            raise Error("the session is closed")
        return handle

    def __enter__(self) -> Handle:
        handle = self.opened()
        if handle.is_inherited():
            raise Error("the session was made before a fork: make a new one in this process")
        if not self._lock.acquire(blocking=False):
            raise Error("the session is inside another call: give each thread its own", Status.BUSY)
        return handle

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def _names(infos: list[CTensorInfo], what: str) -> list[str]:
    names = [decode(info.name) for info in infos]
    if len(set(names)) < len(names):
        raise Error(f"the {what} {names} do not all have names of their own: use run")
    return names


class Session:
    """A model on a device, with its own activations and state. Model.session makes one.

    Any thread may use it, but one at a time. A `method` of None is "forward" if the model has such
    a method, and otherwise its first.
    """

    __module__ = "pteron"

    def __init__(self, model: Handle, device: Handle, precision: str, profile: bool) -> None:
        if precision not in _PRECISIONS:
            raise Error(f"precision: got {precision!r}, want one of {_PRECISIONS}")
        self._options = options = CSessionOptions(
            size=ctypes.sizeof(CSessionOptions),
            device=device._as_parameter_,
            precision=_PRECISIONS.index(precision),
            profile=bool(profile),
            should_cancel=signal_poll(),
        )
        create, free = library.pteron_session_create, library.pteron_session_free
        self._turn = _Turn(Handle(create, free, model, options, keep=model))
        self._callers: dict[str | None, Caller] = {}
        self._err = CError()

    @property
    def _model(self) -> Handle:
        return cast(Handle, self._turn.opened().keep)

    @property
    def _device(self) -> ctypes.c_void_p:
        return ctypes.c_void_p(library.pteron_session_device(self._turn.opened()))

    @property
    def device(self) -> DeviceInfo:
        """Where the session computes. With "auto" that becomes the CPU if the GPU fails."""
        return device_info(library.pteron_device_describe(self._device).contents)

    @property
    def held_bytes(self) -> int:
        """What its device holds for buffers, packed weights, activations and state, in all."""
        return int(library.pteron_device_held_bytes(self._device))

    def _caller(self, method: str | None) -> Caller:
        if method not in self._callers:
            found = Method(self._model, method)
            self._callers[method] = self._callers.setdefault(decode(found.name), Caller(found))
        return self._callers[method]

    def prepare(self, method: str | None = None) -> None:
        """Optimizes a method and packs its weights, or refuses it. Else its first run does."""
        with self._turn as handle:
            call(library.pteron_session_prepare, handle, encode(method))

    def prewarm(self, *inputs: Value, method: str | None = None) -> None:
        """Prepares a method and runs it once, on zeros if there are no inputs. State is kept."""
        with self._turn as handle:
            caller, err = self._caller(method), self._err
            arrays = caller.set_inputs(inputs)
            given = caller.inputs if arrays else None
            if library.pteron_session_prewarm(handle, caller.name, given, len(arrays), err):
                raise failure_of_run(err)

    def purge(self) -> None:
        """Frees the pipelines on the session's device that no session uses."""
        library.pteron_device_purge(self._device)

    def run(self, *inputs: Value | EllipsisType, method: str | None = None) -> list[Any]:
        """Runs a method on its inputs, in the file's order, and returns copies of its outputs.

        An input is an array of the declared dtype, or a Python value: an int is an int64 and a
        float a float64. Nothing is converted, and the inputs are never written to.

        `...` stands for a bound input, and no inputs at all for every one. A bound output is not
        copied: it comes back as a view of its array, or as its Buffer.
        """
        with self._turn as handle:
            caller = self._caller(method)
            arrays, outputs, err = caller.set_inputs(inputs), caller.outputs, self._err
            if library.pteron_session_run(
                handle, caller.name, caller.inputs, len(arrays), outputs, len(outputs), err
            ):
                raise failure_of_run(err)
            return caller.results()

    def run_named(
        self, inputs: Mapping[str, Value], *, method: str | None = None
    ) -> dict[str, Any]:
        """Like run, with the inputs and the outputs under their names."""
        declared = Method(self._model, method)
        takes, gives = _names(declared.inputs, "inputs"), _names(declared.outputs, "outputs")
        if set(inputs) != set(takes):
            raise Error(f"got the inputs {list(inputs)}, want {takes}", Status.BAD_INPUT)
        outputs = self.run(*(inputs[name] for name in takes), method=method)
        return dict(zip(gives, outputs, strict=True))

    def check(self, *inputs: Value, method: str | None = None, as_declared: bool = False) -> Check:
        """Compares each step of a call, and its results, with the scalar reference. It is slow.

        The call starts from the session's state, and leaves it as it was. `as_declared` also runs
        it with halves wherever the file allows them, and finds the first node that overflows.
        """
        options = CCheckOptions(ctypes.sizeof(CCheckOptions), bool(as_declared))
        report = CCheckReport(ctypes.sizeof(CCheckReport))
        with self._turn as handle:
            caller = self._caller(method)
            arrays, err = caller.set_inputs(inputs), self._err
            if library.pteron_session_check(
                handle, caller.name, caller.inputs, len(arrays), options, report, err
            ):
                raise failure_of_run(err)
        return check_of(report)

    def cancel(self) -> None:
        """Makes the run in progress, if any, end soon with Status.CANCELLED. For any thread."""
        library.pteron_session_cancel(self._turn.handle)

    def buffer(self, contents: int | Array) -> Buffer:
        """A buffer on the session's device: of so many zero bytes, or with an array's bytes."""
        return Buffer(self._device, contents)

    def bind_input(
        self,
        which: int | str,
        memory: Bindable | None,
        *,
        shape: Sequence[int] | None = None,
        method: str | None = None,
    ) -> None:
        """Makes runs read an input from an array or a Buffer, in place. None unbinds it.

        A Buffer holds a tensor of the declared shape, unless `shape` gives another.
        """
        self._bind("input", which, memory, shape, method)

    def bind_output(
        self, which: int | str, memory: Bindable | None, *, method: str | None = None
    ) -> None:
        """Makes runs leave an output at the start of an array or a Buffer. None unbinds it."""
        self._bind("output", which, memory, None, method)

    def _bind(
        self,
        side: str,
        which: int | str,
        memory: Bindable | None,
        shape: Sequence[int] | None,
        method: str | None,
    ) -> None:
        with self._turn as handle:
            caller = self._caller(method)
            infos = caller.method.inputs if side == "input" else caller.method.outputs
            index = index_of(infos, which, side)
            given = None if memory is None else binding(memory, infos[index], side, shape)
            call(getattr(library, f"pteron_session_bind_{side}"), handle, caller.name, index, given)
            caller.keep_bound(side, index, memory)

    def measure(self, *inputs: Value, method: str | None = None) -> Pools:
        """What a new session like this one needs to run a method on such inputs.

        With no inputs, it takes zeros of the declared shapes. This session is left as it is.
        """
        with self._turn:
            caller, err = self._caller(method), self._err
            arrays, pools = caller.set_inputs(inputs), CPools(ctypes.sizeof(CPools))
            given = caller.inputs if arrays else None
            if library.pteron_model_measure(
                self._model, caller.name, self._options, given, len(arrays), pools, err
            ):
                raise failure_of_run(err)
        return Pools(**{name: getattr(pools, name).size for name in Pools.__annotations__})

    def steps(self, method: str | None = None) -> list[Step]:
        """The plan of the method's last run; empty if it has not been prepared."""
        name = Method(self._model, method).name
        with self._turn as handle:
            return [
                Step(
                    op=decode(step.op),
                    device=decode(step.device),
                    kernel=decode(step.kernel),
                    source=decode(step.source),
                    start_ns=step.start_ns,
                    duration_ns=step.duration_ns,
                    operations=step.operations,
                    bytes=step.bytes,
                )
                for step in items(functools.partial(library.pteron_session_step, handle, name))
            ]

    def state(self) -> list[TensorInfo]:
        """Describes the tensors that the model keeps between runs."""
        with self._turn as handle:
            return [tensor_info(info) for info in _state(handle)]

    def read_state(self, name: str) -> Array:
        """A copy of one tensor of state."""
        with self._turn as handle:
            dtype, shape = _state_type(handle, name)
            array = np.empty(shape, dtype)
            _copy_state(library.pteron_session_read_state, handle, name, array)
            return array

    def write_state(self, name: str, value: Value) -> None:
        """Replaces one tensor of state with a value of the same dtype and shape."""
        place = f"state '{name}'"
        array = to_array(value, KIND_TENSOR, place)
        with self._turn as handle:
            wanted = _state_type(handle, name)
            if (array.dtype, array.shape) != wanted:
                found = type_text(array.dtype, array.shape)
                raise Error(f"{place}: got {found}, want {type_text(*wanted)}", Status.BAD_INPUT)
            _copy_state(library.pteron_session_write_state, handle, name, array)

    def reset(self, name: str | None = None) -> None:
        """Gives one tensor of state its initial value again, or all of them."""
        with self._turn as handle:
            call(library.pteron_session_reset, handle, encode(name))

    def close(self) -> None:
        """Frees the session now, and not when the last reference to it goes."""
        if self._turn.handle is not None:
            with self._turn:
                self._turn.handle = None
                self._callers.clear()

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise Error("a session cannot be pickled: pickle its model, and make a session from that")

    def __repr__(self) -> str:
        if self._turn.handle is None:
            return "<pteron.Session, closed>"
        precision = _PRECISIONS[self._options.precision]
        return (
            f"<pteron.Session on {self.device.name} in {precision}, {self.device.threads} threads>"
        )


def _state(session: Handle) -> list[CTensorInfo]:
    def at(index: int) -> object:
        found = ctypes.POINTER(CTensorInfo)()
        call(library.pteron_session_state, session, index, found)
        return found

    return list(items(at))


def _state_type(session: Handle, name: str) -> tuple[np.dtype[Any], tuple[int, ...]]:
    infos = {decode(info.name): info for info in _state(session)}
    if name not in infos:
        raise Error(f"the model has no state named {name!r}; it has {list(infos)}")
    info = infos[name]
    return numpy_dtype(info.dtype), tuple(info.shape[: info.rank])


def _copy_state(function: Any, session: Handle, name: str, array: Array) -> None:
    call(function, session, encode(name), array.ctypes.data, array.nbytes)
