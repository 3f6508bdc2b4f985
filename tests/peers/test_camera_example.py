"""The camera example, from a VkImage through two models on the app's own device."""

import runpy
import sys

from command import BUILD, DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, ROOT, execute


def test_the_camera_names_the_demos_picture(tmp_path, monkeypatch):
    frame = tmp_path / "frame.pte"
    monkeypatch.setattr(sys, "argv", ["export_camera.py", "160", "160", "40", str(frame)])
    runpy.run_path(str(ROOT / "examples" / "export_camera.py"))
    done = execute(BUILD / "examples" / "camera", DEMO_PICTURE, frame, DEMO_MODEL)
    assert done.stdout.startswith(f"class {DEMO_LABELS.read_text().splitlines().index('star')},")
