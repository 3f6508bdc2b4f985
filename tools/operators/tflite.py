"""LiteRT's builtin and custom operators."""

from operators import Section, c_strings, c_table

FOLDER = "src/format/tflite"

_REASONS = {
    "SKIP_GRAM": "It works on strings.",
    "HASHTABLE": "Hash tables map strings.",
    "HASHTABLE_FIND": "Hash tables map strings.",
    "HASHTABLE_IMPORT": "Hash tables map strings.",
    "HASHTABLE_SIZE": "Hash tables map strings.",
    "DELEGATE": "It stands for a vendor's compiled code.",
    "STABLEHLO_CUSTOM_CALL": "It stands for a vendor's compiled code.",
}
NO_KERNEL = "LiteRT has no kernel for it."
NOT_OPERATORS = {"CUSTOM", "PLACEHOLDER_FOR_GREATER_OP_CODES"}


def _names(pattern: str, table: str) -> list[str]:
    return [name for row in c_table(f"{FOLDER}/{pattern}", table) for name in c_strings(row)]


def builtin_names() -> list[str]:
    """The schema's, in the order of their codes."""
    return _names("schema.c", "builtin_names")


def builtins() -> Section:
    imported = _names("builtins/*.c", "pt_tfl_row")
    left_out = set(builtin_names()) - set(imported) - NOT_OPERATORS
    return Section(
        "LiteRT builtins",
        "Every version of each is read. [The .tflite format](formats/tflite.md) has the types and\n"
        "the kinds of quantization.",
        imported,
        {name: _REASONS.get(name, NO_KERNEL) for name in left_out},
    )


def custom() -> Section:
    return Section(
        "LiteRT custom operators",
        "MediaPipe's, the SSD's post-processing, and the microcontroller audio front end.",
        _names("custom/*.c", "pt_tfl_row"),
        {
            "Flex*": "They are TensorFlow's own operators, and need TensorFlow.",
            "edgetpu-custom-op": "It is machine code for an Edge TPU.",
        },
    )


def sections() -> list[Section]:
    return [builtins(), custom()]
