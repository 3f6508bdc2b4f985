"""Writes ML Programs as packages, as compiled folders and as ExecuTorch payloads.

    f = Function()
    x = f.input("x", np.float32, (2, 3))
    f.outputs = [f.op("relu", x.type, x=x)]
    save(package(f), folder)

An argument is a variable, a string, a number, an array, a `Blob`, or a tuple of those.
"""

import json
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Files = dict[str, bytes]

WEIGHTS = "@model_path/weights/weight.bin"

# Each element type's number in the protobuf, and in a weight file.
_ELEMENTS = {
    "bool": (1, 0),
    "string": (2, 0),
    "fp16": (10, 1),
    "fp32": (11, 2),
    "int8": (21, 4),
    "int16": (22, 6),
    "int32": (23, 14),
    "int64": (24, 0),
    "int4": (25, 8),
    "uint8": (31, 3),
    "uint32": (33, 15),
    "uint4": (35, 11),
    "uint2": (36, 10),
    "uint1": (37, 9),
    "uint6": (38, 13),
    "uint3": (39, 12),
}
_NARROW = {"int4": 4, "uint1": 1, "uint2": 2, "uint3": 3, "uint4": 4, "uint6": 6}
_ARRAY_TYPES = {"fp16": 0x10010, "fp32": 0x10020, "int32": 0x20020}
_COLORS = {"gray": 10, "rgb": 20, "bgr": 30}
_PROGRAM, _CLASSIFIER = 502, 403


@dataclass(frozen=True)
class Type:
    element: str
    shape: tuple[int | None, ...] = ()
    kind: str = "tensor"
    """Or "state", or "list", whose length is then the first extent."""


def tensor(dtype: DTypeLike, *shape: int | None) -> Type:
    return Type(np.dtype(dtype).name.replace("float", "fp"), shape)


@dataclass(frozen=True)
class Variable:
    name: str
    type: Type


@dataclass(frozen=True)
class Literal:
    """A constant whose element type NumPy may lack."""

    type: Type
    values: NDArray[Any]


@dataclass(frozen=True)
class Blob:
    """A constant in the weight file, or said to be in another."""

    value: object
    path: str = WEIGHTS


def narrow(element: str, values: NDArray[Any]) -> Literal:
    return Literal(Type(element, values.shape), values)


def pack_bits(values: NDArray[Any], width: int) -> NDArray[np.uint8]:
    bits = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(bits[:, :width], bitorder="little")


@dataclass
class _Operation:
    type: str
    results: list[Variable]
    arguments: Mapping[str, object]
    blocks: Sequence["Block"]


@dataclass
class Block:
    prefix: str = "v"
    parameters: list[Variable] = field(default_factory=list)
    operations: list[_Operation] = field(default_factory=list)
    outputs: list[Variable] = field(default_factory=list)

    def parameter(self, name: str, type: Type) -> Variable:
        self.parameters.append(Variable(name, type))
        return self.parameters[-1]

    def ops(
        self, op: str, types: Sequence[Type], /, blocks: Sequence["Block"] = (), **arguments: object
    ) -> list[Variable]:
        stem = f"{self.prefix}{len(self.operations)}"
        results = [Variable(f"{stem}_{i}", type) for i, type in enumerate(types)]
        self.operations.append(_Operation(op, results, arguments, blocks))
        return results

    def op(self, op: str, type: Type, /, **arguments: Any) -> Variable:
        return self.ops(op, [type], **arguments)[0]

    def const(self, value: object) -> Variable:
        return self.op("const", _literal(value).type, val=value)


@dataclass(frozen=True)
class _Feature:
    variable: Variable
    default: Sequence[int] = ()
    ranges: Sequence[tuple[int, int]] = ()
    choices: Sequence[Sequence[int]] = ()
    colors: str = ""


