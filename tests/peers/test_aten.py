"""The ATen table against PyTorch, and against the lists of operators that it must cover."""

from importlib.resources import files

import pytest
import torch
import yaml
from executorch.exir.passes.executorch_prim_ops_registry import _EXECUTORCH_SYM_OPS

from operators.aten import names
from peers.aten_oracle import Call, find
from peers.aten_samples import SAMPLES

# The program importer has these, since they are about memory.
INTRINSICS = {"executorch_prim::et_view", "executorch_prim::et_copy_index"}

# PyTorch has no answer to compare with, so tests/python/test_aten.py has these.
TESTED_WITHOUT_PYTORCH = {
    *(f"aten::{name}" for name in ["empty", "empty_strided", "rand", "randn", "randperm"]),
    *(
        f"aten::sym_{name}"
        for name in ["is_contiguous", "numel", "size", "storage_offset", "stride"]
    ),
    *(f"quantized_decomposed::{name}" for name in ["add", "mixed_linear", "mixed_mm"]),
    *(name for name in names() if name.startswith("executorch_prim::")),
    "aten::_local_scalar_dense",
    "aten::sym_constrain_range",
    "aten::sym_constrain_range_for_size",
    "dim_order_ops::_empty_dim_order",
}


@pytest.mark.parametrize("form", ["static", "bounded", "constant"])
@pytest.mark.parametrize("name", sorted(SAMPLES))
def test_matches_pytorch(name, form, tmp_path):
    for number, (overload, args, kwargs) in enumerate(SAMPLES[name]):
        call = Call(find(overload), args, kwargs)
        call.check(tmp_path / f"{number}.pte", form, ["reference", "cpu"])


def test_every_operator_has_a_numeric_test():
    assert names() == SAMPLES.keys() | TESTED_WITHOUT_PYTORCH


@pytest.mark.parametrize(
    ("listing", "count"), [("portable/functions.yaml", 209), ("quantized/quantized.yaml", 19)]
)
def test_covers_the_kernels_of_executorch(listing, count):
    entries = yaml.safe_load((files("executorch") / "kernels" / listing).read_text())
    listed = [(e.get("op") or e["func"]).partition("(")[0].partition(".")[0] for e in entries]
    assert len(listed) == count
    assert {name if "::" in name else f"aten::{name}" for name in listed} - names() == set()


def test_covers_the_scalar_operators_of_executorch():
    listed = {op._schema.name for op in _EXECUTORCH_SYM_OPS}
    assert len(listed) > 20
    assert listed - names() - INTRINSICS == set()


def test_covers_core_aten():
    schemas = [s for s in torch._C._jit_get_all_schemas() if s.name.startswith("aten::")]
    core = {s.name for s in schemas if torch.Tag.core in find(f"{s.name}.{s.overload_name}").tags}
    assert len(core) > 150
    assert {
        name for name in core if not {name.removesuffix("_"), f"{name}_copy"} & names()
    } == set()
