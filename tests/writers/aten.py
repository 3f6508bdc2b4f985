"""Writes programs that are one kernel call."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from writers.pte import BOUNDED, STATIC, Array, Program

Form = Literal["static", "bounded", "constant"]


def one_call(
    operator: str,
    arguments: Sequence[Any],
    results: Sequence[Array],
    form: Form = "static",
    *,
    has_out: bool = True,
    shown: Sequence[int] = (),
) -> tuple[Program, list[Array]]:
    """The program, and its inputs: the arrays among `arguments`, unless they are to be constants.

    The results are declared like `results`. They are the outputs, before the arguments in `shown`.
    """
    program, inputs = Program(), []
    method = program.method()
    dynamism = BOUNDED if form == "bounded" else STATIC

    def place(argument: Any, is_written: bool = False) -> Any:
        if isinstance(argument, list | tuple):
            return [place(item) for item in argument]
        if not isinstance(argument, np.ndarray):
            return argument
        if form == "constant" and not is_written:
            return method.constant(argument)
        inputs.append(argument)
        return method.input(argument.dtype, argument.shape, dynamism=dynamism)

    values = [place(argument, i in shown) for i, argument in enumerate(arguments)]
    outs = [method.tensor(x.dtype, x.shape, dynamism=dynamism) for x in results]
    method.kernel(operator, *values, *(outs if has_out else []), outs if outs[1:] else outs[0])
    method.output(*outs, *(values[i] for i in shown))
    return program, inputs
