"""Times Pteron beside its peers on the zoo's models."""

import argparse
import contextlib
import importlib.metadata
import statistics
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import page
from measure import Entrant, race
from runtimes import RUNTIMES

MODELS = (
    "mobilenet_v3_small",
    "mobilenet_v2",
    "efficientnet_b0",
    "resnet50",
    "vit_b_16",
    "minilm",
    "whisper_encoder",
)
PEERS = [name for name in RUNTIMES if name != "Pteron"]


@contextlib.contextmanager
def unpacked(zoo: Path, model: str) -> Iterator[Path]:
    if (zoo / model).is_dir():
        yield zoo / model
        return
    wanted = {"io.npz", *(runtime.file for runtime in RUNTIMES.values())}
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(zoo / f"{model}.tar.xz") as archive:
            for member in archive:
                name = Path(member.name).name
                if name in wanted and (contents := archive.extractfile(member)):
                    Path(folder, name).write_bytes(contents.read())
        yield Path(folder)


def time_model(model: str, options: argparse.Namespace) -> list[float]:
    """Pteron's time, then each peer's."""
    print(f"timing {model}", file=sys.stderr)
    with unpacked(options.zoo, model) as folder:
        entrants = [Entrant(name, folder / RUNTIMES[name].file) for name in ("Pteron", *PEERS)]
        return race(entrants, folder / "io.npz", options.threads, options.rounds)


def report(times: dict[str, list[float]]) -> str:
    def row(name: str, figures: list[float]) -> list[str]:
        ours, *theirs = figures
        cells = [cell for peer in theirs for cell in (f"{peer:.2f}", f"{peer / ours:.2f}")]
        return [name, f"{ours:.2f}", *cells]

    headings = ["Model", "Pteron"]
    for name in PEERS:
        headings += [f"{name} {importlib.metadata.version(RUNTIMES[name].package)}", "Speed-up"]
    means = [statistics.geometric_mean(column) for column in zip(*times.values(), strict=True)]
    rows = [row(model, figures) for model, figures in times.items()]
    return page.table(headings, [*rows, row("**Geometric mean**", means)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zoo", type=Path, help="holds MODEL.tar.xz, or those unpacked")
    parser.add_argument("models", nargs="*", default=MODELS, help=", ".join(MODELS))
    page.add_options(parser)
    options = parser.parse_args()
    times = {model: time_model(model, options) for model in options.models}
    page.publish("zoo", f"{page.conditions(options)}\n\n{report(times)}", options)


if __name__ == "__main__":
    main()
