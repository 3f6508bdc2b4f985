"""Runs each line of tests/conformance.txt, or of another such file, through check.py.

Vulkan runs under the validation layer, and any message from it is a failure. Below that lies the
layer of tests/c/mock, which does nothing unless a line begins by setting its variables.
"""

import argparse
import itertools
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ("VK_LAYER_KHRONOS_validation", "VK_LAYER_PTERON_mock")
ENVIRONMENT = os.environ | {
    "VK_INSTANCE_LAYERS": "VK_LAYER_PTERON_validated_mock",
    "VK_ADD_LAYER_PATH": str(ROOT / "build" / "tests" / "c" / "mock"),
    "VK_LAYER_SETTINGS_PATH": str(ROOT / "tests" / "vk_layer_settings.txt"),
}


def require_layers() -> None:
    """The loader goes on without a layer that it cannot find, which would pass for silence."""
    listing = subprocess.run(
        [ROOT / "build" / "pteron", "devices"],
        env=ENVIRONMENT | {"VK_LOADER_DEBUG": "layer"},
        capture_output=True,
        text=True,
        check=True,
    )
    for layer in LAYERS:
        if not re.search(f'Insert instance layer "?{layer}', listing.stderr):
            sys.exit(f"{layer} did not load. On Debian it needs vulkan-validationlayers.")


def passes(checker: Path, line: str) -> bool:
    print(f"\ncheck.py {line}", flush=True)
    words = shlex.split(line)
    settings = list(itertools.takewhile(re.compile("[A-Z_]+=").match, words))
    done = subprocess.run(
        [sys.executable, checker, *words[len(settings) :]],
        cwd=ROOT,
        env=ENVIRONMENT | dict(setting.split("=", 1) for setting in settings),
        stdout=subprocess.PIPE,
        text=True,
        errors="replace",
        check=False,
    )
    print(done.stdout, end="", flush=True)
    return done.returncode == 0 and not re.search("Validation (Error|Warning)", done.stdout)


def main() -> None:
    parser = argparse.ArgumentParser(description="Runs the conformance cases.")
    parser.add_argument("shared", type=Path, help="the folder that holds cases/ and tools/")
    parser.add_argument("lines", type=Path, nargs="?", default=ROOT / "tests" / "conformance.txt")
    arguments = parser.parse_args()
    checker = arguments.shared.resolve() / "tools" / "check.py"
    require_layers()
    lines = arguments.lines.read_text().splitlines()
    commands = [line for line in lines if line and not line.startswith("#")]
    if failed := [line for line in commands if not passes(checker, line)]:
        sys.exit("\n".join(f"failed: check.py {line}" for line in failed))


if __name__ == "__main__":
    main()
