"""What comparing a device with the scalar reference found."""

from dataclasses import dataclass

from ._native import CCheckReport, decode

_FINDINGS = (None, "wrong step", "wrong result", "overflow")


@dataclass(frozen=True, kw_only=True)
class Check:
    """Errors are relative L2 distances from the reference, for the worst output or state."""

    finding: str | None
    """None if all is well; else "wrong step", "wrong result" or "overflow"."""
    source: str
    """The node's place in the file."""
    message: str
    """The place, what was found and what was wanted."""
    steps: int
    """How many were compared."""
    error: float
    """Of the device."""
    roundings: int
    """How many values `as_declared` rounded to halves."""
    declared_error: float
    """The error that this gave."""


def check_of(report: CCheckReport) -> Check:
    return Check(
        finding=_FINDINGS[report.finding],
        source=decode(report.source),
        message=decode(report.message),
        steps=report.steps,
        error=report.error,
        roundings=report.roundings,
        declared_error=report.declared_error,
    )
