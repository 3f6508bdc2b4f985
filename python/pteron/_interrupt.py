"""Exceptions that are raised while the library is running, which cannot cross its C frames."""

import threading
from collections.abc import Generator
from typing import Any

from ._error import Status
from ._native import CError, CShouldCancel, error_of

# Such an exception waits here, on the thread that is inside the run.
pending = threading.local()


def _watch() -> Generator[bool, object, None]:
    raised = False
    while True:
        try:
            while True:
                answer, raised = raised, False
                yield answer
        except GeneratorExit:
            return
        except BaseException as cause:
            pending.cause, raised = cause, True


def signal_poll() -> Any:
    """A session's should_cancel, which lets signal handlers run and cancels if one raises.

    It resumes a generator that waits inside `try`. A function would meet the exception on entry,
    before it could catch it.
    """
    watcher = _watch()
    next(watcher)
    return CShouldCancel(watcher.send)


def failure_of_run(err: CError) -> BaseException:
    """What a failed run raises. Only a custom operator's ordinary exceptions are wrapped."""
    cause: BaseException | None = vars(pending).pop("cause", None)
    if cause is not None and (err.status == Status.CANCELLED or not isinstance(cause, Exception)):
        return cause
    error = error_of(err)
    error.__cause__ = cause
    return error
