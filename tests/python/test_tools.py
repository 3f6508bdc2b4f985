"""The scripts that CI relies on notice what they are there to notice."""

from pathlib import Path

import pytest

import check_layout
import operators


@pytest.mark.parametrize(
    ("path", "header", "is_allowed"),
    [
        ("src/cpu/x.c", '"plan/backend.h"', True),
        ("src/runtime/x.c", '"cpu/cpu.h"', True),
        ("cli/x.c", '"report.h"', True),
        ("src/format/pte/x.c", '"plan/backend.h"', False),
        ("src/cpu/x.c", '"../format/format.h"', False),
        ("src/base/x.c", "<graph/graph.h>", False),
        ("cli/x.c", '"../src/base/error.h"', False),
    ],
)
def test_includes_flow_one_way(path, header, is_allowed):
    assert any(check_layout.faults(Path(path), f"#include {header}\n")) != is_allowed


def test_a_long_file_is_a_fault():
    assert not any(check_layout.faults(Path("tests/x.py"), "\n" * 1000))
    assert any(check_layout.faults(Path("tests/x.py"), "\n" * 1001))


def test_a_c_table_is_split_into_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(operators, "ROOT", tmp_path)
    (tmp_path / "a.c").write_text(
        'const row ROWS[] = {\n{"a" "/*,}", f(1, 2)}, /* {"b"}, */\n[C] = {\'}\'}, ROW(D, 4),\n};'
    )
    rows = operators.c_table("*.c", "row")
    assert rows == ['{"a" "/*,}", f(1, 2)}', "[C] = {'}'}", "ROW(D, 4)"]
    assert operators.c_strings(rows[0]) == ["a/*,}"]
    with pytest.raises(LookupError):
        operators.c_table("*.c", "absent")
