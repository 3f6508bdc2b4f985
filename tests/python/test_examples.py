"""The examples that need no exporter."""

import os
import sys

import numpy as np
import pytest

from command import BUILD, DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, ROOT, execute
from writers import programs


def test_classify_names_the_demos_picture():
    star = DEMO_LABELS.read_text().splitlines().index("star")
    done = execute(BUILD / "examples" / "classify", DEMO_MODEL, DEMO_PICTURE)
    assert done.stdout.startswith(f"class {star},")


def test_classify_reports_the_librarys_error():
    done = execute(BUILD / "examples" / "classify", "absent.pte", DEMO_PICTURE, code=1)
    assert "absent.pte" in done.stderr


@pytest.mark.parametrize(
    "example",
    [[BUILD / "examples" / "custom_op"], [sys.executable, ROOT / "examples" / "custom_op.py"]],
    ids=["c", "python"],
)
def test_custom_op_caps_its_input(tmp_path, example):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    done = execute(*example, programs.soft_cap().save(tmp_path / "m.pte"), env=environment)
    want = 5 * np.tanh(2 * np.array([-10, 0, 1, 10]) / 5)
    np.testing.assert_allclose(np.array(done.stdout.split(), float), want, atol=1e-4)
