"""Trains the demo's classifier on shapes that it draws, and writes the files beside this script.

It needs the packages of tests/peers/requirements.txt, and about a minute on one core.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from torch import nn

FOLDER = Path(__file__).parent
SIDE = 40
TRAINING_PICTURES, HELD_OUT_PICTURES, EPOCHS, BATCH = 9600, 1000, 6, 64

# What `pteron run` applies to a picture unless it is told otherwise.
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def around(corners: int) -> NDArray[np.complex128]:
    return np.exp(2j * np.pi * np.arange(corners) / corners)


def heart() -> Any:
    t = np.linspace(0, 2 * np.pi, 48)
    return (
        16 * np.sin(t) ** 3 + 1j * (5 * np.cos(2 * t) + 2 * np.cos(3 * t) - 13 * np.cos(t))
    ) / 16


def crescent() -> Any:
    outer = np.exp(1j * np.linspace(0.3, 1.7, 24) * np.pi)
    inner = 0.45 + 0.82 * np.exp(1j * np.linspace(1.55, 0.45, 24) * np.pi)
    return np.concatenate([outer, inner])


# Outlines of about unit radius, as complex numbers.
SHAPES = {
    "circle": around(48),
    "triangle": around(3),
    "square": around(4),
    "star": around(10) * np.tile([1, 0.42], 5),
    "cross": np.outer(around(4), [0.95 - 0.28j, 0.95 + 0.28j, 0.28 + 0.28j]).ravel(),
    "heart": heart(),
    "crescent": crescent(),
    "arrow": np.array([1, 0.7j, 0.25j, -1 + 0.25j, -1 - 0.25j, -0.25j, -0.7j]),
}


def draw(shape: str, side: int, random: np.random.Generator) -> Image.Image:
    """One shape, of any colour, size and angle, on a mottled ground that it stands out from."""
    ground = ink = random.integers(0, 256, 3)
    while abs(ink - ground).sum() < 200:
        ink = random.integers(0, 256, 3)
    blotches = (ground + random.normal(0, 14, (4, 4, 3))).clip(0, 255).astype(np.uint8)
    canvas = Image.fromarray(blotches).resize((2 * side, 2 * side), Image.Resampling.BILINEAR)
    radius = random.uniform(0.5, 0.92)
    centre = complex(*(1 + random.uniform(radius - 1, 1 - radius, 2)))
    outline = side * (centre + radius * np.exp(2j * np.pi * random.random()) * SHAPES[shape])
    ImageDraw.Draw(canvas).polygon([(z.real, z.imag) for z in outline], tuple(ink.tolist()))
    return canvas.reduce(2)


def pictures(count: int, random: np.random.Generator) -> tuple[Any, Any]:
    classes = random.integers(0, len(SHAPES), count)
    pixels = np.stack([np.asarray(draw(list(SHAPES)[each], SIDE, random)) for each in classes])
    inputs = torch.from_numpy((pixels / 255 - MEAN) / STD).float().permute(0, 3, 1, 2)
    return inputs, torch.from_numpy(classes)


def new_network() -> Any:
    layers = []
    for takes, gives, stride in (3, 16, 2), (16, 32, 1), (32, 48, 2), (48, 64, 2), (64, 64, 1):
        convolution = nn.Conv2d(takes, gives, 3, stride, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(gives), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, len(SHAPES)))


def train(network: Any, inputs: Any, classes: Any) -> None:
    optimizer = torch.optim.AdamW(network.parameters())
    steps = EPOCHS * len(inputs) // BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), classes[batch]).backward()
            optimizer.step()
            schedule.step()
    network.eval().requires_grad_(False)


def export(network: Any) -> bytes:
    classifier = nn.Sequential(network, nn.Softmax(dim=1))
    traced = torch.export.export(classifier, (torch.zeros(1, 3, SIDE, SIDE),))
    lowered = to_edge_transform_and_lower(traced, partitioner=[XnnpackPartitioner()])
    return bytes(lowered.to_executorch().buffer)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    network = new_network()
    train(network, *pictures(TRAINING_PICTURES, random))
    inputs, classes = pictures(HELD_OUT_PICTURES, random)
    right = int((network(inputs).argmax(dim=1) == classes).sum())
    print(f"{right} of {HELD_OUT_PICTURES} held-out pictures are named rightly")

    (FOLDER / "shapes.pte").write_bytes(export(network))
    (FOLDER / "labels.txt").write_text("".join(f"{name}\n" for name in SHAPES))
    draw("star", 160, random).save(FOLDER / "star.png", optimize=True)


if __name__ == "__main__":
    main()
