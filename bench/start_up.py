"""What a short job pays: the demo as a whole process, and importing the package."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import page

ROOT = Path(__file__).resolve().parents[1]
DEMO = ["build/pteron", "run", "demo/shapes.pte", "demo/star.png", "--labels", "demo/labels.txt"]
IMPORT = """
import time, numpy
start = time.perf_counter()
import pteron
print(time.perf_counter() - start)
"""


def demo(threads: int) -> float:
    start = time.perf_counter()
    subprocess.run([*DEMO, f"--threads={threads}"], cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def importing() -> float:
    """From compiled modules, as pip leaves them."""
    compiled = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    return float(subprocess.check_output([sys.executable, "-c", IMPORT], env=compiled))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    page.add_options(parser)
    options = parser.parse_args()
    rounds = [(demo(options.threads), importing()) for _ in range(options.rounds)]
    whole, package = (1e3 * statistics.median(times) for times in zip(*rounds, strict=True))
    rows = [
        ["The command of `make demo`, as a whole process", "under 20", f"{whole:.1f}"],
        ["`import pteron`, after NumPy", "under 30", f"{package:.1f}"],
    ]
    table = page.table(["Job", "Wanted", "Measured"], rows)
    page.publish("start_up", f"{page.conditions(options, 'milliseconds')}\n\n{table}", options)


if __name__ == "__main__":
    main()
