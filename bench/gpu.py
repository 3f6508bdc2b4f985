"""Times Pteron on a GPU beside PyTorch on CUDA, from host input to host output.

Measuring and writing the page are separate commands, so that they can be on different machines.
"""

import argparse
import contextlib
import functools
import json
import multiprocessing
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import page
import pteron
from gpu_torch import Runs, open_torch
from llm import MOST_SPAN, NEW_TOKENS, PROMPT_TOKENS, TOKENS
from measure import read_call

CORE_MODELS = ("mobilenet_v3_small", "mobilenet_v2", "resnet50", "vit_b_16", "minilm")
MODELS = (*CORE_MODELS, "efficientnet_b0", "whisper_encoder", "resnet50_batch32")
LANGUAGE_MODEL = "smollm2"
MOST_ERRORS = {"f16": 5e-3, "f32": 1e-3}
"""How far an output may be from PyTorch's in float32, as a relative L2 distance."""
PEERS = {"eager": "PyTorch eager", "graph": "CUDA graph", "compile": "and torch.compile"}
ROUND_SECONDS = 0.1

Facts = dict[str, Any]

_runs: Runs = {}  # In a worker process, what it times, by precision and runtime.


# ---- In the workers ----


def _open_pteron(model: str, options: argparse.Namespace) -> Facts:
    folder = options.zoo / model
    call = read_call(folder / "io.npz")
    inputs, (want,) = call.inputs, call.outputs
    loaded = pteron.load(folder / "xnnpack.pte")
    facts: Facts = {}
    for precision in MOST_ERRORS:
        session = loaded.session(options.device, precision=precision)
        got = session.run(*inputs)[0]
        _runs[f"{precision} pteron"] = functools.partial(session.run, *inputs)
        facts[f"{precision} error"] = float(np.linalg.norm(got - want) / np.linalg.norm(want))
        facts[f"{precision} repeats"] = np.array_equal(got, session.run(*inputs)[0])
        facts[f"{precision} cpu steps"] = sum(step.device == "cpu" for step in session.steps())
    return facts


def _open_language_model(model: str, options: argparse.Namespace) -> Facts:
    loaded = pteron.load(options.zoo / model / "xnnpack-8da4w.pte")
    session = loaded.session(options.device)

    def decode() -> None:
        for position in range(PROMPT_TOKENS, PROMPT_TOKENS + NEW_TOKENS):
            session.run(TOKENS[:, position : position + 1], np.array([position]))

    _runs["prefill"] = lambda: session.run(TOKENS[:, :PROMPT_TOKENS], np.array([0]))
    _runs["decode"] = decode
    got, want = (s.run(TOKENS[:, :1], np.array([0]))[0] for s in (session, loaded.session()))
    return {"span": float(np.abs(got - want).max() / np.ptp(want))}


def _open_torch(model: str, options: argparse.Namespace) -> Facts:
    import torch

    _runs.update(open_torch(model, options.compile))
    return {"torch": torch.__version__}


def _time_round() -> dict[str, float]:
    medians = {}
    for name, run in _runs.items():
        run()
        times: list[float] = []
        end = time.perf_counter() + ROUND_SECONDS
        while not times or time.perf_counter() < end:
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
        medians[name] = statistics.median(times) * 1e3
    return medians


# ---- Measuring ----


def measure(options: argparse.Namespace) -> None:
    """Every worker gets ready at once. Then they take turns, with the GPU to themselves."""
    jobs: list[tuple[str, Callable[[str, argparse.Namespace], Facts]]] = [
        (model, opener) for model in options.models for opener in (_open_pteron, _open_torch)
    ]
    jobs.append((LANGUAGE_MODEL, _open_language_model))
    facts: dict[str, Facts] = {model: {} for model, _ in jobs}
    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in jobs]
        openings = [
            worker.submit(opener, model, options)
            for worker, (model, opener) in zip(workers, jobs, strict=True)
        ]
        for opening, (model, _) in zip(openings, jobs, strict=True):
            if failure := opening.exception():
                print(f"{model}: {failure!r}", file=sys.stderr)
            else:
                facts[model] |= opening.result()
        for _ in range(options.rounds):
            for worker, (model, _) in zip(workers, jobs, strict=True):
                for name, milliseconds in worker.submit(_time_round).result().items():
                    facts[model].setdefault(name, []).append(milliseconds)
    device = pteron.load(options.zoo / options.models[0] / "xnnpack.pte").session(options.device)
    results = {"device": device.device.description, "rounds": options.rounds, "models": facts}
    options.results.write_text(json.dumps(results, indent=1))
    report(options)


