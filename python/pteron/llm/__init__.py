"""Generating text with a language model.

>>> chat = Chat(LanguageModel("model.pte"), "tokenizer-folder")
>>> for piece in chat.reply("What is the capital of France?"):
...     print(piece, end="")

LanguageModel works on token ids and needs nothing more. Chat needs `pip install pteron[chat]`.
"""

from ._chat import Chat
from ._language_model import LanguageModel, Snapshot, Speed
from ._sampler import Sampler

__all__ = ["Chat", "LanguageModel", "Sampler", "Snapshot", "Speed"]
