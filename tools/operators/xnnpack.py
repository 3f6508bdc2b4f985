"""The nodes of XNNPACK payloads."""

from operators import Section, c_strings, c_table


def sections() -> list[Section]:
    rows = c_table("src/format/xnnpack/*.c", "pt_xnn_kind")
    introduction = "What an `XnnpackBackend` delegate may hold, as its schema names them."
    return [Section("XNNPACK nodes", introduction, [c_strings(row)[0] for row in rows])]
