"""The operators that Vulkan payloads have beside ATen's."""

from operators import Section, c_strings, c_table

_INTRODUCTION = """\
A `VulkanBackend` delegate may call any of the ATen, quantized, language-model and scalar operators
on this page, and these of its own. The namespace is `et_vk` unless it is shown. The list includes
the names that only earlier releases wrote."""

_TRAINING = ["adamw_step", "fused_ce", "linear_dW", "linear_q4gsw_backward", "q4gsw_requant"]
_NEVER_SAVED = ["aten::_assert_scalar", "aten::sym_constrain_range_for_size", "getitem"]


def sections() -> list[Section]:
    rows = c_table("src/format/vulkan/*.c", "pt_aten_op")
    names = [name.removeprefix("et_vk::") for row in rows for name in c_strings(row)]
    refused = dict.fromkeys(_TRAINING, "Only training uses them.") | dict.fromkeys(
        _NEVER_SAVED, "The partitioner takes them, and the exporter removes them from the payload."
    )
    return [Section("Vulkan delegate operators", _INTRODUCTION, names, refused)]
