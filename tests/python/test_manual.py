"""The manual's commands and examples run, on small stand-ins for the reader's own files."""

import os
import re
import shutil
import sys
import textwrap
import wave
from typing import NamedTuple

import numpy as np
import pytest

import pteron
from command import BUILD, DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, ROOT, execute
from writers import coreml, formats, language_models, programs, pte, tflite

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


class Block(NamedTuple):
    page: str
    line: int
    language: str
    text: str


BLOCKS = [
    Block(page.name, found.string.count("\n", 0, found.start()) + 1, found[1], found[2])
    for page in PAGES
    for found in re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text(), re.M | re.S)
]


def each(wanted):
    chosen = [block._replace(text=textwrap.dedent(block.text)) for block in BLOCKS if wanted(block)]
    assert chosen
    return pytest.mark.parametrize("block", chosen, ids=lambda b: f"{b.page}:{b.line}")


def classifier():
    """It takes ResNet's input, and its three classes are the colours."""
    program = pte.Program()
    m = program.method()
    x, y = m.input(np.float32, (1, 3, 224, 224)), m.tensor(np.float32, (1, 3))
    m.output(m.call("aten::mean.out", x, [2, 3], False, None, out=y))
    return program


def write_stream(folder):
    step = tflite.Operator("NEG", [tflite.given(np.zeros((1, 160), np.float32))], [tflite.Tensor()])
    step.outputs[0].shape = (1, 160)
    for name in "front_end", "wake_word":
        (folder / f"{name}.tflite").write_bytes(tflite.write(tflite.Subgraph([step])))
    with wave.open(str(folder / "speech.wav"), "wb") as sound:
        sound.setparams((1, 2, 16000, 0, "NONE", ""))
        sound.writeframes(bytes(960))


def write_package(folder):
    f = coreml.Function()
    image = f.input("image", np.float32, (2, 3))
    f.outputs = [f.op("relu", coreml.tensor(np.float32, 2, 3), x=image)]
    coreml.save(coreml.package(f), folder / "Model.mlpackage")


@pytest.fixture
def furnished(block, tmp_path, monkeypatch):
    """Works in a folder that has every file that the pages name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BUILD}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"))
    (tmp_path / "build").symlink_to(BUILD)
    (tmp_path / "demo").symlink_to(ROOT / "demo")
    (tmp_path / "photos").mkdir()
    for name in "photo.jpg", "photos/a.jpg", "photos/b.jpg":
        shutil.copy(DEMO_PICTURE, name)
    shutil.copy(DEMO_LABELS, "labels.txt")
    shutil.copy(DEMO_MODEL, "model.pte")
    if block.page == "language-models.md":
        (tmp_path / "model.pte").write_bytes(language_models.executorch(16))
        language_models.tokenizer(tmp_path / "tokenizer-folder")
    classifier().save(tmp_path / "resnet18.pte")
    (tmp_path / "resnet18.txt").write_text("red\ngreen\nblue\n")
    formats.portable(tmp_path / "portable.pte")
    formats.coreml_payload(tmp_path / "coreml.pte")
    programs.soft_cap().save(tmp_path / "custom_op.pte")
    write_stream(tmp_path)
    write_package(tmp_path)


def shell(script):
    chat = f'pteron-chat() {{ "{sys.executable}" -m pteron.llm "$@"; }}'
    return execute("bash", "-ec", f"set -o pipefail; {chat}\n{script}", input="Hello\n")


def uses_of_pteron(block):
    """The other lines build, install or export, as CI's other jobs do."""
    return re.findall(r"^(?:pteron|build/|ls ).*", block.text, re.M)


@each(lambda block: block.language == "sh" and uses_of_pteron(block))
def test_a_command_succeeds(block, furnished):
    assert "pteron: " not in shell("\n".join(uses_of_pteron(block))).stderr


@each(lambda block: block.text.startswith("$ "))
def test_a_transcript_has_the_lines_that_it_shows(block, furnished):
    command, *shown = block.text.splitlines()
    printed = {line.split()[0] for line in shell(command[2:]).stdout.splitlines() if line}
    assert {line.split()[0] for line in shown if line} - {"..."} <= printed


# ExecuTorch's import needs PyTorch, so tests/peers/test_compat.py has that one.
@each(lambda block: block.language == "python" and "compat.executorch" not in block.text)
def test_python_runs(block, furnished):
    model, f = pteron.load(DEMO_MODEL), coreml.Function()
    features = f.input("features", np.float32, (1, 8))
    f.outputs = [f.op("relu", coreml.tensor(np.float32, 1, 8), x=features)]
    given = {
        "np": np,
        "pteron": pteron,
        "model": model,
        "picture": model.picture(DEMO_PICTURE),
        "pixels": np.ones((2, 3), np.float32),
        "first": model.session(),
        "second": pteron.load(coreml.package(f)).session(),
    }
    names = dict(given)
    exec(block.text, names)
    assert any(value is not given.get(name) for name, value in names.items() if name[0] != "_")


C_SURROUNDINGS = """
#include <pteron_vulkan.h>
#include <stdio.h>
#include <unistd.h>
pteron_error err; pteron_model *model; pteron_device *device; pteron_session *session;
char memory[1]; float scores[1]; void *pixels; int descriptor; uint64_t length;
VkInstance instance; VkPhysicalDevice physical_device; VkDeviceCreateInfo info; uint32_t family;
VkSemaphore drawn, frame_is_free, result_is_ready; pteron_vulkan_image frame;
void use(void *data);
"""


@each(lambda block: block.language == "c" and block.page != "extending.md")
def test_c_compiles(block):
    functions, end, statements = block.text.rpartition("\n}\n")
    source = f"{C_SURROUNDINGS}{functions}{end}void example(void) {{\n{statements}}}\n"
    flags = ["-std=c11", "-D_XOPEN_SOURCE=700", "-pedantic-errors", f"-I{ROOT}/include"]
    assert not execute("cc", *flags, "-fsyntax-only", "-xc", "-", input=source).stderr


@each(lambda block: block.language == "c" and block.page == "extending.md")
def test_a_quotation_is_in_the_source(block):
    assert any(block.text.strip() in path.read_text() for path in (ROOT / "src").rglob("*.c"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)
