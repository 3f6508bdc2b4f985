"""Runs the command on damaged copies of public files. Each run must end by itself, in exit 0 or 1.

    python tools/damage.py ../shared/models

Every file is cut short at 50 places, and has one byte changed at 200. A run has 10 s of processor
time and 2 GB of address space.
"""

import argparse
import collections
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SECONDS, BYTES = 10, 2 * 10**9
WAITING_SECONDS = 900  # Catches a run that sleeps for ever, however busy the machine is.
FOLDERS = (".mlpackage", ".mlmodelc")

# The tables of a file lie at its two ends, and a change among its weights shows little.
END_BYTES = 8192

# What takes a file that is not a model.
PICTURE_MODEL = ROOT / "demo" / "shapes.pte"
SOUND_MODEL = Path("tflite", "basic_pitch_f32.tflite")
LABELS_MODEL = Path("tflite", "mobilenet_v1_025_uint8.tflite")


def stage(file: Path, models: Path, scratch: Path) -> tuple[Path, list[Path | str]]:
    """A copy of the file, and the arguments that make the command read it."""
    folder = next((parent for parent in file.parents if parent.suffix in FOLDERS), None)
    if folder:
        whole = shutil.copytree(folder, scratch / folder.name, copy_function=shutil.copyfile)
        for inner, _, _ in os.walk(whole):
            Path(inner).chmod(0o700)
        return whole / file.relative_to(folder), [whole]
    copy = shutil.copyfile(file, scratch / file.name)
    weights = file.with_suffix(".ptd")
    uses: dict[str, list[Path | str]] = {
        ".ptd": [file.with_suffix(".pte"), "--data", copy],
        ".png": [PICTURE_MODEL, copy],
        ".wav": [models / SOUND_MODEL, copy],
        ".txt": [models / LABELS_MODEL, "--labels", copy],
    }
    return copy, uses.get(file.suffix, [copy, "--data", weights] if weights.exists() else [copy])


def damage(copy: Path, options: argparse.Namespace) -> Iterator[str]:
    """Damages the file in each way in turn, and says how."""
    contents = copy.read_bytes()
    size, rng = len(contents), random.Random(f"{options.seed} {copy.name}")
    with copy.open("r+b", buffering=0) as file:
        for change in range(options.changes if size else 0):
            at = rng.randrange(size) if change % 2 else rng.randrange(-END_BYTES, END_BYTES) % size
            value = contents[at] ^ rng.randrange(1, 256)
            os.pwrite(file.fileno(), bytes([value]), at)
            yield f"byte {at} set to {value}"
            os.pwrite(file.fileno(), contents[at : at + 1], at)
        for cut in reversed(range(options.cuts)):
            file.truncate(size * cut // options.cuts)
            yield f"cut to {size * cut // options.cuts} bytes"


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(command: list[Path | str]) -> tuple[int, float]:
    """The exit status, which is negative for a signal, and the processor time."""
    before = children_seconds()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as child:
        resource.prlimit(child.pid, resource.RLIMIT_CPU, (SECONDS, SECONDS))
        try:
            child.communicate(timeout=WAITING_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()
    return child.returncode, children_seconds() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", type=Path, help="the folder of files")
    parser.add_argument("--only", default="*", help="a pattern for their names")
    parser.add_argument("--cuts", type=int, default=50)
    parser.add_argument("--changes", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--command", type=Path, default=ROOT / "build" / "pteron")
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (BYTES, BYTES))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    files = sorted(file for file in options.models.rglob(options.only) if file.is_file())
    total: collections.Counter[int] = collections.Counter()
    slowest = 0.0
    for file in files:
        statuses: collections.Counter[int] = collections.Counter()
        with tempfile.TemporaryDirectory() as scratch:
            copy, arguments = stage(file, options.models, Path(scratch))
            for how in damage(copy, options):
                status, seconds = run([options.command, "run", "--threads", "1", *arguments])
                statuses[status] += 1
                slowest = max(slowest, seconds)
                if status not in (0, 1):
                    print(f"FAILED {file}, {how}: status {status} after {seconds:.1f} s")
        total += statuses
        name = file.relative_to(options.models)
        print(f"{name}: {statuses[0]} ran, {statuses[1]} refused", flush=True)
    failed = total.total() - total[0] - total[1]
    print(
        f"{len(files)} files: {total[0]} ran, {total[1]} refused, {failed} failed. "
        f"The slowest took {slowest:.2f} s, and all {children_seconds():.0f} s."
    )
    sys.exit(bool(failed or not files))


if __name__ == "__main__":
    main()
