"""What `make windows` cross-compiles, under Wine."""

import os
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import pteron
from command import DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, ROOT, execute, top_labels
from writers import formats

BUILD = ROOT / "build-windows"
CHECKER = ROOT.parent / "shared" / "tools" / "check.py"

# Debian's Wine fails about one start in a thousand, when a randomly placed heap takes an address
# that Windows reserves.
WINE = ["setarch", "--addr-no-randomize", "wine"]
COMMAND = [*WINE, str(BUILD / "pteron.exe")]


@pytest.fixture(scope="module", autouse=True)
def wine():
    """One server stays up, since each that a command started would hold that command's pipes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WINEPREFIX", str(BUILD / "wine"))
        patch.setenv("WINEDEBUG", "-all")
        patch.setenv("LC_ALL", "C.UTF-8")
        (BUILD / "wine").mkdir(exist_ok=True)
        subprocess.run(["wineserver", "--persistent=300"], check=True)
        subprocess.run([*WINE, "wineboot"], check=True)
        yield
        subprocess.run(["wineserver", "--kill"], check=True)


@pytest.fixture
def folder(tmp_path):
    """Its name is in no single code page, and has a letter that takes two units of UTF-16."""
    (folder := tmp_path / "größe 模型 𝛑").mkdir()
    return folder


def test_the_command_takes_any_path(folder):
    model, picture, labels = (
        shutil.copy(path, folder) for path in (DEMO_MODEL, DEMO_PICTURE, DEMO_LABELS)
    )
    done = execute(*COMMAND, "run", model, picture, "--labels", labels, "--out", folder / "ü")
    assert top_labels(done.stdout)[0] == "star"
    assert str(picture) in done.stdout
    assert np.load(folder / "ü" / "output0.npy").shape == (1, 8)


@pytest.mark.parametrize("write", formats.WRITERS)
def test_every_format_runs(folder, write):
    np.save(folder / "x.npy", formats.X)
    execute(*COMMAND, "run", write(folder / "model"), folder / "x.npy", "--out", folder)
    np.testing.assert_allclose(np.load(folder / "output0.npy"), formats.Y, atol=1e-5)


def test_a_missing_file_is_named(folder):
    done = execute(*COMMAND, "run", folder / "absent.pte", code=1)
    assert f"cannot read '{folder}/absent.pte'" in done.stderr


def test_a_program_links_the_dll(folder):
    program = folder.parent / "minimal.exe"
    source = ROOT / "examples" / "minimal.c"
    compiler = "x86_64-w64-mingw32-gcc-posix"
    execute(compiler, source, f"-I{ROOT}/include", BUILD / "libpteron.dll.a", "-o", program)
    done = execute(*WINE, program, DEMO_MODEL, env=os.environ | {"WINEPATH": str(BUILD)})
    (scores,) = pteron.load(DEMO_MODEL).session().run(np.zeros((1, 3, 40, 40), np.float32))
    assert float(done.stdout) == pytest.approx(scores.flat[0], rel=1e-4)


def test_the_dll_needs_only_the_system():
    lines = execute("x86_64-w64-mingw32-objdump", "-p", BUILD / "libpteron.dll").stdout.splitlines()
    needed = {line.split()[-1] for line in lines if "DLL Name:" in line}
    assert needed == {"KERNEL32.dll", "msvcrt.dll"}


@pytest.mark.skipif(not CHECKER.exists(), reason="the cases are in ../shared")
def test_the_seeds_pass():
    known = ROOT / "tests" / "known-exporter-faults.tsv"
    execute(sys.executable, CHECKER, "seeds", "--known", known, "--cli", shlex.join(COMMAND))
