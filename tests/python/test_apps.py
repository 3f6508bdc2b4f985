"""Pteron inside C programs: their memory, their threads, and every allocation failing.

PTERON_APPS names another build folder for the programs, such as one with a sanitizer.
"""

import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest

import pteron
from command import BUILD, DEMO_MODEL, ROOT, execute
from writers import formats, programs
from writers.running import DEVICES, floats

APPS = Path(os.environ.get("PTERON_APPS", BUILD)) / "tests" / "apps"
SHARED = ROOT.parent / "shared"
LOADS = os.environ.get("PTERON_LOADS", "5")


def with_call(model, *arrays):
    """Leaves the inputs and the wanted output beside the model, as the programs read them."""
    Path(f"{model}.call").write_bytes(b"".join(array.tobytes() for array in arrays))
    return model


def demo(path):
    picture = floats(1, 3, 40, 40)
    (scores,) = pteron.load(DEMO_MODEL).session("reference").run(picture)
    return with_call(shutil.copy(DEMO_MODEL, path), picture, scores)


def stateful(path):
    return with_call(
        programs.running_total().save(path), np.float32([10, 20]), np.float32([11, 22])
    )


def written(writer, path):
    return with_call(writer(path), formats.X, formats.Y)


@pytest.fixture(params=[*formats.WRITERS, stateful, demo])
def model(request, tmp_path):
    make, path = request.param, tmp_path / "model"
    return written(make, path) if make in formats.WRITERS else make(path)


def test_any_allocation_may_fail(model):
    assert int(execute(APPS / "failures", "cpu", model).stdout) > 20


def test_a_session_fits_exactly_the_blocks_that_were_measured(model):
    weights, activations, state, scratch = map(int, execute(APPS / "pools", model).stdout.split())
    session = pteron.load(model).session()
    assert (weights > 0, state > 0) == (not session.state(), bool(session.state()))
    assert activations > 0
    assert scratch > 0


@pytest.mark.parametrize("device", DEVICES)
def test_threads_load_and_run_files_of_every_format(tmp_path, device):
    models = [written(each, tmp_path / each.__name__) for each in formats.WRITERS]
    assert int(execute(APPS / "threads", device, 5, *models, *models).stdout) > 0


def test_threads_share_a_network(tmp_path):
    assert int(execute(APPS / "threads", "cpu", 10, *[demo(tmp_path / "demo")] * 4).stdout) > 0


@pytest.fixture(scope="module")
def apple_files(tmp_path_factory):
    """Add, mul and the full-size MobileNetV3, as ExecuTorch lowers them for Core ML."""
    folder, files = tmp_path_factory.mktemp("apple"), []
    for archive in SHARED / "cases/seeds.tar.xz", SHARED / "zoo/mobilenet_v3_small.tar.xz":
        with tarfile.open(archive) as opened:
            wanted = [each for each in opened if each.name.endswith(("/coreml.pte", "/io.npz"))]
            opened.extractall(folder, wanted, filter="data")
    for name, prefix in ("add", "c0_"), ("mul", "c0_"), ("mobilenet_v3_small", ""):
        (path,) = folder.glob(f"**/{name}/coreml.pte")
        arrays = np.load(path.with_name("io.npz"))
        files.append(with_call(path, *(arrays[k] for k in sorted(arrays) if k.startswith(prefix))))
    return files


@pytest.mark.skipif(not SHARED.is_dir(), reason="the files are in ../shared")
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "threads", [[0, 1, 2], [2, 2], [0, 1, 2, 2] * 4], ids=["each", "same", "sixteen"]
)
def test_threads_keep_apples_files_in_fifty_megabytes(apple_files, device, threads):
    if device != "cpu" and len(threads) > 3 and "PTERON_LOADS" not in os.environ:
        pytest.skip("too slow for a software driver")
    models = [apple_files[index] for index in threads]
    assert 0 < int(execute(APPS / "threads", device, LOADS, *models).stdout) <= 50_000_000
