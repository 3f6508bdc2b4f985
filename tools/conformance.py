"""Runs each line of tests/conformance.txt, or of another such file, through check.py.

Vulkan runs under the validation layer, and any message from it is a failure.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYER = "VK_LAYER_KHRONOS_validation"
ENVIRONMENT = os.environ | {
    "VK_INSTANCE_LAYERS": LAYER,
    "VK_LAYER_SETTINGS_PATH": str(ROOT / "tests" / "vk_layer_settings.txt"),
}


def require_layer() -> None:
    """The loader goes on without a layer that it cannot find, which would pass for silence."""
    listing = subprocess.run(
        [ROOT / "build" / "pteron", "devices"],
        env=ENVIRONMENT | {"VK_LOADER_DEBUG": "layer"},
        capture_output=True,
        text=True,
        check=True,
    )
    if not re.search(f'Insert instance layer "?{LAYER}', listing.stderr):
        sys.exit(f"{LAYER} did not load. Install it (on Debian: vulkan-validationlayers).")


def passes(checker: Path, line: str) -> bool:
    print(f"\ncheck.py {line}", flush=True)
    done = subprocess.run(
        [sys.executable, checker, *shlex.split(line)],
        cwd=ROOT,
        env=ENVIRONMENT,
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
    require_layer()
    lines = arguments.lines.read_text().splitlines()
    commands = [line for line in lines if line and not line.startswith("#")]
    if failed := [line for line in commands if not passes(checker, line)]:
        sys.exit("\n".join(f"failed: check.py {line}" for line in failed))


if __name__ == "__main__":
    main()
