"""Points the tests at the library in build/, unless PTERON_LIBRARY names another."""

import os
from pathlib import Path

os.environ.setdefault("PTERON_LIBRARY", str(Path(__file__).parents[1] / "build" / "libpteron.so"))
