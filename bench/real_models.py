"""Runs models with their real weights as portable and as XNNPACK programs.

Both must match PyTorch, and then they are timed side by side. A model that the cache lacks is
downloaded and exported first.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import page
import pteron
from catalog import CACHE
from measure import checked_error, race, read_call
from runtimes import Entrant

MODELS = ("vit", "minilm", "whisper_encoder")
FILES = ("portable.pte", "xnnpack.pte")
EXPORTER = Path(__file__).with_name("export_real_models.py")


def worst_error(path: Path, threads: int) -> float:
    """Over every call in the file's folder, all through one session."""
    session = pteron.load(path).session(threads=threads)
    calls = map(read_call, sorted(path.parent.glob("io*.npz")))
    return max(checked_error(session.run(*call.inputs), call, path) for call in calls)


def measure_model(model: str, options: argparse.Namespace) -> list[str]:
    paths = [options.cache / model / name for name in FILES]
    if not all(path.exists() for path in paths):
        subprocess.run([sys.executable, EXPORTER, options.cache, model], check=True)
    errors = [f"{worst_error(path, options.threads):.1e}" for path in paths]
    call = read_call(options.cache / model / "io.npz")
    entries = [(Entrant("Pteron", path, options.threads), call) for path in paths]
    portable, xnnpack = (result.milliseconds for result in race(entries, options.rounds))
    return [model, *errors, f"{portable:.2f}", f"{xnnpack:.2f}", f"{portable / xnnpack:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS, help=", ".join(MODELS))
    parser.add_argument("--cache", type=Path, default=CACHE)
    page.add_options(parser)
    options = parser.parse_args()
    headings = ["Model", "Portable error", "XNNPACK error", "Portable", "XNNPACK", "Ratio"]
    rows = [measure_model(model, options) for model in options.models]
    text = f"{page.conditions(options)}\n\n{page.table(headings, rows)}"
    page.publish("real_models", text, options)


if __name__ == "__main__":
    main()
