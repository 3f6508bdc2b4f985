"""Writes the payloads of ExecuTorch's MPS delegate.

graph = Graph()
x = graph.input(np.float32, (2, 3))
graph.node("Add", input1=x, input2=graph.constant(weights), output=(y := graph.like(x)), alpha=1)
graph.output(y)
graph.program().save(tmp_path / "add.pte")
"""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from writers import pte
from writers.flat import Field, Table, boolean, f32, finish, i16, i32, i64, padded, u8, u64, vector
from writers.pte import Array

# The schema's nodes in order, and their fields without "_id". One with no type is an int.
_RUNS = [
    ("HardTanh", "input1 output min_value:float max_value:float"),
    ("ReLU", "input1 input2 output"),
    ("GELU", "input1 output approximate:string"),
    ("LeakyReLU", "input1 output negative_slope:float"),
    ("Softmax LogSoftmax", "input1 output dim half_to_float:bool"),
    ("Add Sub", "input1 input2 output alpha:float"),
    ("Mul", "input1 input2 output"),
    ("Div Fmod Remainder", "input1 input2 output rounding_mode:string"),
    ("Min Max Pow Atan2 BitwiseAnd BitwiseOr BitwiseXor Minimum", "input1 input2 output"),
    (
        "Exp Exp2 Reciprocal Sqrt Neg Log Log10 Log2 Erf Floor Ceil Rsqrt Sigmoid Sin Sign Cos "
        "Tan Abs Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh BitwiseNot Isnan Isinf Round "
        "LogicalNot",
        "input1 output",
    ),
    ("MatMul", "input1 input2 output"),
    ("Addmm", "input1 input2 input3 output beta:float alpha:float"),
    ("Full FullLike", "input1 output shape:[int] fill_value:float dtype:MPSDataType"),
    ("Clamp", "input1 output"),
    ("Where", "input1 input2 input3 output"),
    ("IndexSelect", "input1 output dim index"),
    ("Embedding", "input1 input2 output padding_idx scale_grad_by_freq:bool sparse:bool"),
    ("IndexTensor", "input1 indices:[int] output"),
    ("IndexPut", "input1 indices:[int] values_shape:[int] values output"),
    ("Scatter", "input1 output dim:long idx src"),
    ("Mean", "input1 output num_dims dims:[int] keep_dims:bool"),
    ("Permute", "input1 output num_dims perm:[int]"),
    ("View Expand", "input1 output num_dims shape:[int]"),
    ("Cat", "inputs:[int] output dim"),
    ("Squeeze", "input1 output dims:[int]"),
    ("Unsqueeze", "input1 output dim"),
    ("Select", "input1 output dim index"),
    ("Slice", "input1 output dim:long start:long end:long step:long"),
    ("PixelShuffle", "input1 output upscale_factor"),
    ("SplitWithSizes", "input1 outputs:[int] split_sizes:[int] dim"),
    ("Cast", "input1 output dtype:MPSDataType"),
    (
        "Conv2D DepthwiseConv2D",
        "input1 input2 input3 output stride_x stride_y dilation_x dilation_y groups "
        "padding_left padding_right padding_top padding_bottom",
    ),
    ("Eq Ne Ge Gt Le Lt", "input1 input2 output"),
    (
        "BatchNorm",
        "input mean var weight bias momentum:float epsilon:float output2 output1 output3",
    ),
    ("LayerNorm", "input1 normalized_shape:[int] weight bias eps:float output2 output1 output3"),
    (
        "MaxPool2DWithIndices AvgPool2D",
        "input1 kernel_height kernel_width stride_height stride_width padding_left "
        "padding_right padding_top padding_bottom dilation_height dilation_width ceil_mode:bool "
        "count_include_pad:bool divisor_override output1 output2",
    ),
    ("ConstantPadND", "input1 output pad:[int] value:float"),
    ("Arange", "output start:float end:float step:float dtype:MPSDataType"),
    (
        "DequantizePerChannelGroup",
        "input1 output scales zero_points quant_min quant_max dtype:MPSDataType group_size "
        "output_dtype:MPSDataType",
    ),
]
NODES = {name: fields.split() for names, fields in _RUNS for name in names.split()}

INT4 = "int4"
DATATYPES = [
    *["invalid", "float16", "float32", "float64", "bfloat16", INT4, "int8", "int16", "int32"],
    *["int64", "uint4", "uint8", "uint16", "uint32", "uint64", "bool", "complex32", "complex64"],
]
NONE = -1


