"""How the time and the memory that loading and preparing take grow with the graph.

PYTHONPATH=python:tests:tools python bench/graph_size.py
"""

import argparse
import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import page
import pteron
from writers import long_graphs


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    """In a new process, so that neither size finds memory that the other has warmed."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(function, arguments)


def prepare(path: Path, threads: int) -> tuple[float, float]:
    """Milliseconds of processor time, and megabytes."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    session = pteron.load(path).session(threads=threads)
    session.prepare()
    spent = time.process_time() - start
    return 1e3 * spent, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def row(name: str, options: argparse.Namespace) -> list[str]:
    paths = []
    for nodes in (options.nodes // 10, options.nodes):
        paths.append(options.folder / f"{name}-{nodes}")
        if not paths[-1].exists():
            apart(long_graphs.save, name, nodes, paths[-1])
    rounds = [
        [apart(prepare, path, options.threads) for path in paths] for _ in range(options.rounds)
    ]
    cells = [name]
    for measure in range(2):
        small, large = (statistics.median(r[size][measure] for r in rounds) for size in range(2))
        cells += [f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    page.add_options(parser)
    parser.set_defaults(threads=1, rounds=5)
    parser.add_argument("graphs", nargs="*", default=list(long_graphs.WRITERS))
    parser.add_argument("--nodes", type=int, default=100_000, help="the small graph has a tenth")
    parser.add_argument("--folder", type=Path, default=Path("build/graphs"), help="keeps the files")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    sizes = f"{options.nodes // 10:,}", f"{options.nodes:,}"
    headings = [*(f"ms, {n}" for n in sizes), "Ratio", *(f"MB, {n}" for n in sizes), "Ratio"]
    table = page.table(["Graph", *headings], [row(name, options) for name in options.graphs])
    conditions = page.conditions(options, "processor time and peak memory")
    page.publish("graph_size", f"{conditions}\n\n{table}", options)


if __name__ == "__main__":
    main()
