"""Lists devices, and opens each once in a process."""

import ctypes
import os
import threading
from dataclasses import dataclass

from ._error import Error
from ._native import (
    CDeviceInfo,
    CDeviceOptions,
    CDeviceVisitor,
    Handle,
    StrPath,
    call,
    decode,
    encode,
    library,
)


@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """Somewhere to compute."""

    name: str
    """What Model.session takes: "cpu", "vulkan:0" and so on."""
    description: str
    """The hardware, and the kernels chosen for it."""
    is_software: bool
    """Whether it is a Vulkan driver that computes on the CPU."""
    threads: int
    """The CPU threads of a session's device."""
    reason: str | None = None
    """Why "auto" took the CPU."""


def device_info(info: CDeviceInfo) -> DeviceInfo:
    return DeviceInfo(
        name=decode(info.name),
        description=decode(info.description),
        is_software=bool(info.is_software),
        threads=info.threads,
        reason=decode(info.reason) or None,
    )


def devices() -> list[DeviceInfo]:
    """The CPU, then each Vulkan device."""
    found: list[DeviceInfo] = []
    visit = CDeviceVisitor(lambda _, info: found.append(device_info(info.contents)))
    call(library.pteron_device_list, visit, None)
    return found


class _OpenDevices:
    """They stay open until the process ends, since opening a GPU can take half a second."""

    def __init__(self) -> None:
        self._forget()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._lock = threading.Lock()
        self._handles: dict[tuple[bytes | None, int, bytes | None], Handle] = {}

    def get(self, name: str, threads: int, cache_dir: StrPath | None) -> Handle:
        if threads not in range(2**16):
            raise Error(f"threads: got {threads!r}, want a count, or 0 for all that there are")
        key = (encode(name), int(threads), encode(cache_dir))
        with self._lock:
            if key not in self._handles:
                options = CDeviceOptions(ctypes.sizeof(CDeviceOptions), None, *key)
                handle = Handle(library.pteron_device_open, library.pteron_device_free, options)
                self._handles[key] = handle
            return self._handles[key]


open_devices = _OpenDevices()
