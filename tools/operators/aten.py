"""The operators that a .pte calls outside its delegates."""

from operators import Section, c_strings, c_table

_ATEN = """\
What a `.pte` calls outside its delegates. One name stands for its overloads, and a `_copy` name for
the view of the same name too. The list holds ExecuTorch's portable kernels and all of Core ATen.

They follow PyTorch's rules for promotion, rank 0, empty tensors, NaN and infinity, and differ here:

- float16 and bfloat16 are computed as float32, and rounded only by a cast and in the outputs.
- An integer divided by zero gives 0, where PyTorch raises an error.
- PyTorch does not say which of equal elements `topk` and `median` give. On the CPU, `topk`
  gives those that PyTorch does there; otherwise it is the first.
- A blended resize of uint8 may differ by one step, since PyTorch rounds its weights.
- Random operators draw from a counter in the state `random.draws`, so their numbers are not
  PyTorch's. Write that state to seed them.
- `empty` gives zeros, as do the three results of `_embedding_bag` that only its gradient reads.
- Complex tensors can be moved, indexed, added, summed, multiplied, divided and transformed, and
  have `abs`. Other operators refuse them."""

_OTHERS = {
    "quantized_decomposed": (
        "Quantized operators",
        "The namespace is `quantized_decomposed`.",
    ),
    "torchao": ("Affine quantization", "The namespace is `torchao`."),
    "llama": (
        "Language-model operators",
        "The namespace is `llama`. `fast_hadamard_transform` takes lengths that are powers of two.",
    ),
    "executorch_prim": (
        "Scalar operators",
        "The namespace is `executorch_prim`. They do arithmetic on sizes, by Python's rules.",
    ),
}


def names() -> set[str]:
    """Every name in the table, with its namespace."""
    rows = c_table("src/format/aten/*.c", "pt_aten_op")
    return {name for row in rows for name in c_strings(row)}


def sections() -> list[Section]:
    grouped: dict[str, list[str]] = {}
    for name in names():
        namespace, _, short = name.partition("::")
        if namespace in _OTHERS:
            grouped.setdefault(namespace, []).append(short)
        else:
            grouped.setdefault("aten", []).append(name.removeprefix("aten::"))
    headings = {"aten": ("ATen operators", _ATEN), **_OTHERS}
    return [Section(title, text, grouped[key]) for key, (title, text) in headings.items()]
