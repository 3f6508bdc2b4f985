"""The XNNPACK importer's tables against the schemas in ExecuTorch's wheel."""

import re
from importlib.metadata import distribution

import pytest

from operators import c_table, xnnpack

SCHEMAS = ["schema.fbs", "runtime_schema.fbs"]


def members(schema, declaration):
    path = distribution("executorch").locate_file("executorch/backends/xnnpack/serialization")
    text = re.sub(r"//.*", "", (path / schema).read_text())
    body = re.search(rf"{declaration}\b[^{{]*\{{([^}}]*)\}}", text)[1]
    return [re.search(r"\w+", member)[0] for member in body.split(",") if member.strip()]


@pytest.mark.parametrize("schema", SCHEMAS)
def test_every_node_has_an_importer_under_its_own_tag(schema):
    nodes = [name.removeprefix("XNN") for name in members(schema, "union XNodeUnion")]
    assert len(nodes) >= 47
    assert list(xnnpack.sections()[0].supported)[: len(nodes)] == nodes


@pytest.mark.parametrize("schema", SCHEMAS)
def test_every_datatype_has_a_dtype(schema):
    dtypes = c_table("src/format/xnnpack/values.c", "stored_dtypes")
    assert len(dtypes) == len(members(schema, "enum XNNDatatype"))
