"""Exports three models with their real weights, each as a portable and as an XNNPACK program.

    export_real_models.py FOLDER [MODEL]...

Writes FOLDER/MODEL/portable.pte, xnnpack.pte and io.npz, which holds inputs (in0, in1, ...) and
PyTorch's output (out0). A model of dynamic length also gets io_short.npz.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower


@dataclass(frozen=True)
class Recipe:
    network: Any
    calls: dict[str, tuple[Any, ...]]
    """Inputs, by the name of the file that keeps them. The export traces the first."""
    dynamic_shapes: Any = None


class FirstOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Any) -> Any:
        return self.network(*inputs, return_dict=False)[0]


def vit() -> Recipe:
    network = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Recipe(FirstOutput(network), {"io": (torch.rand(1, 3, 224, 224) * 2 - 1,)})


def minilm() -> Recipe:
    def tokens(count: int, padding: int) -> tuple[Any, ...]:
        mask = (torch.arange(count) < count - padding).long()[None]
        return torch.randint(1000, 30000, (1, count)) * mask, mask

    network = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    length = {1: torch.export.Dim("length", max=256)}
    calls = {"io": tokens(128, 0), "io_short": tokens(23, 4)}
    return Recipe(FirstOutput(network), calls, ((length, length),))


def whisper_encoder() -> Recipe:
    network = transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder
    return Recipe(FirstOutput(network), {"io": (torch.randn(1, 80, 3000) / 2,)})


RECIPES: dict[str, Callable[[], Recipe]] = {f.__name__: f for f in (vit, minilm, whisper_encoder)}
PARTITIONERS = {"portable": [], "xnnpack": [XnnpackPartitioner]}


def export(recipe: Recipe, folder: Path, lowerings: Sequence[str] = tuple(PARTITIONERS)) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    network = recipe.network.eval().requires_grad_(False)
    for name, inputs in recipe.calls.items():
        arrays = {f"in{index}": tensor.numpy() for index, tensor in enumerate(inputs)}
        np.savez(folder / f"{name}.npz", out0=network(*inputs).numpy(), **arrays)
    for name in lowerings:
        partitioners = [make() for make in PARTITIONERS[name]]
        traced = torch.export.export(
            network, next(iter(recipe.calls.values())), dynamic_shapes=recipe.dynamic_shapes
        )
        program = to_edge_transform_and_lower(traced, partitioner=partitioners).to_executorch()
        (folder / f"{name}.pte").write_bytes(program.buffer)


def main() -> None:
    parser = argparse.ArgumentParser(description="Exports models with their real weights.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", nargs="*", default=list(RECIPES), help=", ".join(RECIPES))
    arguments = parser.parse_args()
    for name in arguments.models:
        torch.manual_seed(0)
        export(RECIPES[name](), arguments.folder / name)


if __name__ == "__main__":
    main()
