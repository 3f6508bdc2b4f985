"""Prewarming, purging, and a machine on which Vulkan's loader cannot be opened."""

import os
import sys

import numpy as np
import pytest

from command import BUILD, DEMO_MODEL, execute
from writers import programs
from writers.running import load

SCRIPT = """
import pteron, command
model = pteron.load(command.DEMO_MODEL)
try:
    model.session(device="vulkan")
except pteron.Error as error:
    print(error.status.name, error)
device = model.session(device="auto").device
print(device.name, device.reason)
"""


def test_no_loader_is_an_error_and_leaves_auto_the_cpu(tmp_path):
    for name in ("libvulkan.so.1", "libvulkan.so"):
        (tmp_path / name).write_text("not a library")
    paths = {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = execute(sys.executable, "-c", SCRIPT, env=os.environ | paths)
    why = "the Vulkan loader, libvulkan.so.1, is not installed"
    assert done.stdout.splitlines() == [f"NO_DEVICE {why}", f"cpu {why}"]
    done = execute(BUILD / "pteron", "run", "--device", "auto", DEMO_MODEL, env=os.environ | paths)
    assert done.stderr == f"pteron: auto took the CPU: {why}\n"


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_prewarming_and_purging_leave_the_results_as_they_were(device):
    session = load(programs.running_total()).session(device=device)
    x = np.array([10, 20], np.float32)
    session.prewarm()
    session.prewarm(x)
    assert session.steps()
    session.purge()
    assert session.run(x)[0].tolist() == [11, 22]
    assert session.read_state("calls").tolist() == [1]
    assert session.device.reason is None
