"""The examples that export a model, against PyTorch."""

import re
import runpy
import sys

import ml_dtypes
import numpy as np
import pytest
import timm
import torch
from PIL import Image

import pteron
from command import BUILD, ROOT, execute, run, top_labels
from writers import programs
from writers.pte import BFLOAT16

PHOTOS = ROOT.parent / "shared" / "models" / "inputs"


def run_example(name, *arguments):
    """Returns its variables. It runs in this process, which has already imported PyTorch."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", [name, *map(str, arguments)])
        return runpy.run_path(str(ROOT / "examples" / name))


@pytest.fixture(scope="module")
def resnet18(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resnet18")
    return folder, run_example("export_resnet18.py", folder)["network"]


@pytest.mark.skipif(not PHOTOS.is_dir(), reason="the photos are in ../shared")
@pytest.mark.parametrize("device", ["cpu", "vulkan"])
@pytest.mark.parametrize(
    ("photo", "subject"), [("chelsea_cat.png", r"\bcat\b"), ("coffee.png", r"^(espresso|cup)$")]
)
def test_resnet18_names_a_photo_as_pytorch_does(resnet18, device, photo, subject):
    folder, network = resnet18
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    with Image.open(PHOTOS / photo) as picture, torch.no_grad():
        want = network(transform(picture)[None]).numpy()
    model, labels = folder / "resnet18.pte", folder / "resnet18.txt"
    text, got = run(model, PHOTOS / photo, "--labels", labels, "--device", device)
    assert got.argmax() == want.argmax()
    assert re.search(subject, top_labels(text)[0])


def test_the_exported_custom_operator_runs_from_c_and_python(tmp_path, capsys):
    path = tmp_path / "custom_op.pte"
    network = (exporter := run_example("export_custom_op.py", path))["Network"]()
    want = network(torch.tensor([-10.0, 0, 1, 10])).numpy()
    exporter["library"]._destroy()
    capsys.readouterr()
    run_example("custom_op.py", path)
    for text in capsys.readouterr().out, execute(BUILD / "examples" / "custom_op", path).stdout:
        np.testing.assert_allclose(np.array(text.split(), float), want, atol=1e-4)


def test_bfloat16_is_that_of_ml_dtypes(tmp_path):
    x = np.array([1.5, -3e38, 1e-3], ml_dtypes.bfloat16)
    model = programs.identity(BFLOAT16, x.shape).save(tmp_path / "m.pte")
    np.testing.assert_array_equal(
        pteron.load(model).session().run(x[::-1])[0], x[::-1], strict=True
    )
    np.save(tmp_path / "x.npy", x)
    np.testing.assert_array_equal(run(model, tmp_path / "x.npy")[1].view(x.dtype), x)
