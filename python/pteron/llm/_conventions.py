"""How each exporter's language models are called."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from .._error import Error
from .._info import TensorInfo
from .._model import Model, load
from .._native import StrPath
from .._session import Session
from .._tensor import Array


class Convention(Protocol):
    context_length: int
    vocabulary_size: int
    stop_tokens: frozenset[int]

    def feed(self, tokens: Sequence[int], position: int, chunk: int) -> Array:
        """Runs tokens from `position`, at most `chunk` at a time. Returns the last one's logits."""


def _last_row(logits: Array) -> Array:
    row: Array = logits.reshape(-1, logits.shape[-1])[-1]
    return row


class ExecuTorch:
    """forward(tokens [1, n], position [1] or positions [n]), and methods that give constants."""

    def __init__(self, model: Model, session: Session) -> None:
        inputs = model.inputs()
        if len(inputs) != 2 or [len(info.shape) for info in inputs] != [2, 1]:
            shapes = [list(info.shape) for info in inputs]
            raise Error(
                f"the model takes inputs of shapes {shapes}, want tokens [1, n] and a position: "
                "export it with a KV cache"
            )
        self._session, (self._tokens, self._positions) = session, inputs
        if 1 not in self._tokens.dynamic_axes and self._tokens.shape[1] != 1:
            raise Error(f"the model takes exactly {self._tokens.shape[1]} tokens, want 1 or any")

        def constant(*methods: str) -> list[int]:
            found = [name for name in methods if name in model.methods]
            return [int(n) for n in np.ravel(session.run(method=found[0]))] if found else []

        length = constant("get_max_context_len", "get_max_seq_len")
        if not length:
            raise Error("the model has no method get_max_context_len to say how much it can read")
        self.context_length = length[0]
        self.vocabulary_size = model.outputs()[0].shape[-1]
        self.stop_tokens = frozenset(constant("get_eos_ids", "get_eos_id"))
        session.prepare()

    def feed(self, tokens: Sequence[int], position: int, chunk: int) -> Array:
        chunk = min(chunk, self._tokens.bound[1] or chunk)
        for start in range(0, len(tokens), chunk):
            part = np.array([tokens[start : start + chunk]], self._tokens.dtype)
            count = part.size if self._positions.dynamic_axes else 1
            first = position + start
            logits = self._session.run(
                part, np.arange(first, first + count, dtype=self._positions.dtype)
            )[0]
        return _last_row(logits)


class LiteRT:
    """Signatures "decode" and "prefill...", of tokens, input_pos, perhaps a mask, and KV caches."""

    INPUTS = frozenset({"tokens", "input_pos", "mask"})

    def __init__(self, model: Model, session: Session) -> None:
        self._session = session
        self._inputs = {
            name: {info.name: info for info in model.inputs(name)}
            for name in model.methods
            if name == "decode" or name.startswith("prefill")
        }
        for name, inputs in self._inputs.items():
            if not {"tokens", "input_pos"} <= set(inputs) <= self.INPUTS:
                raise Error(f"'{name}' takes {list(inputs)}, want tokens, input_pos and a KV cache")
        outputs = {info.name: info for info in model.outputs("decode")}
        if "logits" not in outputs or not session.state():
            raise Error(f"'decode' gives {list(outputs)}, want logits and a KV cache")
        self._prefills = {
            inputs["tokens"].shape[-1]: name
            for name, inputs in self._inputs.items()
            if name != "decode"
        }
        mask = self._inputs["decode"].get("mask")
        self.context_length = mask.shape[-1] if mask else max(session.state()[0].shape)
        self.vocabulary_size = outputs["logits"].shape[-1]
        self.stop_tokens: frozenset[int] = frozenset()
        session.prepare("decode")

    def _run(self, method: str, tokens: Sequence[int], position: int) -> dict[str, Array]:
        infos: dict[str, TensorInfo] = self._inputs[method]
        size = infos["tokens"].shape[-1]
        positions = np.arange(position, position + size)
        inputs = {"tokens": np.pad(tokens, (0, size - len(tokens))), "input_pos": positions}
        if "mask" in infos:
            seen = np.arange(self.context_length) <= positions[:, None]
            inputs["mask"] = seen if infos["mask"].dtype == "bool" else np.where(seen, 0, -np.inf)
        typed = {k: v.astype(infos[k].dtype).reshape(infos[k].shape) for k, v in inputs.items()}
        return self._session.run_named(typed, method=method)

    def feed(self, tokens: Sequence[int], position: int, chunk: int) -> Array:
        """A prefill is padded. The rows that its padding writes are masked, then written again."""
        done = 0
        while (left := len(tokens) - 1 - done) > 0:
            room = min(self.context_length - position - done, chunk)
            sizes = sorted(size for size in self._prefills if size <= room) if left > 1 else []
            size = next((size for size in sizes if size >= left), max(sizes, default=1))
            part = tokens[done : done + min(size, left)]
            self._run(self._prefills[size] if sizes else "decode", part, position + done)
            done += len(part)
        return _last_row(self._run("decode", tokens[-1:], position + done)["logits"])


def open_model(path: StrPath, data: Iterable[StrPath]) -> tuple[Model, type[ExecuTorch | LiteRT]]:
    """Loads a file, with any cache that it passes in and out again turned into state."""
    model = load(path, data)
    if model.format != "tflite":
        return model, ExecuTorch
    if "decode" not in model.methods:
        raise Error(f"the model has the signatures {model.methods}, want 'decode' and 'prefill'")
    given = {info.name for info in model.outputs("decode")}
    caches = {info.name: info.name for info in model.inputs("decode") if info.name in given}
    return load(path, carry=caches), LiteRT
