"""Times Pteron beside its peers, and says which of the project's goals hold."""

import argparse
import itertools
import statistics
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import chart
import machine
import page
from catalog import BATCHES, CACHE, LENGTHS, NETWORKS, SHIPPED, Catalog
from measure import Call, Result, cold_start, race
from runtimes import RUNTIMES, Entrant, version

PEERS = [name for name in RUNTIMES if name != "Pteron"]
BF16_ERROR = 0.05
MEAN = "**Geometric mean**"


@dataclass(frozen=True)
class Goal:
    name: str
    figure: float
    bound: float
    is_ceiling: bool = False

    def row(self) -> list[str]:
        holds = self.figure <= self.bound if self.is_ceiling else self.figure >= self.bound
        wanted = f"at {'most' if self.is_ceiling else 'least'} {self.bound:.2f}"
        return [self.name, wanted, f"{self.figure:.3f}", "yes" if holds else "**no**"]


@dataclass
class Bench:
    options: argparse.Namespace
    catalog: Catalog
    goals: list[Goal] = field(default_factory=list)

    def chosen(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if name in (self.options.models or [name])]

    def race(self, name: str, runtimes: Sequence[str], threads: int) -> dict[str, float]:
        """Milliseconds, by each of the runtimes that has a file of the model."""
        model = self.catalog.model(name)
        entrants = [Entrant(r, path, threads) for r, path in model.files.items() if r in runtimes]
        results = self.race_entrants(name, entrants, model.call)
        return {e.runtime: result.milliseconds for e, result in zip(entrants, results, strict=True)}

    def race_entrants(self, name: str, entrants: Sequence[Entrant], call: Call) -> list[Result]:
        results = race([(entrant, call) for entrant in entrants], self.options.rounds)
        times = (
            f"{entrant.runtime} {figure(result.milliseconds)} (error {result.error:.0e})"
            for entrant, result in zip(entrants, results, strict=True)
        )
        print(f"{name}: {', '.join(times)}", file=sys.stderr)
        return results


def figure(value: float) -> str:
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def mean_row(ratios: Iterable[float], before: int, after: int = 0) -> list[str]:
    return [MEAN, *[""] * before, f"**{statistics.geometric_mean(ratios):.2f}**", *[""] * after]


def best_peer(times: dict[str, float]) -> float:
    return min(time for runtime, time in times.items() if runtime != "Pteron")


def draw(times: dict[str, dict[str, float]], runtimes: Sequence[str], threads: int) -> None:
    speeds = {
        name: {runtime: best_peer(row) / time for runtime, time in row.items()}
        for name, row in times.items()
    }
    title = f"Speed in float32 on {threads} threads, where each model's fastest peer is 1"
    page.PAGE.with_suffix(".svg").write_text(chart.bars(title, runtimes, speeds))


def networks(bench: Bench, threads: int) -> tuple[str, dict[str, dict[str, float]], list[float]]:
    """The table of the float32 networks, their times, and Pteron's speed-ups."""
    runtimes = ["Pteron", *bench.options.peers]
    times = {name: bench.race(name, runtimes, threads) for name in bench.chosen(NETWORKS)}
    arithmetic, bandwidth = machine.arithmetic(threads), machine.bandwidth(threads)
    rows, ratios = [], []
    for name, row in times.items():
        size = bench.catalog.model(name).files["Pteron"].stat().st_size
        limit = max(NETWORKS[name] * 1e9 / arithmetic, size / bandwidth) * 1e3
        ratios.append(best_peer(row) / row["Pteron"])
        cells = [figure(row[runtime]) if runtime in row else "" for runtime in runtimes]
        share = f"{limit / row['Pteron']:.0%}"
        rows.append([name, *cells, f"{ratios[-1]:.2f}", figure(limit), share])
    headings = ["Model", *runtimes, "Speed-up", "Limit", "Share"]
    table = page.table(headings, [*rows, mean_row(ratios, len(runtimes), 2)])
    peaks = f"The machine's peaks: {arithmetic / 1e9:.0f} GFLOP/s and {bandwidth / 1e9:.1f} GB/s."
    return f"{table}\n\n{peaks}", times, ratios


def float32(bench: Bench) -> str:
    text, times, ratios = networks(bench, bench.options.threads)
    if bench.options.write:
        draw(times, ["Pteron", *bench.options.peers], bench.options.threads)
    bench.goals += [
        Goal("Float32, speed-up over the fastest peer", statistics.geometric_mean(ratios), 1.25),
        Goal("Float32, the least speed-up", min(ratios), 1),
    ]
    return text


def one_thread(bench: Bench) -> str:
    text, _, ratios = networks(bench, 1)
    bench.goals.append(Goal("Float32 on one thread", statistics.geometric_mean(ratios), 1.15))
    return text


def shipped(bench: Bench) -> str:
    rows, ratios = [], []
    for name in bench.chosen(SHIPPED):
        times = bench.race(name, list(RUNTIMES), bench.options.threads)
        (_, ours), (peer, theirs) = times.items()
        ratios.append(theirs / ours)
        rows.append([name, peer, figure(ours), figure(theirs), f"{ratios[-1]:.2f}"])
    bench.goals += [
        Goal("Int8 and MediaPipe, speed-up", statistics.geometric_mean(ratios), 1.2),
        Goal("Int8 and MediaPipe, the least speed-up", min(ratios), 1),
    ]
    headings = ["File", "Made for", "Pteron", "That runtime", "Speed-up"]
    return page.table(headings, [*rows, mean_row(ratios, 3)])


