"""Checks that includes flow one way through src/, and that no source file is too long."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCES = ("*.c", "*.h", "*.comp", "*.glsl", "*.py")
MOST_LINES = 1000

# The folders of src/ that each may include from, beside its own. The command and the examples
# may include from none.
MAY_INCLUDE: dict[str, set[str]] = {
    "base": set(),
    "graph": {"base"},
    "format": {"base", "graph"},
    "passes": {"base", "graph"},
    "plan": {"base", "graph"},
    "cpu": {"base", "graph", "plan"},
    "vulkan": {"base", "graph", "plan"},
    "runtime": {"base", "graph", "format", "passes", "plan", "cpu", "vulkan"},
}


def layer_of(path: Path) -> str | None:
    return path.parts[1] if path.parts[0] == "src" else None


def included(path: Path, name: str) -> Path | None:
    """The file of this repository that an #include in `path` reaches, if it is one."""
    candidates = (Path(os.path.normpath(folder / name)) for folder in (path.parent, Path("src")))
    return next((file for file in candidates if (ROOT / file).is_file()), None)


def faults(path: Path, text: str) -> Iterator[str]:
    lines = text.splitlines()
    if len(lines) > MOST_LINES:
        yield f"{path}: has {len(lines)} lines, want at most {MOST_LINES}"
    if path.parts[0] in ("tests", "fuzz"):
        return
    own = layer_of(path)
    allowed = {None, own, *MAY_INCLUDE.get(own or "", ())}
    for number, line in enumerate(lines, start=1):
        directive = re.match(r'\s*#\s*include\s*["<](.+?)[">]', line)
        target = included(path, directive[1]) if directive else None
        if target and layer_of(target) not in allowed:
            yield f"{path}:{number}: {own or path.parts[0]}/ may not include {target}"


def main() -> None:
    names = subprocess.check_output(["git", "ls-files", *SOURCES], cwd=ROOT, text=True).splitlines()
    found = [fault for name in names for fault in faults(Path(name), (ROOT / name).read_text())]
    if found:
        sys.exit("\n".join(found))


if __name__ == "__main__":
    main()