@dataclass
class Function(Block):
    name: str = "main"
    ios: int = 18
    features: list[_Feature] = field(default_factory=list)
    classes: Literal | None = None

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int], **form: Any) -> Variable:
        """`form` may have `ranges` or `choices` of the shape, and the `colors` of an image."""
        others = form.get("choices") or list(zip(*form.get("ranges", ()), strict=True))
        extents = (n if all(o[i] == n for o in others) else None for i, n in enumerate(shape))
        variable = self.parameter(name, tensor(dtype, *extents))
        self.features.append(_Feature(variable, shape, **form))
        return variable

    def classify(self, probabilities: Variable, classes: Sequence[str] | Sequence[int]) -> None:
        element = "string" if isinstance(classes[0], str) else "int64"
        self.classes = Literal(Type(element, (len(classes),), "list"), np.array(classes))
        types = [Type(element), Type(element, kind="dict")]
        self.outputs = self.ops(
            "classify", types, probabilities=probabilities, classes=self.classes
        )


def _literal(value: object) -> Literal:
    if isinstance(value, Blob):
        return _literal(value.value)
    if isinstance(value, Literal):
        return value
    if isinstance(value, str):
        return Literal(Type("string"), np.array(value))
    values = np.asarray(value)
    if values.dtype in (np.float64, np.int64):
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
    return Literal(tensor(values.dtype, *values.shape), values)


def _raw(literal: Literal) -> bytes:
    width = _NARROW.get(literal.type.element)
    return (pack_bits(literal.values, width) if width else literal.values).tobytes()


class _Weights:
    def __init__(self) -> None:
        self.data = bytearray(struct.pack("<II56x", 0, 2))

    def add(self, literal: Literal) -> int:
        at, raw = len(self.data), _raw(literal)
        number = _ELEMENTS[literal.type.element][1]
        self.data += struct.pack("<IIQQ40x", 0xDEADBEEF, number, len(raw), at + 64)
        self.data += raw + bytes(-len(raw) % 64)
        return at


# ---- The protobuf ----


def _varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def message(*fields: tuple[int, int | str | bytes]) -> bytes:
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += _varint(number << 3) + _varint(value)
        else:
            raw = value.encode() if isinstance(value, str) else value
            out += _varint(number << 3 | 2) + _varint(len(raw)) + raw
    return out


def _wrap(value: int | str | bytes, *numbers: int) -> bytes:
    """Nests the value in a field of each number, the first outermost."""
    inner = _wrap(value, *numbers[1:]) if numbers[1:] else value
    return message((numbers[0], inner))


def _extent_message(extent: int | None) -> bytes:
    return _wrap(b"", 2) if extent is None else _wrap(extent, 1, 1)


def _type_message(t: Type) -> bytes:
    if t.kind == "dict":
        return _wrap(b"", 4)
    if t.kind == "state":
        return _wrap(_type_message(replace(t, kind="tensor")), 5, 1)
    if t.kind == "list":
        item = _type_message(Type(t.element, t.shape[1:]))
        return _wrap(message((1, item), (2, _extent_message(t.shape[0]))), 2)
    extents = ((3, _extent_message(extent)) for extent in t.shape)
    return _wrap(message((1, _ELEMENTS[t.element][0]), (2, len(t.shape)), *extents), 1)


def _immediate_message(literal: Literal) -> bytes:
    element, values = literal.type.element, literal.values.ravel().tolist()
    if literal.type.kind == "list":
        items = (Literal(Type(element), np.array(value)) for value in values)
        return _wrap(message(*((1, _value_message(item, _Weights())) for item in items)), 3)
    if element == "string":
        return _wrap(message(*((1, text) for text in values)), 1, 4)
    if number := {"int16": 2, "int32": 2, "bool": 3, "int64": 5}.get(element):
        return _wrap(b"".join(map(_varint, values)), 1, number, 1)
    return _wrap(_raw(literal), 1, 1 if element == "fp32" else 7, 1)


def _value_message(value: object, weights: _Weights) -> bytes:
    literal = _literal(value)
    typed = message((2, _type_message(literal.type)))
    if isinstance(value, Blob):
        return typed + _wrap(message((1, value.path), (2, weights.add(literal))), 5)
    return typed + _wrap(_immediate_message(literal), 3)


def _variables(number: int, variables: Sequence[Variable]) -> bytes:
    return message(*((number, message((1, v.name), (2, _type_message(v.type)))) for v in variables))


def _operands(argument: object) -> tuple[object, ...]:
    return argument if isinstance(argument, tuple) else (argument,)


