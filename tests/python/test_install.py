"""`cmake --install`, and a program built against what it leaves."""

import os

import numpy as np
import pytest

import pteron
from command import BUILD, DEMO_MODEL, ROOT, execute

PROGRAM = ROOT / "examples" / "minimal.c"
PROJECT = f"""
cmake_minimum_required(VERSION 3.21)
project(app C)
find_package(pteron 0.1 REQUIRED)
foreach(library pteron static)
  add_executable(with_${{library}} {PROGRAM})
  target_link_libraries(with_${{library}} pteron::${{library}})
endforeach()
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after it is installed."""
    folder = tmp_path_factory.mktemp("install")
    execute("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def assert_runs(program, **options):
    (scores,) = pteron.load(DEMO_MODEL).session().run(np.zeros((1, 3, 40, 40), np.float32))
    printed = execute(program, DEMO_MODEL, **options).stdout
    assert float(printed) == pytest.approx(scores.flat[0], rel=1e-5)


@pytest.mark.parametrize("linking", [[], ["--static"]], ids=["shared", "static"])
def test_a_program_builds_with_pkg_config(prefix, tmp_path, linking):
    (libraries,) = (path.parents[1] for path in prefix.glob("**/pteron.pc"))
    found = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    flags = execute(
        "pkg-config", *linking, "--cflags", "--libs", "pteron", env=found
    ).stdout.split()
    if linking:
        flags = ["-l:libpteron.a" if flag == "-lpteron" else flag for flag in flags]
    execute("cc", PROGRAM, *flags, "-o", tmp_path / "app")
    assert_runs(tmp_path / "app", env={} if linking else {"LD_LIBRARY_PATH": str(libraries)})


def test_a_program_builds_with_cmake(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    execute("cmake", "-G", "Ninja", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}")
    execute("cmake", "--build", tmp_path / "b")
    assert_runs(tmp_path / "b" / "with_pteron")
    assert_runs(tmp_path / "b" / "with_static")


@pytest.mark.parametrize(("name", "table"), [("libpteron.so", "-D"), ("libpteron.a", "-g")])
def test_only_the_public_functions_are_exported(prefix, name, table):
    (library,) = prefix.glob(f"**/{name}")
    lines = execute("nm", table, "--defined-only", library).stdout.splitlines()
    symbols = [line.split()[2] for line in lines if len(line.split()) == 3]
    assert "pteron_session_run" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("pteron_")] == []


def test_the_command_is_installed(prefix):
    assert "cpu" in execute(prefix / "bin" / "pteron", "devices").stdout
