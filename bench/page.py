"""Markdown tables, and their places in docs/performance.md."""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

import pteron

PAGE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"


def add_options(parser: argparse.ArgumentParser) -> None:
    """The options that every benchmark has."""
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=7, help="turns that each entrant gets")
    parser.add_argument("--write", action="store_true", help=f"put the table in docs/{PAGE.name}")


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---", *["---:"] * (len(headings) - 1)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))


def conditions(options: argparse.Namespace, unit: str = "milliseconds a run") -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{processor[1]}; " if processor else ""
    return (
        f"Median {unit}, with `--threads {options.threads} --rounds {options.rounds}`."
        f"\nMachine: {machine}{pteron.devices()[0].description}."
    )


def publish(name: str, text: str, options: argparse.Namespace) -> None:
    """Prints the text. With --write, it also replaces what is between the page's marks for it."""
    print(text)
    if options.write:
        opening, closing = f"<!-- {name} -->", f"<!-- /{name} -->"
        before, rest = PAGE.read_text().split(opening)
        PAGE.write_text(f"{before}{opening}\n{text}\n{closing}{rest.split(closing)[1]}")
