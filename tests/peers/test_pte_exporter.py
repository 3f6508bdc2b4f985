"""Programs as ExecuTorch's exporter writes them, against eager PyTorch."""

import copy

import numpy as np
import pytest
import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes import MemoryPlanningPass
from functorch.experimental import control_flow
from torch._higher_order_ops.scan import scan
from torch.export import Dim, export
from torch.utils import _pytree as pytree

from writers.running import assert_close, floats, load

pytestmark = pytest.mark.filterwarnings("ignore")


class Function(torch.nn.Module):
    """Calls `function(self, ...)`, with buffers of zeros that have the given shapes."""

    def __init__(self, function, **buffers):
        super().__init__()
        self.function = function
        for name, shape in buffers.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, *args, **kwargs):
        return self.function(self, *args, **kwargs)


def tensor(*shape, seed=0):
    return torch.from_numpy(floats(*shape, seed=seed))


def lower(programs, xnnpack=False, **options):
    edge = to_edge_transform_and_lower(
        programs,
        partitioner=[XnnpackPartitioner()] if xnnpack else [],
        compile_config=EdgeCompileConfig(_check_ir_validity=False),
    )
    return load(edge.to_executorch(ExecutorchBackendConfig(**options)).buffer)


def check(module, *calls, dynamic=None, **options):
    """Exports with the first call's inputs, and compares every call in order."""
    program = export(copy.deepcopy(module), calls[0], dynamic_shapes=dynamic and (dynamic,))
    session = lower(program, **options).session(threads=1)
    for inputs in calls:
        got = session.run(*(x.numpy() if isinstance(x, torch.Tensor) else x for x in inputs))
        for found, wanted in zip(got, pytree.tree_leaves(module(*inputs)), strict=True):
            assert_close(found, np.asarray(wanted), 1e-4)
    return session


@pytest.mark.parametrize("xnnpack", [False, True])
def test_views_of_channels_last_tensors(xnnpack):
    image = tensor(2, 3, 4, 5).to(memory_format=torch.channels_last)
    check(Function(lambda _, x: x.sigmoid().view(2, 3, 20).cumsum(2)), (image,), xnnpack=xnnpack)


def test_views_in_and_after_a_cond():
    def function(_, x, y):
        sides = (lambda a: a.view(6).cumsum(0).view(3, 2) * 2, lambda a: a.view(3, 2).cos())
        return torch.cond(y.sum() > 0, *sides, (x.exp(),)).view(2, 3).cumsum(1)

    x = tensor(2, 3)
    check(Function(function), (x, x.abs()), (x, -x.abs()))


@pytest.mark.parametrize("xnnpack", [False, True])
def test_a_scan_of_dynamic_length_with_two_carries(xnnpack):
    def step(carry, row):
        total, decayed = carry
        return (total + row, decayed / 2 + row.view(2, 3).cumsum(1).view(6)), total * decayed

    module = Function(lambda _, first, rows: scan(step, (first, first * 2), rows))
    calls = [(tensor(6), tensor(length, 6)) for length in [5, 20, 2]]
    check(module, *calls, dynamic=(None, {0: Dim("length", max=20)}), xnnpack=xnnpack)


def test_a_cond_inside_a_map():
    def each(row, other):
        sides = (lambda a, b: a + b.view(4), lambda a, b: a * b.view(4))
        return torch.cond(row.sum() > 0, *sides, (row.view(2, 2).cumsum(0).view(4), other))

    module = Function(lambda _, rows, other: control_flow.map(each, rows, other) + 1)
    check(module, (tensor(12, 4), tensor(2, 2)))


def test_an_integer_input_that_stays_symbolic():
    module = Function(lambda _, x, count: x * count + (count + 1))
    check(module, (tensor(3), 4), (tensor(3), 9), dynamic=(None, Dim.DYNAMIC))


def update_cache(self, row, position):
    self.cache.index_put_((position,), row)
    self.steps.add_(1)
    return self.cache.cumsum(0) / self.steps


@pytest.mark.parametrize("planned", [False, True])
def test_named_state_that_is_updated_in_place(planned):
    session = check(
        Function(update_cache, cache=(4, 3), steps=()),
        *[(tensor(1, 3, seed=at), torch.tensor([at])) for at in [1, 3, 1]],
        emit_mutable_buffer_names=True,
        run_reinplace_pass=True,
        memory_planning_pass=MemoryPlanningPass(alloc_mutable_buffers=planned),
    )
    assert {info.name for info in session.state()} == {"cache", "steps"}
    assert session.read_state("steps") == 3


def test_unnamed_state_that_two_methods_share():
    row, position = tensor(1, 3), torch.tensor([2])
    buffers = {"cache": (4, 3), "steps": ()}
    programs = {
        "put": export(Function(update_cache, **buffers), (row, position)),
        "get": export(Function(lambda self, x: self.cache.view(-1) + x, **buffers), (tensor(1),)),
    }
    planning = MemoryPlanningPass(share_mutable_buffers=True)
    session = lower(programs, memory_planning_pass=planning).session(threads=1)
    session.run(row.numpy(), position.numpy(), method="put")
    (cache,) = session.run(np.zeros(1, np.float32), method="get")
    assert_close(cache, np.pad(row[0], (6, 3)))


def test_keywords_and_dictionary_keys_name_inputs_and_outputs():
    module = Function(lambda _, x, mask: {"sum": x + mask, "product": x * mask})
    model = lower(export(module, (tensor(2),), {"mask": tensor(2, seed=1)}))
    assert [info.name for info in model.inputs()] == ["input0", "mask"]
    assert [info.name for info in model.outputs()] == ["sum", "product"]
