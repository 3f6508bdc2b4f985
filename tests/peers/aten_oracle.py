"""Runs one operator in PyTorch and, as a program of one instruction, in Pteron."""

import executorch.exir.passes._quant_patterns_and_replacements
import executorch.exir.passes.dim_order_ops_registry
import executorch.extension.llm.custom_ops.custom_ops
import executorch.extension.llm.custom_ops.op_fallback  # noqa: F401
import numpy as np
import torch
import torchao.quantization.quant_primitives  # noqa: F401
from executorch.exir.operator.convert import to_out_variant
from torch.utils._pytree import tree_leaves, tree_map_only

import pteron
from writers.aten import one_call
from writers.pte import scalar_type

TOLERANCES = {
    "float16": 4e-3,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-6,
    "complex128": 1e-6,
}

# The results that PyTorch specifies, where it does not specify all.
SPECIFIED = {
    "aten::_embedding_bag": slice(1),
    "aten::_embedding_bag_forward_only": slice(1),
    "llama::update_cache": slice(1, None),
    "llama::update_cache_with_indices": slice(1, None),
}


def find(name):
    namespace, _, rest = name.partition("::")
    packet, _, overload = rest.partition(".")
    return getattr(getattr(getattr(torch.ops, namespace), packet), overload or "default")


def _plain(value):
    """An argument as a program holds it."""
    if isinstance(value, torch.Tensor):
        return value.detach().resolve_conj().resolve_neg().contiguous().numpy().copy()
    if isinstance(value, torch.dtype):
        return scalar_type(torch.empty(0, dtype=value).numpy().dtype)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, torch.device | torch.layout | torch.memory_format) else value


def _out_variant(op):
    try:
        return to_out_variant(op)[0]
    except (RuntimeError, AssertionError):
        return op


class Call:
    """What PyTorch makes of a call. `wanted` has its results, then the arguments that it writes."""

    def __init__(self, op, args, kwargs):
        self.op, parameters = op, op._schema.arguments
        given = dict(zip((p.name for p in parameters), args)) | kwargs
        self.given = {p.name: _plain(given.get(p.name, p.default_value)) for p in parameters}
        args, kwargs = tree_map_only(torch.Tensor, torch.clone, (args, kwargs))
        self.results = [_plain(x) for x in tree_leaves(op(*args, **kwargs))]
        self.written = [i for i, p in enumerate(parameters) if p.is_write]
        self.wanted = self.results + [_plain(args[i]) for i in self.written]

    def program(self, form):
        """With constants it has the functional schema, as in a payload, and else the out one."""
        op = self.op if form == "constant" else _out_variant(self.op)
        arguments = [self.given.get(p.name) for p in op._schema.arguments if not p.is_out]
        name = f"{op._schema.name}.{op._schema.overload_name}"
        has_out = op is not self.op
        return one_call(name, arguments, self.results, form, has_out=has_out, shown=self.written)

    def check(self, path, form, devices):
        program, inputs = self.program(form)
        model = pteron.load(program.save(path))
        compared = SPECIFIED.get(self.op._schema.name, slice(None))
        for device in devices:
            outputs = model.session(device=device, threads=1).run(*inputs)
            for found, wanted in list(zip(outputs, self.wanted, strict=True))[compared]:
                assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), device
                _compare(found, wanted, device)


def _compare(found, wanted, device):
    tolerance = TOLERANCES.get(wanted.dtype.name)
    if tolerance is None:
        np.testing.assert_array_equal(found, wanted, err_msg=device)
        return
    finite = np.abs(wanted[np.isfinite(wanted)]).astype(np.float64)
    typical = np.median(finite) if finite.size else 0
    np.testing.assert_allclose(
        found, wanted, tolerance, tolerance * (typical + 0.01), err_msg=device
    )
