"""Checks a .pte that was lowered for an iPhone against PyTorch, on a machine with no Core ML.

    pip install pteron executorch pytest
    pytest examples/test_iphone_model.py

Put your own network in `network`. This finds what the export got wrong, and what storing weights
as float16 costs. It does not find what computing in float16 costs, since Pteron uses float32.
"""

from pathlib import Path

import coremltools as ct
import numpy as np
import pytest
import torch
from executorch.backends.apple.coreml.compiler import CoreMLBackend
from executorch.backends.apple.coreml.partition import CoreMLPartitioner
from executorch.exir import to_edge_transform_and_lower

import pteron

SHAPE = (1, 3, 32, 32)


@pytest.fixture(scope="module")
def network() -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Conv2d(3, 16, 3, stride=2),
        torch.nn.BatchNorm2d(16),
        torch.nn.Hardswish(),
        torch.nn.MaxPool2d(3),
        torch.nn.Flatten(),
        torch.nn.Linear(16 * 5 * 5, 10),
    ).eval()


@pytest.fixture(scope="module")
def iphone_pte(network: torch.nn.Module, tmp_path_factory: pytest.TempPathFactory) -> Path:
    specs = CoreMLBackend.generate_compile_specs(minimum_deployment_target=ct.target.iOS17)
    program = to_edge_transform_and_lower(
        torch.export.export(network, (torch.zeros(SHAPE),)),
        partitioner=[CoreMLPartitioner(compile_specs=specs)],
    )
    path = tmp_path_factory.mktemp("iphone") / "network.pte"
    path.write_bytes(program.to_executorch().buffer)
    return path


def test_the_network_was_lowered_to_core_ml(iphone_pte: Path) -> None:
    assert b"CoreMLBackend" in iphone_pte.read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_it_answers_as_pytorch_does(network: torch.nn.Module, iphone_pte: Path, seed: int) -> None:
    picture = torch.randn(SHAPE, generator=torch.Generator().manual_seed(seed))
    (scores,) = pteron.load(iphone_pte).session().run(picture.numpy())
    np.testing.assert_allclose(scores, network(picture).detach().numpy(), atol=5e-3)
