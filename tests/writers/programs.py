"""Small ExecuTorch programs, for tests that are about something other than the program."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import numpy.typing as npt

from writers.pte import Program


def identity(
    dtype: npt.DTypeLike, shape: Sequence[int], method: str = "forward", **fields: Any
) -> Program:
    program = Program()
    m = program.method(method)
    x = m.input(dtype, shape, **fields)
    m.output(m.call("aten::clone.out", x, None, out=m.like(x)))
    return program


def negation(shape: Sequence[int], **fields: Any) -> Program:
    program = Program()
    m = program.method()
    x = m.input(np.float32, shape, **fields)
    m.output(m.call("aten::neg.out", x, out=m.like(x)))
    return program


def arithmetic(names: Sequence[str] = ("forward",)) -> Program:
    """Method number i gives a + (i + 1) * b and a * b, for two float32[2, 3]."""
    program = Program()
    for factor, name in enumerate(names, start=1):
        m = program.method(name)
        a, b = m.input(np.float32, (2, 3)), m.input(np.float32, (2, 3))
        m.output(m.call("aten::add.out", a, b, factor, out=m.like(a)))
        m.output(m.call("aten::mul.out", a, b, out=m.like(a)))
    return program


def running_total() -> Program:
    """Adds its input to the state "total", which starts at [1, 2], and counts in "calls"."""
    program = Program()
    m = program.method()
    x = m.input(np.float32, (2,))
    total = m.state(np.array([1, 2], np.float32), name="total")
    calls = m.state(np.array([0], np.int64), name="calls")
    result = m.call("aten::add.out", total, x, 1, out=m.like(x))
    m.copy_(total, result)
    m.copy_(calls, m.call("aten::add.Scalar_out", calls, 1, 1, out=m.like(calls)))
    m.output(result)
    return program


def soft_cap() -> Program:
    """What examples/export_custom_op.py exports: my_ops::soft_cap(x + x, 5.0) of a float32[4]."""
    program = Program()
    m = program.method()
    x = m.input(np.float32, (4,))
    doubled = m.call("aten::add.out", x, x, 1, out=m.like(x))
    m.output(m.call("my_ops::soft_cap.out", doubled, 5.0, out=m.like(x)))
    return program
