"""What `make wheels` leaves in dist/, and pip's other ways in, away from the checkout."""

import os
import re
import shutil
import sys
import tarfile
import zipfile

import pytest

from command import DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, ROOT, execute, top_labels

PROCESSORS = os.environ.get("WHEELS", "x86_64 aarch64").split()
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
DEMO = ["run", DEMO_MODEL.name, DEMO_PICTURE.name, "--labels", DEMO_LABELS.name]
SCRIPT = """
import importlib.resources, sys, pteron
model = pteron.load("shapes.pte")
(scores,) = model.session(sys.argv[1]).run(model.picture("star.png"))
print(open("labels.txt").read().split()[scores.argmax()])
assert pteron.__file__.startswith(sys.prefix)
assert (importlib.resources.files(pteron) / "py.typed").is_file()
"""


def wheel(processor):
    (path,) = (ROOT / "dist").glob(f"pteron-*-py3-none-manylinux*_{processor}.whl")
    return path


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    for path in DEMO_MODEL, DEMO_PICTURE, DEMO_LABELS:
        shutil.copy(path, tmp_path)
    monkeypatch.chdir(tmp_path)
    for name in "PYTHONPATH", "PTERON_LIBRARY":
        monkeypatch.delenv(name, raising=False)


def install(*requirements):
    execute(sys.executable, "-m", "venv", "clean")
    execute("clean/bin/pip", "install", "--no-compile", *requirements)


def assert_names_the_star(device):
    assert top_labels(execute("clean/bin/pteron", *DEMO, "--device", device).stdout)[0] == "star"
    assert execute("clean/bin/python", "-c", SCRIPT, device).stdout == "star\n"


def test_the_wheel_runs_on_both_devices():
    install(f"{wheel(os.uname().machine)}[pictures]")
    assert_names_the_star("cpu")
    assert_names_the_star("vulkan")


def test_a_clone_installs_and_without_a_shader_compiler_has_the_cpu(monkeypatch):
    monkeypatch.setenv("CMAKE_ARGS", "-DPTERON_GLSLC=OFF")
    monkeypatch.setenv("SKBUILD_CMAKE_BUILD_TYPE", "Debug")  # It compiles in a third of the time.
    install(f"git+{ROOT.as_uri()}", "pillow")
    assert_names_the_star("cpu")
    refusal = execute("clean/bin/pteron", *DEMO, "--device", "vulkan", code=1).stderr
    assert "has no Vulkan back end" in refusal


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_wheel_runs_on_the_oldest_c_library(processor):
    assert int(re.search(r"manylinux_2_(\d+)", wheel(processor).name)[1]) <= 28
    with zipfile.ZipFile(wheel(processor)) as archive:
        archive.extractall("wheel")
        (command,) = (name for name in archive.namelist() if name.endswith("/scripts/pteron"))
    libraries = ROOT / ".venv" / "sysroots" / f"{processor}-conda-linux-gnu" / "sysroot" / "lib64"
    loader = [f"qemu-{processor}", libraries / LOADERS[processor], "--library-path", libraries]
    done = execute(*loader, f"wheel/{command}", *DEMO)
    assert top_labels(done.stdout)[0] == "star"


@pytest.mark.parametrize("processor", PROCESSORS)
def test_a_wheel_has_the_licences_of_what_it_holds(processor):
    with zipfile.ZipFile(wheel(processor)) as archive:
        names = {name.partition("/licenses/")[2] for name in archive.namelist()}
    assert names >= {"LICENSE", "LICENSE.jsmn", "LICENSE.stb", "LICENSE.xxhash"}


def test_the_sdist_has_every_source_and_nothing_else():
    (path,) = (ROOT / "dist").glob("pteron-*.tar.gz")
    with tarfile.open(path) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names == {"PKG-INFO", *execute("git", "-C", ROOT, "ls-files").stdout.splitlines()}
