"""Collects the tests of examples/test_iphone_model.py, with their fixtures."""

import runpy
from pathlib import Path

example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "test_iphone_model.py"))
globals().update({name: value for name, value in example.items() if not name.startswith("__")})
