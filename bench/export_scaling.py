"""Exports the models that show how time and memory grow: export_scaling.py FOLDER

Writes FOLDER/MODEL/xnnpack.pte, and ioN.npz for each batch or length N. The weights are random.
"""

import sys
from pathlib import Path
from typing import Any

import torch
import torchvision

from catalog import BATCHES, LENGTHS
from export_real_models import Recipe, export


class Attention(torch.nn.Module):  # type: ignore[misc]
    """Self-attention with 8 heads of 64."""

    def __init__(self) -> None:
        super().__init__()
        self.project = torch.nn.Linear(512, 3 * 512)

    def forward(self, tokens: Any) -> Any:
        heads = self.project(tokens).unflatten(2, (3, 8, 64)).permute(2, 0, 3, 1, 4)
        return torch.nn.functional.scaled_dot_product_attention(heads[0], heads[1], heads[2])


def resnet50_batches() -> Recipe:
    calls = {f"io{batch}": (torch.randn(batch, 3, 224, 224),) for batch in BATCHES[::-1]}
    batch = torch.export.Dim("batch", max=max(BATCHES))
    return Recipe(torchvision.models.resnet50(), calls, ({0: batch},))


def attention_lengths() -> Recipe:
    calls = {f"io{length}": (torch.randn(1, length, 512),) for length in LENGTHS[::-1]}
    return Recipe(Attention(), calls, ({1: torch.export.Dim("length", max=max(LENGTHS))},))


if __name__ == "__main__":
    torch.manual_seed(0)
    for recipe in resnet50_batches, attention_lengths:
        export(recipe(), Path(sys.argv[1], recipe.__name__), ["xnnpack"])
