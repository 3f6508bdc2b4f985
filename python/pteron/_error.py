"""The package's one exception."""

import enum


class Status(enum.IntEnum):
    """Why a call failed. The numbers are those of pteron_status."""

    BAD_ARGUMENT = 1
    BAD_MODEL = 2
    UNSUPPORTED = 3
    BAD_INPUT = 4
    NO_MEMORY = 5
    IO_ERROR = 6
    NO_DEVICE = 7
    DEVICE_ERROR = 8
    BUSY = 9
    CUSTOM_ERROR = 10
    CANCELLED = 11


class Error(RuntimeError):
    """Every failure. str() gives the sentence for people, and `status` is for programs."""

    __module__ = "pteron"

    def __init__(self, message: str, status: Status = Status.BAD_ARGUMENT) -> None:
        super().__init__(message)
        self.status = status
