"""The example that scores pictures on Ray Data, on a cluster of its own with two workers."""

import json
import os
import shutil
import sys
from pathlib import Path

from command import DEMO_LABELS, DEMO_MODEL, DEMO_PICTURE, ROOT, execute

# The example's cluster has room for its two workers and its reader.
ON_A_LOCAL_CLUSTER = """
import ray, runpy, sys
ray.init("local", num_cpus=3, include_dashboard=False, object_store_memory=200 << 20)
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


def private_environment(home):
    """Keeps Ray on the loopback address. Even with its reports off, it asks the clouds' metadata
    servers where it is, unless this file tells it."""
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    return os.environ | {
        "HOME": str(home),
        "PYTHONPATH": str(ROOT / "python"),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
    }


def test_a_folder_is_scored_and_a_bad_picture_is_reported(tmp_path):
    for index in range(5):
        shutil.copy(DEMO_PICTURE, tmp_path / f"{index}.png")
    (tmp_path / "bad.png").write_bytes(b"no picture")
    example = [ROOT / "examples" / "score_with_ray.py", DEMO_MODEL, tmp_path, "--workers", 2]
    environment = private_environment(tmp_path)
    done = execute(sys.executable, "-c", ON_A_LOCAL_CLUSTER, *example, env=environment, timeout=300)
    rows = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
    found = {Path(row["path"]).name: (row["class"], bool(row["error"])) for row in rows}
    star = DEMO_LABELS.read_text().splitlines().index("star")
    assert found == {f"{index}.png": (star, False) for index in range(5)} | {"bad.png": (-1, True)}