@dataclass(frozen=True)
class Value:
    id: int
    dtype: str
    shape: tuple[int, ...]


class Graph:
    """`old` gives a bare flatbuffer with its constants inside, as before release 0.4."""

    def __init__(self, *, old: bool = False) -> None:
        self.old = old
        self.values: list[Table] = []
        self.nodes: list[Table] = []
        self.data = b""
        self.inputs: list[Value] = []
        self.outputs: list[Value] = []

    def tensor(self, dtype: npt.DTypeLike, shape: Sequence[int], data: bytes = b"") -> Value:
        """With `data` it is a constant, whether or not the bytes are of that type."""
        name = INT4 if dtype is INT4 else np.dtype(dtype).name
        table = Table(i16(DATATYPES.index(name)), i32(len(shape)), vector(i32, shape))
        table.fields |= {3: u64(len(data)), 4: Table(data if self.old else b"")}
        table.fields[5] = u64(len(self.data))
        self.data += data
        self.values.append(table)
        return Value(len(self.values) - 1, name, tuple(shape))

    def like(self, tensor: Value | Array) -> Value:
        return self.tensor(tensor.dtype, tensor.shape)

    def constant(self, array: Array) -> Value:
        return self.tensor(array.dtype, array.shape, array.tobytes())

    def input(self, dtype: npt.DTypeLike, shape: Sequence[int]) -> Value:
        self.inputs.append(self.tensor(dtype, shape))
        return self.inputs[-1]

    def output(self, *values: Value) -> None:
        self.outputs += values

    def node(self, kind: str, clamp: tuple[float, float] | None = None, **given: Any) -> None:
        types = dict(field.partition(":")[::2] for field in NODES[kind])
        if unknown := given.keys() - types.keys():
            raise KeyError(f"{kind} has no {unknown}")
        table = Table(*(_field(types[name], given.get(name)) for name in types))
        bounds = Table(*map(f32, clamp)) if clamp else None
        self.nodes.append(Table(u8(list(NODES).index(kind) + 1), table, bounds))

    def to_bytes(self) -> bytes:
        ids = [vector(i32, [v.id for v in side]) for side in (self.inputs, self.outputs)]
        flatbuffer = finish(Table("0", self.nodes, self.values, *ids), b"MP00")
        if self.old:
            return flatbuffer
        flatbuffer = padded(bytes(24) + flatbuffer, 16)[24:]
        header = struct.pack("<4x4sQQ", b"MP00", 24 + len(flatbuffer), len(self.data))
        return header + flatbuffer + self.data

    def program(self, dynamism: int = pte.STATIC, payload: bytes | None = None) -> pte.Program:
        """A program that is nothing but a call of this graph."""
        program = pte.Program()
        method = program.method()
        given = [method.input(v.dtype, v.shape, dynamism=dynamism) for v in self.inputs]
        results = [method.tensor(v.dtype, v.shape, dynamism=dynamism) for v in self.outputs]
        method.delegate("MPSBackend", payload or self.to_bytes(), [*given, *results])
        method.output(*results)
        return program


def one_node(
    kind: str, fields: Mapping[str, Any], graph: Graph | None = None
) -> tuple[Graph, list[Array], list[Array]]:
    """The graph, its inputs, and what it should give: the arrays among `fields`."""
    built = graph or Graph()
    inputs: list[Array] = []
    wanted: list[Array] = []

    def place(field: Any, is_result: bool) -> Any:
        if isinstance(field, list):
            return [place(item, is_result) for item in field]
        if not isinstance(field, np.ndarray):
            return field
        (wanted if is_result else inputs).append(field)
        (built.outputs if is_result else built.inputs).append(value := built.like(field))
        return value

    built.node(kind, **{name: place(x, name.startswith("output")) for name, x in fields.items()})
    return built, inputs, wanted


def _field(kind: str, value: Any) -> Field:
    if value is None or kind == "string":
        return None if value is None else str(value)
    if kind == "[int]":
        return vector(i32, [item.id if isinstance(item, Value) else item for item in value])
    if kind == "MPSDataType":
        return i16(DATATYPES.index(value))
    number: np.generic = {"": i32, "long": i64, "float": f32, "bool": boolean}[kind](
        value.id if isinstance(value, Value) else value
    )
    return number
