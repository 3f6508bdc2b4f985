"""The examples that need no exporter."""

import os
import sys

import numpy as np
import pytest

import pteron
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


def test_no_heap_leaves_the_heap_alone_after_start_up(tmp_path):
    frames = np.random.default_rng(0).standard_normal((20, 1, 3, 40, 40), np.float32)
    counting = os.environ | {"LD_PRELOAD": str(BUILD / "tests/apps/libcount_mallocs.so")}

    def run(given):
        (tmp_path / "frames").write_bytes(given.tobytes())
        with (tmp_path / "frames").open("rb") as stream:
            return execute(BUILD / "examples" / "no_heap", DEMO_MODEL, stdin=stream, env=counting)

    idle, busy, session = run(frames[:0]), run(frames), pteron.load(DEMO_MODEL).session()
    assert busy.stdout.splitlines()[1:] == [f"class {session.run(x)[0].argmax()}" for x in frames]
    assert int(busy.stderr) == int(idle.stderr) > 0
