"""Writes docs/operators.md from the importers' own tables. With --check, only compares.

Each importer has a module, tools/operators/NAME.py, which defines `sections()`:

    from operators import Section, c_strings, c_table

    def sections() -> list[Section]:
        rows = c_table("src/format/toy/*.c", "toy_op")
        names = [c_strings(row)[0] for row in rows]
        return [Section("Toy operators", "What a .toy file may call.", names, {"EXIT": "Unsafe."})]

A module uses only the standard library, and reads what is supported from the C source, so that
the page cannot drift from the code. Tests can import it too, as `operators.NAME`.
"""

import argparse
import importlib
import pkgutil
import re
import sys
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "operators.md"

# Makes this module a package too, whose members are the files in the folder of the same name.
__path__ = [str(ROOT / "tools" / "operators")]

_STRING = r'"(?:\\.|[^"\\])*"'
_LITERAL = rf"{_STRING}|'(?:\\.|[^'\\])*'"
_INTRODUCTION = """\
# Operators

<!-- tools/operators.py writes this page from the importers' tables. -->

These are the operators that Pteron imports. Each becomes a few of the graph's primitives, and so
runs on every device. A file that needs any other is refused, with one error that lists all that is
missing. An app can supply a missing one as a custom operator, from [C](c-api.md) or from
[Python](python.md)."""


@dataclass(frozen=True)
class Section:
    """One heading of the page."""

    title: str
    introduction: str
    """Markdown, for under the heading."""
    supported: Collection[str]
    refused: Mapping[str, str] = field(default_factory=dict)
    """The reason for each operator that is left out on purpose."""


def c_source(pattern: str) -> str:
    """The text, without comments, of the files that a glob relative to the repository matches."""
    text = "\n".join(path.read_text() for path in sorted(ROOT.glob(pattern)))
    return re.sub(rf"({_LITERAL})|/\*.*?\*/", lambda found: found[1] or " ", text, flags=re.DOTALL)


def c_table(pattern: str, name: str) -> list[str]:
    """The rows, as written, of every array in those files whose name or element type is `name`.

    A row is one initializer, such as `{"add", lower_add}`, `[ADD] = {...}` or `ROW(ADD, 2)`.
    """
    source = c_source(pattern)
    openings = re.finditer(rf"\b{name}\b(?:\s+\w+)?\s*\[[^\]]*\]\s*=\s*\{{", source)
    rows = [row for opening in openings for row in _initializers(source[opening.end() :])]
    if not rows:
        raise LookupError(f"{pattern} has no table of {name}")
    return rows


def c_strings(row: str) -> list[str]:
    """The string literals in a piece of C, with adjacent ones joined."""
    runs = re.findall(rf"(?:{_STRING}\s*)+", row)
    return ["".join(part[1:-1] for part in re.findall(_STRING, run)) for run in runs]


def _initializers(text: str) -> Iterator[str]:
    """Splits at the outermost commas, up to the brace that closes the list."""
    depth = start = 0
    for token in re.finditer(rf"{_LITERAL}|[(){{}},]", text):
        depth += (token[0] in "({") - (token[0] in ")}")
        if depth < 0 or (depth == 0 and token[0] == ","):
            if row := " ".join(text[start : token.start()].split()):
                yield row
            start = token.end()
        if depth < 0:
            return


def _names(names: Collection[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(set(names)))


def _paragraphs(section: Section) -> Iterator[str]:
    yield f"## {section.title}"
    if section.introduction:
        yield section.introduction.strip()
    if section.supported:
        listing = f"{len(set(section.supported))} are imported: {_names(section.supported)}."
        yield textwrap.fill(listing, 100, break_long_words=False, break_on_hyphens=False)
    if section.refused:
        lines = ["| Refused | Why |", "|---|---|"]
        for reason in sorted(set(section.refused.values())):
            names = [name for name, why in section.refused.items() if why == reason]
            lines.append(f"| {_names(names)} | {reason} |")
        yield "\n".join(lines)


def page() -> str:
    paragraphs = [_INTRODUCTION]
    for module in pkgutil.iter_modules(__path__):
        for section in importlib.import_module(f"operators.{module.name}").sections():
            paragraphs += _paragraphs(section)
    return "\n\n".join(paragraphs) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Writes docs/operators.md.")
    parser.add_argument("--check", action="store_true", help="fail if the page is out of date")
    if not parser.parse_args().check:
        PAGE.write_text(page())
    elif PAGE.read_text() != page():
        sys.exit("docs/operators.md is out of date: run tools/operators.py")


if __name__ == "__main__":
    main()
