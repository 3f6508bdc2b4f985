"""Choosing the next token from logits."""

import math

import numpy as np

from .._error import Error
from .._tensor import Array


class Sampler:
    """Draws from softmax(logits / temperature), among the likeliest tokens that hold `top_p` of it.

    A temperature of 0 always takes the likeliest. With a `seed`, the draws repeat.
    """

    def __init__(self, temperature: float = 0, top_p: float = 1, seed: int | None = None) -> None:
        if not 0 <= temperature < math.inf:
            raise Error(f"temperature: got {temperature}, want 0 or more")
        if not 0 < top_p <= 1:
            raise Error(f"top_p: got {top_p}, want more than 0 and at most 1")
        if seed is not None and seed < 0:
            raise Error(f"seed: got {seed}, want 0 or more")
        self._temperature, self._top_p = temperature, top_p
        self._random = np.random.default_rng(seed)

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())
        if not np.isfinite(logits[best]):
            raise Error(f"the model's greatest logit is {logits[best]}, want a finite number")
        if self._temperature == 0:
            return best
        weights = np.exp((logits.astype(np.float64) - logits[best]) / self._temperature)
        # Those below this floor hold less than 1 - top_p together, so they need not be sorted.
        total = weights.sum()
        tokens = np.flatnonzero(weights >= (1 - self._top_p) * total / weights.size)
        if self._top_p < 1:
            tokens = tokens[np.argsort(-weights[tokens], kind="stable")]
        mass = np.cumsum(weights[tokens])
        kept = min(int(np.searchsorted(mass, self._top_p * total)), tokens.size - 1)
        return int(tokens[np.searchsorted(mass, self._random.random() * mass[kept], side="right")])
