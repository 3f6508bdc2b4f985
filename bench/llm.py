"""Times a language model beside ExecuTorch, on the same file, and beside llama.cpp."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

import page
from machine import bandwidth, watch_memory
from measure import settle, worker
from runtimes import Array

PROMPT_TOKENS, NEW_TOKENS = 128, 64
MOST_SPAN = 0.03
"""How far the first token's logits may be from ExecuTorch's, as a share of their range. Over many
tokens, rounding activations to 8 bits lets any two orders of summing drift apart."""

Forward = Callable[[Array, int], Array]
Speeds = tuple[float, float]
"""Tokens a second: prefill, then decode."""

_opened: list[Forward] = []  # In a worker process, the one model that it runs.


def open_pteron(path: Path, options: argparse.Namespace) -> Forward:
    import pteron

    session = pteron.load(path).session(options.device, options.threads)
    return lambda tokens, position: np.asarray(session.run(tokens, np.array([position]))[0])


def open_executorch(path: Path, options: argparse.Namespace) -> Forward:
    import torch
    from executorch.extension.pybindings import portable_lib

    for kernels in ("kernels.quantized", "extension.llm.custom_ops.custom_ops"):
        __import__(f"executorch.{kernels}")
    portable_lib._unsafe_reset_threadpool(options.threads)
    module = portable_lib._load_for_executorch(str(path))
    return lambda tokens, position: np.asarray(
        module.forward([torch.from_numpy(tokens), torch.tensor([position])])[0]
    )


OPENERS = {"Pteron": open_pteron, "ExecuTorch": open_executorch}
TOKENS = np.random.default_rng(0).integers(100, 10000, (1, PROMPT_TOKENS + NEW_TOKENS))


def _open(runtime: str, options: argparse.Namespace) -> tuple[Array, float]:
    """The first token's logits, and how far the peak of resident memory rose over a whole round."""
    growth = watch_memory()
    _opened.append(OPENERS[runtime](options.model, options))
    _time_round()
    logits = _opened[0](TOKENS[:, :1], 0)
    settle()
    return logits, growth()


def _time_round() -> Speeds:
    (forward,) = _opened
    forward(TOKENS[:, :1], 0)  # Wakes the workers.
    start = time.perf_counter()
    forward(TOKENS[:, :PROMPT_TOKENS], 0)
    middle = time.perf_counter()
    for position in range(PROMPT_TOKENS, PROMPT_TOKENS + NEW_TOKENS):
        forward(TOKENS[:, position : position + 1], position)
    end = time.perf_counter()
    settle()
    return PROMPT_TOKENS / (middle - start), NEW_TOKENS / (end - middle)


def time_llama_cpp(options: argparse.Namespace) -> Speeds:
    def speed(*test: object) -> float:
        command = [options.llama_bench, "-m", options.gguf, "-t", options.threads, "-fa", 1, *test]
        done = subprocess.run(
            [*map(str, command), "-r", "1", "-o", "json"], check=True, capture_output=True
        )
        return float(json.loads(done.stdout)[0]["avg_ts"])

    return speed("-p", PROMPT_TOKENS, "-n", 0), speed(
        "-p", 0, "-n", NEW_TOKENS, "-d", PROMPT_TOKENS
    )


def race(options: argparse.Namespace) -> tuple[dict[str, Speeds], float]:
    with worker() as ours, worker() as theirs:
        got, memory = ours.submit(_open, "Pteron", options).result()
        want, _ = theirs.submit(_open, "ExecuTorch", options).result()
        if not np.abs(got - want).max() <= MOST_SPAN * np.ptp(want):
            raise ValueError(f"the logits are {np.abs(got - want).max():.2g} from ExecuTorch's")
        turns: dict[str, Callable[[], Speeds]] = {
            "Pteron": lambda: ours.submit(_time_round).result(),
            "ExecuTorch": lambda: theirs.submit(_time_round).result(),
        }
        if options.gguf:
            turns["llama.cpp, Q4_0"] = lambda: time_llama_cpp(options)
        rounds: dict[str, list[Speeds]] = {name: [] for name in turns}
        for _ in range(options.rounds):
            for name, turn in turns.items():
                rounds[name].append(turn())
    median = statistics.median
    speeds = {n: (median(s[0] for s in r), median(s[1] for s in r)) for n, r in rounds.items()}
    return speeds, memory


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a .pte from ExecuTorch's LLM pipeline")
    parser.add_argument("--gguf", type=Path, help="the same weights for llama.cpp, in pure Q4_0")
    parser.add_argument("--llama-bench", default="llama-bench", help="llama.cpp's benchmark")
    parser.add_argument("--weight-megabytes", type=float, default=76, help="that a token reads")
    parser.add_argument("--device", default="cpu")
    page.add_options(parser)
    options = parser.parse_args()

    speeds, memory = race(options)
    rows = [[name, f"{prefill:.0f}", f"{decode:.0f}"] for name, (prefill, decode) in speeds.items()]
    ours, *peers = speeds.values()
    ratios = [f"{ours[i] / max(peer[i] for peer in peers):.2f}" for i in range(2)]
    rate = bandwidth(options.threads)
    limit = f"Memory limit: {options.weight_megabytes:.0f} MB at {rate / 1e9:.1f} GB/s"
    rows += [
        ["**Pteron over the faster peer**", *ratios],
        [limit, "", f"{rate / options.weight_megabytes / 1e6:.0f}"],
    ]
    table = page.table(["Runtime", "Prefill", "Decode"], rows)
    size = options.model.stat().st_size / 1e6
    note = f"Pteron's peak resident memory rose by {memory:.0f} MB, for a file of {size:.0f} MB."
    conditions = page.conditions(options, "tokens a second")
    page.publish("llm", f"{conditions}\n\n{table}\n\n{note}", options)


if __name__ == "__main__":
    main()
