"""Watches resident memory over many loads, and over many runs with changing shapes."""

import argparse
import resource
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

import page
import pteron

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

from writers import pte  # noqa: E402

ROWS, WIDTH = 200, 64


def resident_kilobytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024


def write_dynamic_model(path: Path) -> Path:
    """Three layers over any number of rows, which makes far more shapes than a session keeps."""
    program, rng = pte.Program(), np.random.default_rng(0)
    m = program.method()
    x = m.input(np.float32, (ROWS, WIDTH), dynamism=pte.BOUNDED)
    for _ in range(3):
        weights = m.constant(rng.standard_normal((WIDTH, WIDTH), np.float32))
        x = m.call("aten::mm.out", x, weights, out=m.like(x))
        x = m.call("aten::_softmax.out", x, 1, False, out=m.like(x))
    m.output(x)
    program.save(path)
    return path


def watch(name: str, count: int, action: Callable[[], object]) -> list[str]:
    sizes = []
    for _ in range(10):
        for _ in range(count // 10):
            action()
        sizes.append(resident_kilobytes())
    return [f"{count:,} {name}", *(f"{size:,}" for size in (sizes[0], sizes[4], sizes[-1]))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--loads", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=100_000)
    page.add_options(parser)
    options = parser.parse_args()

    def start(path: Path) -> pteron.Session:
        return pteron.load(path).session(options.device, options.threads)

    rng = np.random.default_rng(0)
    picture, rows = np.ones((1, 3, 40, 40), np.float32), np.ones((ROWS, WIDTH), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        session = start(write_dynamic_model(Path(folder, "dynamic.pte")))
        results = [
            watch("loads", options.loads, lambda: start(ROOT / "demo/shapes.pte").run(picture)),
            watch("runs", options.runs, lambda: session.run(rows[: rng.integers(1, ROWS)])),
        ]
    headings = ["Resident kB", "After a tenth", "After half", "At the end"]
    page.publish("soak", page.table(headings, results), options)


if __name__ == "__main__":
    main()
