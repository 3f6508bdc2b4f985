"""A conversation, in text."""

import itertools
import operator
from collections.abc import Iterable, Iterator

from .._native import StrPath
from ._language_model import LanguageModel
from ._sampler import Sampler


class Chat:
    """Talks to a model through the tokenizer and the chat template in a Hugging Face folder.

    `messages` is the conversation, and may be edited between replies. Each reply reads only what
    differs from what the model has already read.
    """

    def __init__(self, model: LanguageModel, tokenizer: StrPath, system: str | None = None) -> None:
        from ._vocabulary import Vocabulary  # Only now are the optional packages needed.

        self.model = model
        self.messages = [] if system is None else [{"role": "system", "content": system}]
        self._vocabulary = Vocabulary(tokenizer)

    def reply(
        self,
        text: str,
        *,
        sampler: Sampler | None = None,
        max_tokens: int | None = None,
        stop_tokens: Iterable[int | str] = (),
    ) -> Iterator[str]:
        """Adds a user's message, and returns an iterator over the pieces of the answer.

        The answer joins `messages` as it comes. A message that is refused changes nothing.
        """
        stops = {self._vocabulary.token(t) if isinstance(t, str) else t for t in stop_tokens}
        question, answer = {"role": "user", "content": text}, {"role": "assistant", "content": ""}
        prompt = self.model.check(self._vocabulary.encode([*self.messages, question]), 0)
        agree = map(operator.eq, self.model.tokens, prompt[:-1])  # The last is read for its logits.
        known = sum(itertools.takewhile(bool, agree))
        self.model.rewind(known)
        tokens = self.model.generate(
            prompt[known:],
            sampler=sampler,
            max_tokens=max_tokens,
            stop_tokens=stops | self._vocabulary.stop_tokens,
        )
        self.messages += [question, answer]

        def pieces() -> Iterator[str]:
            for piece in self._vocabulary.decode(tokens):
                answer["content"] += piece
                yield piece

        return pieces()

    def undo(self) -> None:
        """Takes back the user's last message, and all that followed it."""
        asked = [i for i, message in enumerate(self.messages) if message["role"] == "user"]
        del self.messages[asked[-1] if asked else len(self.messages) :]
