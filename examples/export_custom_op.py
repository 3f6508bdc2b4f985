"""Exports a program that calls an operator of its own, for custom_op.c and custom_op.py to run.

python examples/export_custom_op.py custom_op.pte
"""

import sys
from pathlib import Path
from typing import Any

import torch
from executorch.exir import to_edge

# A program calls the variant that writes into `out`, so both must be declared.
library = torch.library.Library("my_ops", "DEF")
library.define("soft_cap(Tensor x, float cap) -> Tensor")
library.define("soft_cap.out(Tensor x, float cap, *, Tensor(a!) out) -> Tensor(a!)")
library.impl("soft_cap", lambda x, cap: cap * torch.tanh(x / cap), "CompositeExplicitAutograd")


class Network(torch.nn.Module):  # type: ignore[misc]
    def forward(self, x: Any) -> Any:
        return torch.ops.my_ops.soft_cap(x + x, 5.0)


traced = torch.export.export(Network(), (torch.zeros(4),))
Path(sys.argv[1]).write_bytes(to_edge(traced).to_executorch().buffer)
