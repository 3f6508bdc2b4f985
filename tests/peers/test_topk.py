"""Among equal elements, the CPU's top-k picks those that PyTorch's does."""

import numpy as np
import pytest
import torch

from writers.pte import Program
from writers.running import start


@pytest.mark.parametrize("largest", [True, False])
@pytest.mark.parametrize(
    ("length", "k"), [(3, 2), (10, 3), (50, 1), (90, 40), (300, 300), (640, 10), (700, 9)]
)
def test_ties_fall_as_in_pytorch(length, k, largest):
    rng = np.random.default_rng(length)
    x = rng.integers(0, rng.integers(2, length + 1, (60, 1)), (60, length)).astype(np.float32)
    x[::7, ::5] = np.nan
    x[1], x[2] = np.sort(x[1]), np.minimum(np.arange(length), np.arange(length)[::-1]) // 2
    program = Program()
    m = program.method("forward")
    results = [m.tensor(np.float32, (60, k)), m.tensor(np.int64, (60, k))]
    m.kernel("aten::topk.values", m.input(x.dtype, x.shape), k, 1, largest, True, *results, results)
    m.output(*results)
    for got, want in zip(start(program).run(x), torch.from_numpy(x).topk(k, 1, largest)):
        np.testing.assert_array_equal(got, want.numpy())
