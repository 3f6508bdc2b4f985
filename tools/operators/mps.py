"""The nodes of MPS payloads."""

from operators import Section, c_strings, c_table


def sections() -> list[Section]:
    rows = c_table("src/format/mps/nodes.c", "pt_mps_kind")
    introduction = "Every node that an `MPSBackend` delegate may hold, as its schema names them."
    return [Section("MPS nodes", introduction, [c_strings(row)[0] for row in rows])]
