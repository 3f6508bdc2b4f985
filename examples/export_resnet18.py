"""Exports timm's ResNet-18 for XNNPACK: writes resnet18.pte and resnet18.txt, its labels.

python examples/export_resnet18.py [FOLDER]
pteron run resnet18.pte photo.jpg --labels resnet18.txt
"""

import sys
from pathlib import Path

import timm
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
folder.mkdir(parents=True, exist_ok=True)

network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
traced = torch.export.export(network, (torch.zeros(1, 3, 224, 224),))
lowered = to_edge_transform_and_lower(traced, partitioner=[XnnpackPartitioner()])
(folder / "resnet18.pte").write_bytes(lowered.to_executorch().buffer)

imagenet = timm.data.ImageNetInfo()
labels = [imagenet.index_to_description(index) for index in range(imagenet.num_classes())]
(folder / "resnet18.txt").write_text("".join(f"{label}\n" for label in labels))
