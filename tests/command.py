"""Runs the programs that were built beside the library under test."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
BUILD = Path(os.environ["PTERON_LIBRARY"]).resolve().parent
DEMO_MODEL, DEMO_PICTURE, DEMO_LABELS = (
    ROOT / "demo" / name for name in ("shapes.pte", "star.png", "labels.txt")
)


def execute(*words, code=0, **options):
    done = subprocess.run(
        [str(word) for word in words], capture_output=True, encoding="utf-8", check=False, **options
    )
    assert done.returncode == code, done.stdout + done.stderr
    return done


def pteron(*words):
    """What a successful command prints."""
    return execute(BUILD / "pteron", *words).stdout


def refusal(*words, code=1):
    """The one line that a failed command prints."""
    (line,) = execute(BUILD / "pteron", *words, code=code).stderr.splitlines()
    assert line.startswith("pteron: ")
    return line


def run(*words):
    """What `pteron run` prints, and the first output that it writes."""
    with tempfile.TemporaryDirectory() as folder:
        text = pteron("run", "--out", folder, *words)
        return text, np.load(Path(folder, "output0.npy"))


def top_labels(text):
    ranked = (line.strip() for line in text.splitlines() if "(class " in line)
    return [line.partition(". ")[2].rpartition(" (class ")[0] for line in ranked]
