"""Runs ExecuTorch, LiteRT and Core ML model files on the CPU or on a Vulkan GPU.

>>> session = pteron.load("model.pte").session(device="auto")
>>> (scores,) = session.run(picture)
"""

from ._buffer import Buffer
from ._check import Check
from ._device import DeviceInfo, devices
from ._error import Error, Status
from ._info import MethodInfo, TensorInfo
from ._model import Model, load
from ._native import library as _library
from ._session import Pools, Session, Step

__all__ = [
    "Buffer",
    "Check",
    "DeviceInfo",
    "Error",
    "MethodInfo",
    "Model",
    "Pools",
    "Session",
    "Status",
    "Step",
    "TensorInfo",
    "devices",
    "load",
]

__version__: str = _library.pteron_version().decode()