def start(bench: Bench) -> str:
    rows, delays, sizes = [], [], []
    for name in bench.chosen([*NETWORKS, *SHIPPED]):
        model, options = bench.catalog.model(name), bench.options
        entrants = [Entrant(*file, options.threads) for file in list(model.files.items())[:2]]
        ours, theirs = (cold_start(entrant, model.call, options.starts) for entrant in entrants)
        delay, size = ours.milliseconds / theirs.milliseconds, ours.megabytes / theirs.megabytes
        times = [figure(ours.milliseconds), figure(theirs.milliseconds), f"{delay:.2f}"]
        memory = [figure(ours.megabytes), figure(theirs.megabytes), f"{size:.2f}"]
        rows.append([name, entrants[1].runtime, *times, *memory])
        if entrants[1].runtime == "ExecuTorch":
            delays.append(delay)
            sizes.append(size)
    if delays:
        bench.goals += [
            Goal("First result over ExecuTorch's, the worst", max(delays), 1, True),
            Goal("Memory over ExecuTorch's", statistics.geometric_mean(sizes), 1, True),
            Goal("Memory over ExecuTorch's, the worst", max(sizes), 1.5, True),
        ]
    headings = [
        "File",
        "Made for",
        "Pteron, ms",
        "It, ms",
        "Ratio",
        "Pteron, MB",
        "It, MB",
        "Ratio",
    ]
    return page.table(headings, rows)


def batch(bench: Bench) -> str:
    files = [bench.catalog.scaling("resnet50_batches", size) for size in BATCHES]
    entries = [(Entrant("Pteron", path, bench.options.threads), call) for path, call in files]
    times = [result.milliseconds for result in race(entries, bench.options.rounds)]
    name = f"ResNet-50, batch {BATCHES[-1]} over batch {BATCHES[0]}"
    bench.goals.append(Goal(name, times[-1] / times[0], BATCHES[-1] / BATCHES[0], True))
    rows = [[str(n), figure(t), figure(t / n)] for n, t in zip(BATCHES, times, strict=True)]
    return page.table(["ResNet-50's batch", "Pteron", "For each picture"], rows)


def attention(bench: Bench) -> str:
    sizes = []
    for length in LENGTHS:
        path, call = bench.catalog.scaling("attention_lengths", length)
        sizes.append(cold_start(Entrant("Pteron", path, bench.options.threads), call, 1).megabytes)
    growth = max(longer / shorter for shorter, longer in itertools.pairwise(sizes))
    bench.goals.append(Goal("Attention's memory at twice the length", growth, 2, True))
    rows = [[str(n), figure(s), figure(s * 1e3 / n)] for n, s in zip(LENGTHS, sizes, strict=True)]
    return page.table(["Attention's length", "Pteron, MB", "For each token, kB"], rows)


def bfloat16(bench: Bench) -> str:
    rows, ratios = [], []
    for name in bench.chosen(NETWORKS):
        model, threads = bench.catalog.model(name), bench.options.threads
        entrants = [Entrant(r, model.files[r], threads, "bf16") for r in ("Pteron", "OpenVINO")]
        call = Call(model.call.inputs, model.call.outputs, BF16_ERROR)
        ours, theirs = bench.race_entrants(name, entrants, call)
        ratios.append(theirs.milliseconds / ours.milliseconds)
        times = [figure(ours.milliseconds), figure(theirs.milliseconds), f"{ratios[-1]:.2f}"]
        rows.append([name, *times, f"{ours.error:.1e}", f"{theirs.error:.1e}"])
    headings = ["Model", "Pteron", "OpenVINO", "Speed-up", "Pteron's error", "OpenVINO's error"]
    return page.table(headings, [*rows, mean_row(ratios, 2, 2)])


PARTS: dict[str, tuple[Callable[[Bench], str], Sequence[str]]] = {
    "float32": (float32, [*NETWORKS]),
    "one_thread": (one_thread, [*NETWORKS]),
    "shipped": (shipped, SHIPPED),
    "start": (start, [*NETWORKS, *SHIPPED]),
    "batch": (batch, ["resnet50"]),
    "attention": (attention, ["attention"]),
    "bfloat16": (bfloat16, [*NETWORKS]),
}
"""Each table: the function that measures it, and the models that it is about."""


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder with zoo/, models/ and cases/")
    several: dict[str, Sequence[str]] = {
        "--models": [*NETWORKS, *SHIPPED],
        "--parts": list(PARTS),
        "--peers": [RUNTIMES[name].package for name in PEERS],
    }
    for option, names in several.items():
        parser.add_argument(option, nargs="+", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--starts", type=int, default=3, help="processes that time a first result")
    parser.add_argument("--cache", type=Path, default=CACHE, help="for unpacked and exported files")
    page.add_options(parser)
    options = parser.parse_args()
    if options.write and (options.models or options.peers):
        parser.error("--write needs every model and every peer")
    options.peers = [p for p in PEERS if not options.peers or RUNTIMES[p].package in options.peers]
    options.parts = options.parts or (["float32", "shipped"] if options.models else list(PARTS))
    return options


def main() -> None:
    options = parse_options()
    bench = Bench(options, Catalog(options.shared, options.cache))
    for name, (measure, models) in PARTS.items():
        if name in options.parts and bench.chosen(models):
            print(f"\n{name}")
            page.publish(name, measure(bench), options)
    peers = ", ".join(f"{name} {version(name)}" for name in options.peers)
    table = page.table(["Goal", "Wanted", "Measured", "Holds"], [g.row() for g in bench.goals])
    options.write &= set(options.parts) >= PARTS.keys() - {"bfloat16"}  # That one has no goal.
    print()
    page.publish("goals", f"{page.conditions(options)}\nPeers: {peers}.\n\n{table}", options)


if __name__ == "__main__":
    main()
