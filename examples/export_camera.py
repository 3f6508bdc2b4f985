"""Exports the model that camera.c starts with. It turns an RGBA frame into a classifier's input.

python examples/export_camera.py WIDTH HEIGHT SIDE frame.pte
"""

import sys
from pathlib import Path
from typing import Any

import torch
from executorch.exir import to_edge

width, height, side = map(int, sys.argv[1:4])
MEAN = torch.tensor([0.485, 0.456, 0.406]).reshape(3, 1, 1)  # ImageNet's.
STD = torch.tensor([0.229, 0.224, 0.225]).reshape(3, 1, 1)


class Frame(torch.nn.Module):  # type: ignore[misc]
    def forward(self, rgba: Any) -> Any:
        planes = rgba[None, :, :, :3].permute(0, 3, 1, 2).contiguous().float() / 255
        small = torch.nn.functional.interpolate(planes, (side, side), mode="bilinear")
        return (small - MEAN) / STD


traced = torch.export.export(Frame(), (torch.zeros(height, width, 4, dtype=torch.uint8),))
Path(sys.argv[4]).write_bytes(to_edge(traced).to_executorch().buffer)
