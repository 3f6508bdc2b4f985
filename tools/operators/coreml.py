"""The operations of Core ML's ML Program."""

from operators import Section, c_strings, c_table

INTRODUCTION = """\
The operations of [ML Program](formats/coreml.md), in a Core ML model or in a `.pte` lowered for
Core ML. Each is imported in every form that it has had from iOS 15 to iOS 18."""

REWRITTEN = "Never reaches a saved file: coremltools rewrites it as other operations."
REFUSED = {
    "_const_symbolic": "Never reaches a saved file: it is a placeholder of type inference.",
    "coreml_update_state": "Never reaches a saved file: it is saved as `write_state`.",
    **dict.fromkeys(
        [
            "complex",
            "complex_abs",
            "complex_fft",
            "complex_fftn",
            "complex_ifft",
            "complex_ifftn",
            "complex_imag",
            "complex_irfft",
            "complex_irfftn",
            "complex_real",
            "complex_rfft",
            "complex_rfftn",
            "complex_shape",
            "complex_stft",
            "torch_tensor_assign",
            "torch_upsample_bilinear",
            "torch_upsample_nearest_neighbor",
        ],
        REWRITTEN,
    ),
}


def sections() -> list[Section]:
    rows = c_table("src/format/coreml/ops/*.c", "pt_mil_op")
    names = [name for row in rows for name in c_strings(row)]
    return [Section("Core ML operations", INTRODUCTION, names, REFUSED)]