def _operation_message(operation: _Operation, weights: _Weights) -> bytes:
    out = message((1, operation.type)) + _variables(3, operation.results)
    for name, argument in operation.arguments.items():
        if operation.type == "const":
            out += _wrap(message((1, name), (2, _value_message(argument, weights))), 5)
            continue
        bindings = b"".join(
            _wrap(x.name, 1, 1)
            if isinstance(x, Variable)
            else _wrap(_value_message(x, weights), 1, 2)
            for x in _operands(argument)
        )
        out += _wrap(message((1, name), (2, bindings)), 2)
    for block in operation.blocks:
        out += _wrap(_variables(1, block.parameters) + _block_message(block, weights), 4)
    return out


def _block_message(block: Block, weights: _Weights) -> bytes:
    operations = ((3, _operation_message(operation, weights)) for operation in block.operations)
    return message(*((2, output.name) for output in block.outputs), *operations)


def _function_message(function: Function, weights: _Weights) -> bytes:
    opset = f"CoreML{function.ios - 10}"
    body = message((1, opset), (2, _block_message(function, weights)))
    return _variables(1, function.parameters) + message((2, opset), (3, body))


def _feature_message(feature: _Feature) -> bytes:
    def shape(extents: Sequence[int]) -> bytes:
        if feature.colors:
            return message((1, extents[3]), (2, extents[2]))
        return message((1, b"".join(map(_varint, extents))))

    ranges = [message((1, low), (2, high)) for low, high in feature.ranges]
    form = shape(feature.default)
    if feature.colors:
        form += message((3, _COLORS[feature.colors]))
        form += _wrap(message((1, ranges[3]), (2, ranges[2])), 31) if ranges else b""
    else:
        form += message((2, _ARRAY_TYPES.get(feature.variable.type.element, 0)))
        form += _wrap(message(*((1, r) for r in ranges)), 31) if ranges else b""
    if feature.choices:
        form += _wrap(message(*((1, shape(choice)) for choice in feature.choices)), 21)
    return message((1, feature.variable.name), (3, _wrap(form, 4 if feature.colors else 5)))


def _signature_message(function: Function, numbers: Sequence[int]) -> bytes:
    out = message(*((numbers[0], _feature_message(feature)) for feature in function.features))
    out += message(*((numbers[1], _feature_message(_Feature(y))) for y in function.outputs))
    if function.classes:
        out += message(*zip(numbers[2:], (y.name for y in function.outputs), strict=True))
    return out


def _description(functions: Sequence[Function]) -> bytes:
    if [function.name for function in functions] == ["main"]:
        return _signature_message(functions[0], (1, 10, 11, 12))
    return message(
        *((20, message((1, f.name)) + _signature_message(f, (2, 3, 4, 5))) for f in functions)
    )


def package(*functions: Function) -> Files:
    weights = _Weights()
    entries = (message((1, f.name), (2, _function_message(f, weights))) for f in functions)
    program = message((1, 1), *((2, entry) for entry in entries))
    items = {"root": {"path": "com.apple.CoreML/model.mlmodel"}}
    manifest = json.dumps({"itemInfoEntries": items, "rootModelIdentifier": "root"})
    return {
        "Manifest.json": manifest.replace("/", "\\/").encode(),
        "Data/com.apple.CoreML/model.mlmodel": message(
            (1, 9), (2, _description(functions)), (_PROGRAM, program)
        ),
        "Data/com.apple.CoreML/weights/weight.bin": bytes(weights.data),
    }


# ---- The text ----


def _type_text(t: Type) -> str:
    extents = ["?" if extent is None else str(extent) for extent in t.shape]
    if t.kind == "state":
        return f"state<{_type_text(replace(t, kind='tensor'))}>"
    if t.kind == "list":
        return f"list<{_type_text(Type(t.element, t.shape[1:]))}, {extents[0]}>"
    return f"tensor<{t.element}, [{', '.join(extents)}]>" if extents else t.element


def _elements_text(values: object) -> str:
    if isinstance(values, list):
        return f"[{', '.join(map(_elements_text, values))}]"
    return values.hex() if isinstance(values, float) else json.dumps(values)


