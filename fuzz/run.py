"""Fuzzes each target for a while, and then reports the lines that the corpus reaches.

`make fuzz` builds what this needs. What the fuzzers learn and find stays in build-fuzz/.
"""

import argparse
import collections
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARGETS = sorted(source.stem for source in (ROOT / "fuzz" / "targets").glob("*.c"))

# The targets count their own leaks, and a stack for each allocation would slow them.
ASAN_OPTIONS = "detect_leaks=0:malloc_context_size=0:quarantine_size_mb=8"


def corpora(target: str, options: argparse.Namespace) -> list[Path]:
    learned = options.build / "corpus" / target
    learned.mkdir(parents=True, exist_ok=True)
    return [learned, options.seeds / target]


def fuzz(target: str, options: argparse.Namespace) -> bool:
    flags = {
        "max_total_time": options.seconds,
        "len_control": 0,
        "mutate_depth": 3,
        "print_final_stats": 1,
        "artifact_prefix": options.build / f"{target}-",
    }
    command = [options.build / "fuzz" / f"fuzz_{target}", *corpora(target, options)]
    log = options.build / f"{target}.log"
    with log.open("w") as output:
        status = subprocess.call(
            [*command, *(f"-{name}={value}" for name, value in flags.items())],
            stderr=output,
            env={"ASAN_OPTIONS": ASAN_OPTIONS, **os.environ},
        )
    runs = re.findall(r"executed_units: *(\d+)", log.read_text(errors="replace"))
    print(f"{target}: {''.join(runs)} runs, {f'A FINDING in {log}' if status else 'no finding'}")
    return status == 0


def report_coverage(options: argparse.Namespace) -> None:
    programs = [options.coverage / "fuzz" / f"fuzz_{target}" for target in TARGETS]
    for target, program in zip(TARGETS, programs, strict=True):
        inputs = [file for folder in corpora(target, options) for file in folder.iterdir()]
        profile = {**os.environ, "LLVM_PROFILE_FILE": f"{program}.profraw"}
        subprocess.run([program, *inputs], env=profile, stderr=subprocess.DEVNULL, check=True)
    merged = options.coverage / "all.profdata"
    profiles = [f"{program}.profraw" for program in programs]
    subprocess.run(["llvm-profdata", "merge", "-sparse", "-o", merged, *profiles], check=True)
    export = ["llvm-cov", "export", "-summary-only", f"-instr-profile={merged}", str(programs[0])]
    export += [f"-object={program}" for program in programs[1:]]

    lines: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for file in json.loads(subprocess.check_output(export))["data"][0]["files"]:
        if folder := re.search(r"/src/(format/\w+|graph|passes|plan)/", file["filename"]):
            lines[folder[1]].update(file["summary"]["lines"])
    print("| Folder of `src/` | Lines | Reached |\n|---|---:|---:|")
    for name, counts in sorted(lines.items()):
        print(f"| `{name}` | {counts['count']:,} | {counts['covered'] / counts['count']:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=1200, help="for each target; 0: only report")
    parser.add_argument("--seeds", type=Path, default=ROOT / "build" / "corpus")
    parser.add_argument("--build", type=Path, default=ROOT / "build-fuzz")
    parser.add_argument("--coverage", type=Path, default=ROOT / "build-coverage")
    options = parser.parse_args()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        if options.seconds and not all(list(pool.map(lambda name: fuzz(name, options), TARGETS))):
            sys.exit(1)
    report_coverage(options)


if __name__ == "__main__":
    main()
