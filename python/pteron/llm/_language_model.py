"""A language model with a KV cache, at the level of token ids."""

import operator
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from .._error import Error, Status
from .._native import StrPath
from .._tensor import Array
from ._conventions import Convention, open_model
from ._sampler import Sampler


@dataclass(frozen=True)
class Snapshot:
    """A copy of a model's state, and the tokens that led to it."""

    tokens: tuple[int, ...]
    state: Mapping[str, Array]


@dataclass
class Speed:
    """What the last generation read and wrote, and how long the model took over each."""

    prompt_tokens: int = 0
    prompt_seconds: float = 0
    new_tokens: int = 0
    new_seconds: float = 0

    @property
    def prefill(self) -> float:
        """Tokens a second."""
        return self.prompt_tokens / self.prompt_seconds if self.prompt_seconds else 0

    @property
    def decode(self) -> float:
        """Tokens a second."""
        return self.new_tokens / self.new_seconds if self.new_seconds else 0


class LanguageModel:
    """One sequence of tokens on an ExecuTorch or LiteRT language model.

    `device`, `threads` and `cache_dir` are as for Model.session. A prompt is read `chunk` tokens
    at a time, or fewer where the file asks for that.
    """

    def __init__(
        self,
        path: StrPath,
        data: Iterable[StrPath] = (),
        *,
        device: str = "cpu",
        threads: int = 0,
        cache_dir: StrPath | None = None,
        chunk: int = 256,
    ) -> None:
        if chunk < 1:
            raise Error(f"chunk: got {chunk}, want 1 or more")
        model, convention = open_model(path, data)
        self.session = model.session(device, threads, cache_dir=cache_dir)
        self.speed = Speed()
        self._convention: Convention = convention(model, self.session)
        self._chunk = chunk
        self._tokens: list[int] = []

    @property
    def context_length(self) -> int:
        """The most tokens that the sequence can hold."""
        return self._convention.context_length

    @property
    def vocabulary_size(self) -> int:
        return self._convention.vocabulary_size

    @property
    def stop_tokens(self) -> frozenset[int]:
        """Those that the file says end a text."""
        return self._convention.stop_tokens

    @property
    def tokens(self) -> tuple[int, ...]:
        """The sequence so far."""
        return tuple(self._tokens)

    def check(self, tokens: Iterable[int], position: int) -> list[int]:
        """Refuses tokens that could not be fed at that position, and changes nothing."""
        ids = [operator.index(token) for token in tokens]
        if not ids:
            raise Error("got no tokens, want at least one", Status.BAD_INPUT)
        if not 0 <= min(ids) <= max(ids) < self.vocabulary_size:
            wrong = min(ids) if min(ids) < 0 else max(ids)
            limit = self.vocabulary_size - 1
            raise Error(f"got the token {wrong}, want 0 to {limit}", Status.BAD_INPUT)
        if position + len(ids) > self.context_length:
            raise Error(
                f"the sequence would have {position + len(ids)} tokens, "
                f"and the model's context holds {self.context_length}",
                Status.BAD_INPUT,
            )
        return ids

    def feed(self, tokens: Iterable[int]) -> Array:
        """Appends tokens to the sequence, and returns the logits of the one that would follow."""
        ids = self.check(tokens, len(self._tokens))
        logits = self._convention.feed(ids, len(self._tokens), self._chunk)
        self._tokens += ids
        return logits

    def generate(
        self,
        prompt: Iterable[int],
        *,
        sampler: Sampler | None = None,
        max_tokens: int | None = None,
        stop_tokens: Collection[int] = (),
    ) -> Iterator[int]:
        """Appends the prompt at once, and returns an iterator of new tokens, each appended in turn.

        It ends before a stop token, the file's own or one of `stop_tokens`, after `max_tokens`, or
        when the context is full. Without a sampler it takes the likeliest token.
        """
        before, start = len(self._tokens), time.perf_counter()
        logits = self.feed(prompt)
        self.speed = Speed(len(self._tokens) - before, time.perf_counter() - start)
        room = self.context_length - len(self._tokens)
        count = room if max_tokens is None else min(room, max_tokens)
        return self._decode(
            logits, sampler or Sampler(), count, self.stop_tokens.union(stop_tokens)
        )

    def _decode(
        self, logits: Array, sampler: Sampler, count: int, stops: frozenset[int]
    ) -> Iterator[int]:
        for _ in range(count):
            start = time.perf_counter()
            token = sampler(logits)
            if token in stops:
                return
            logits = self.feed([token])
            self.speed.new_tokens += 1
            self.speed.new_seconds += time.perf_counter() - start
            yield token

    def rewind(self, length: int = 0) -> None:
        """Keeps only the first tokens. It is free: later rows of the cache are simply not read."""
        if not 0 <= length <= len(self._tokens):
            raise Error(f"length: got {length}, want 0 to {len(self._tokens)}")
        del self._tokens[length:]

    def save(self) -> Snapshot:
        names = [info.name for info in self.session.state()]
        return Snapshot(self.tokens, {name: self.session.read_state(name) for name in names})

    def restore(self, snapshot: Snapshot) -> None:
        """Goes back to a snapshot, which may be of the same file on another device."""
        found = {name: (a.dtype.name, a.shape) for name, a in snapshot.state.items()}
        if found != {info.name: (info.dtype, info.shape) for info in self.session.state()}:
            raise Error("the snapshot is of another model's state", Status.BAD_INPUT)
        for name, value in snapshot.state.items():
            self.session.write_state(name, value)
        self._tokens = list(snapshot.tokens)
