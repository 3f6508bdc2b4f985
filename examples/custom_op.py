"""Supplies an operator that Pteron does not know, for the program of export_custom_op.py.

python examples/custom_op.py custom_op.pte
"""

import sys

import numpy as np
from numpy.typing import NDArray

import pteron


def soft_cap(x: NDArray[np.float32], cap: NDArray[np.float64]) -> NDArray[np.float32]:
    """A number among the arguments arrives as an array of rank 0."""
    return (cap * np.tanh(x / cap)).astype(np.float32)


model = pteron.load(sys.argv[1], custom_ops={"my_ops::soft_cap": soft_cap})
(capped,) = model.session().run(np.array([-10, 0, 1, 10], np.float32))
print(*(f"{value:.4f}" for value in capped))