# ---- Reporting ----


def faults(models: dict[str, Facts]) -> Iterable[str]:
    for model, facts in models.items():
        if model == LANGUAGE_MODEL:
            if not facts.get("span", 1) <= MOST_SPAN:
                yield f"{model}: the logits are {facts.get('span')} of their span from the CPU's"
            continue
        for precision, most in MOST_ERRORS.items():
            if not (error := facts.get(f"{precision} error", 1)) <= most:
                yield f"{model}: the {precision} output is off by {error:.2g}, want at most {most}"
            elif not facts[f"{precision} repeats"] or facts[f"{precision} cpu steps"]:
                yield f"{model}: in {precision}, two runs differ or a step is on the CPU"


def network_table(models: dict[str, Facts], precision: str) -> str:
    times = {
        model: {
            runtime: statistics.median(facts[f"{precision} {runtime}"])
            for runtime in ("pteron", *PEERS)
            if f"{precision} {runtime}" in facts
        }
        for model, facts in models.items()
        if f"{precision} pteron" in facts
    }
    peers = [peer for peer in PEERS if any(peer in each for each in times.values())]

    def row(name: str, error: str, figures: dict[str, float]) -> list[str]:
        ours = figures["pteron"]
        cells = {peer: f"{theirs:.3f} ({theirs / ours:.2f})" for peer, theirs in figures.items()}
        return [name, error, f"{ours:.3f}", *(cells.get(peer, "") for peer in peers)]

    rows = [row(m, f"{models[m][f'{precision} error']:.1e}", each) for m, each in times.items()]
    means = {
        runtime: statistics.geometric_mean(times[model][runtime] for model in CORE_MODELS)
        for runtime in ("pteron", *peers)
        if all(runtime in times.get(model, ()) for model in CORE_MODELS)
    }
    if "pteron" in means:
        rows.insert(len(CORE_MODELS), row("**Geometric mean of these**", "", means))
    headings = [f"Model, in {precision}", "Error", "Pteron", *(PEERS[peer] for peer in peers)]
    return page.table(headings, rows)


def report(options: argparse.Namespace) -> None:
    results = json.loads(options.results.read_text())
    models = results["models"]
    version = next((facts["torch"] for facts in models.values() if "torch" in facts), "missing")
    parts = [
        f"Median milliseconds a run over {results['rounds']} rounds, and in brackets the peer's "
        f"time over Pteron's.\nDevice: {results['device']}. PyTorch {version}.",
        *(network_table(models, precision) for precision in MOST_ERRORS),
    ]
    if "decode" in (language := models[LANGUAGE_MODEL]):
        prefill = 1e3 * PROMPT_TOKENS / statistics.median(language["prefill"])
        decode = 1e3 * NEW_TOKENS / statistics.median(language["decode"])
        parts.append(
            f"SmolLM2-135M with 4-bit weights reads {PROMPT_TOKENS} tokens at {prefill:,.0f} a "
            f"second, and then decodes {NEW_TOKENS} at **{decode:,.0f} a second**."
        )
    found = list(faults(models))
    options.write &= not found
    page.publish("gpu", "\n\n".join(parts), options)
    if found:
        sys.exit("\n".join(found))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    measuring = commands.add_parser("measure", help="time the models, and save the results")
    measuring.add_argument("zoo", type=Path, help="holds a folder for each model")
    measuring.add_argument("results", type=Path, help="the JSON file to write")
    measuring.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    measuring.add_argument("--device", default="vulkan")
    measuring.add_argument("--rounds", type=int, default=5, help="turns that each entrant gets")
    measuring.add_argument("--compile", action="store_true", help="time torch.compile too, in f16")
    measuring.set_defaults(command=measure, write=False)
    reporting = commands.add_parser("report", help="print the tables of saved results")
    reporting.add_argument("results", type=Path)
    reporting.add_argument("--write", action="store_true", help=f"put them in {page.PAGE.name}")
    reporting.set_defaults(command=report)
    options = parser.parse_args()
    options.command(options)


if __name__ == "__main__":
    main()