def _operand_text(value: object, weights: _Weights) -> str:
    if isinstance(value, Variable):
        return value.name
    if isinstance(value, tuple):
        return f"({', '.join(_operand_text(item, weights) for item in value)})"
    literal = _literal(value)
    if isinstance(value, Blob):
        place = f'path = string("{value.path}"), offset = uint64({weights.add(literal)})'
        return f"{_type_text(literal.type)}(BLOBFILE({place}))"
    return f"{_type_text(literal.type)}({_elements_text(literal.values.tolist())})"


def _variables_text(variables: Sequence[Variable]) -> str:
    return ", ".join(f"{_type_text(v.type)} {v.name}" for v in variables)


def _block_text(block: Block, weights: _Weights) -> Iterator[str]:
    yield "{\n"
    for operation in block.operations:
        pairs = (f"{k} = {_operand_text(v, weights)}" for k, v in operation.arguments.items())
        form = "()[{}]" if operation.type == "const" else '({})[name = string("op")]'
        yield f"{_variables_text(operation.results)} = " if operation.results else ""
        yield operation.type + form.format(", ".join(pairs))
        for inner in operation.blocks:
            yield f"\n({_variables_text(inner.parameters)}) " if inner.parameters else "\n"
            yield from _block_text(inner, weights)
        yield ";\n"
    yield f"}} -> ({', '.join(output.name for output in block.outputs)})"


def _sized(raw: bytes) -> bytes:
    return struct.pack("<Q", len(raw)) + raw


def _classes_trailer(classes: Literal, probabilities: Variable) -> bytes:
    values, are_strings = classes.values.tolist(), classes.type.element == "string"
    items = (_sized(v.encode()) if are_strings else struct.pack("<q", v) for v in values)
    head = struct.pack("<QQQ", _CLASSIFIER, 100 if are_strings else 101, len(values))
    return head + b"".join(items) + _sized(probabilities.name.encode()) + bytes(8)


def compiled(*functions: Function) -> Files:
    """Like Apple's compiler, this sorts the inputs and moves `classify` into the header."""
    weights, trailer = _Weights(), struct.pack("<QQ", _PROGRAM, 0)
    text = 'program(1.3)\n[buildInfo = dict<string, string>({{"by", "a ] test"}})]\n{\n'
    for function in functions:
        body: Block = function
        if function.classes:
            probabilities = function.operations[-1].arguments["probabilities"]
            assert isinstance(probabilities, Variable)
            body = Block(operations=function.operations[:-1], outputs=[probabilities])
            trailer = _classes_trailer(function.classes, probabilities)
        inputs = _variables_text(sorted(function.parameters, key=lambda v: v.name))
        text += f"func {function.name}<ios{function.ios}>({inputs}) "
        text += "".join(_block_text(body, weights)) + ";\n"
    header = struct.pack("<II20x", _PROGRAM, 9) + _sized(b"generic") + struct.pack("<I28x", 9)
    return {
        "coremldata.bin": header + _sized(_description(functions)) + trailer,
        "model.mil": (text + "}").encode(),
        "weights/weight.bin": bytes(weights.data),
    }


# ---- Containers ----


def save(files: Files, folder: Path) -> Path:
    for name, contents in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(contents)
    return folder


def payload(model: Files, metadata: Mapping[str, object]) -> bytes:
    """What ExecuTorch's CoreMLBackend is given: the files, and then their index backwards."""
    root = "model.mlpackage" if "Manifest.json" in model else "model.mlmodelc"
    files = {f"{root}/{name}": contents for name, contents in model.items()}
    files["metadata.json"] = json.dumps(metadata).encode()
    data = bytearray()
    nodes: list[object] = []

    def add(path: str) -> int:
        inside = {name[len(path) :].split("/")[0] for name in files if name.startswith(path)}
        children = {name: add(f"{path}{name}/") for name in sorted(inside)}
        contents = files.get(path[:-1], b"")
        region = {"offset": len(data), "size": len(contents)}
        nodes.append({"children": children, "dataRegion": region, "kind": int(bool(children))})
        data.extend(contents)
        return len(nodes) - 1

    add("")
    return bytes(data) + json.dumps({"nodes": nodes}).encode()[::-1] + bytes(5)
