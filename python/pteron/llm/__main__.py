"""Chats with a language model. In a conversation, /undo takes a message back and /reset all."""

import argparse
import sys
from collections.abc import Iterator, Sequence

from .._error import Error
from . import Chat, LanguageModel, Sampler

_CONTROLS = dict.fromkeys(
    code for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="pteron-chat", description=__doc__)
    add = parser.add_argument
    add("model", help="a .pte or .tflite language model")
    add("tokenizer", help="the folder with its tokenizer.json and chat template")
    add("prompt", nargs="?", help="answer this and stop; otherwise read a message a line")
    add("--data", action="append", default=[], metavar="X.ptd")
    add("--device", default="cpu")
    add("--threads", type=int, default=0)
    add("--cache", metavar="DIR", help="may keep compiled pipelines")
    add("--system", metavar="TEXT", help="a system message")
    add("--temperature", type=float, default=0, help="0, the default, takes the likeliest token")
    add("--top-p", type=float, default=1)
    add("--seed", type=int)
    add("--stop", action="append", default=[], metavar="TOKEN", help="also ends an answer")
    add("--max-tokens", type=int, default=512, help="of one answer")
    add("--chunk", type=int, default=256, help="tokens of a prompt to read at a time")
    return parser


def _messages() -> Iterator[str]:
    try:
        while True:
            yield input("> " if sys.stdin.isatty() else "").strip()
    except EOFError:
        return


def _answer(chat: Chat, text: str, sampler: Sampler, options: argparse.Namespace) -> None:
    limit, stops = options.max_tokens, options.stop
    for piece in chat.reply(text, sampler=sampler, max_tokens=limit, stop_tokens=stops):
        print(piece.translate(_CONTROLS), end="", flush=True)
    print(flush=True)
    model, speed = chat.model, chat.model.speed
    is_full = len(model.tokens) == model.context_length
    print(
        f"[read {speed.prompt_tokens} tokens at {speed.prefill:.0f} a second, "
        f"wrote {speed.new_tokens} at {speed.decode:.0f} a second"
        + (f"; the context of {model.context_length} is full]" if is_full else "]"),
        file=sys.stderr,
    )


def _converse(chat: Chat, sampler: Sampler, options: argparse.Namespace) -> None:
    opening = list(chat.messages)
    for text in filter(None, _messages()):
        try:
            if text == "/undo":
                chat.undo()
            elif text == "/reset":
                chat.messages = list(opening)
            else:
                _answer(chat, text, sampler, options)
        except Error as error:
            print(f"pteron-chat: {error}", file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        sampler = Sampler(options.temperature, options.top_p, options.seed)
        model = LanguageModel(
            options.model,
            options.data,
            device=options.device,
            threads=options.threads,
            cache_dir=options.cache,
            chunk=options.chunk,
        )
        chat = Chat(model, options.tokenizer, options.system)
        if options.prompt is None:
            _converse(chat, sampler, options)
        else:
            _answer(chat, options.prompt, sampler, options)
    except Error as error:
        print(f"pteron-chat: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
