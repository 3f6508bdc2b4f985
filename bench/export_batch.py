"""Exports the zoo's ResNet-50 at batch 32 for gpu.py, with the zoo's own tools and weights."""

import argparse
import runpy
import sys
from pathlib import Path

import numpy as np
import torch

BATCH = 32


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tools", type=Path, help="holds the zoo.py that made the zoo")
    parser.add_argument("zoo", type=Path, help="where the model's folder goes")
    options = parser.parse_args()
    sys.path.insert(0, str(options.tools))
    maker = runpy.run_path(str(options.tools / "zoo.py"))

    model, (image,) = maker["build"]("resnet50")
    images = torch.cat([image.flatten().roll(n).view_as(image) for n in range(BATCH)])
    folder = options.zoo / f"resnet50_batch{BATCH}"
    folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        np.savez(folder / "io.npz", in0=images.numpy(), out0=model(images).numpy())
        maker["export"](model, (images,), "xnnpack", folder)


if __name__ == "__main__":
    main()
