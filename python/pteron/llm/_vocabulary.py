"""A Hugging Face tokenizer's folder: its tokens, its chat template and its stop tokens."""

import datetime
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .._error import Error
from .._native import StrPath

try:
    import jinja2
    import jinja2.sandbox
    import tokenizers
    import tokenizers.decoders
except ImportError as missing:
    raise Error(f"chatting needs the package {missing.name}: pip install pteron[chat]") from missing


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise Error(f"cannot read '{path}': {error}") from error


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        settings = json.loads(_read_text(path)) if path.exists() else {}
    except json.JSONDecodeError as error:
        raise Error(f"'{path}' is not JSON: {error}") from error
    if not isinstance(settings, dict):
        raise Error(f"'{path}' holds a {type(settings).__name__}, want an object")
    return settings


def _template_source(folder: Path, config: Mapping[str, Any]) -> str:
    if (folder / "chat_template.jinja").exists():
        return _read_text(folder / "chat_template.jinja")
    source = config.get("chat_template")
    if isinstance(source, list):
        source = {entry["name"]: entry["template"] for entry in source}.get("default")
    if not isinstance(source, str):
        raise Error(f"'{folder}' has no chat_template.jinja, and none in tokenizer_config.json")
    return source


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _compile(source: str) -> jinja2.Template:
    """With the settings and functions that Transformers gives templates."""
    environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.globals["raise_exception"] = _refuse
    environment.globals["strftime_now"] = lambda form: datetime.datetime.now().strftime(form)
    environment.filters["tojson"] = lambda value, **how: json.dumps(
        value, **{"ensure_ascii": False, **how}
    )
    try:
        return environment.from_string(source)
    except jinja2.TemplateError as error:
        raise Error(f"the chat template is not valid: {error}") from error


class Vocabulary:
    def __init__(self, folder: StrPath) -> None:
        folder = Path(folder)
        text = _read_text(folder / "tokenizer.json")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(text)
        except Exception as error:  # It raises nothing narrower.
            raise Error(f"'{folder / 'tokenizer.json'}' is no tokenizer: {error}") from error
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        config = _read_settings(folder / "tokenizer_config.json")
        self._template = _compile(_template_source(folder, config))
        self._special_tokens = {
            name: token["content"] if isinstance(token, dict) else token
            for name, token in config.items()
            if name.endswith("_token") and isinstance(token, str | dict)
        }
        ends = _read_settings(folder / "generation_config.json").get("eos_token_id")
        listed = ends if isinstance(ends, list) else [ends]
        named = self._tokenizer.token_to_id(self._special_tokens.get("eos_token", ""))
        self.stop_tokens = frozenset(token for token in (*listed, named) if isinstance(token, int))

    def token(self, text: str) -> int:
        found: int | None = self._tokenizer.token_to_id(text)
        if found is None:
            raise Error(f"the vocabulary has no token {text!r}")
        return found

    def encode(self, messages: Sequence[Mapping[str, str]]) -> list[int]:
        """The conversation, up to where the assistant's next reply begins."""
        try:
            text = self._template.render(
                messages=messages, add_generation_prompt=True, **self._special_tokens
            )
        except jinja2.TemplateError as error:
            raise Error(f"the chat template refuses the conversation: {error}") from error
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def decode(self, tokens: Iterable[int]) -> Iterator[str]:
        """The text as it comes. A character that spans several tokens waits for the last."""
        stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
        return filter(None, (stream.step(self._tokenizer, token) for token in tokens))
