"""Prints the best class of each picture in a folder, using every machine of a Ray cluster.

pip install "ray[data]" "pteron[pictures]"
python examples/score_with_ray.py demo/shapes.pte demo --workers 2

RAY_ADDRESS names the cluster. Without it, Ray starts one on this machine.
"""

import argparse
import io
import json
from typing import Any

import ray

import pteron


class Scorer:
    """Ray makes one in each worker, from the model's pickle."""

    def __init__(self, model: pteron.Model) -> None:
        self.model, self.session = model, model.session()

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        try:
            scores = self.session.run(self.model.picture(io.BytesIO(row["bytes"])))[0]
        except pteron.Error as error:
            return {"path": row["path"], "class": -1, "error": str(error)}
        return {"path": row["path"], "class": int(scores.argmax()), "error": ""}


def main() -> None:
    parser = argparse.ArgumentParser(description="Scores a folder of pictures on Ray Data.")
    parser.add_argument("model")
    parser.add_argument("folder")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--threads", type=int, default=1, help="of each worker")
    options = parser.parse_args()

    pictures = ray.data.read_binary_files(
        options.folder, include_paths=True, file_extensions=["jpeg", "jpg", "png"]
    )
    scored = pictures.map(
        Scorer,
        fn_constructor_args=[pteron.load(options.model)],
        compute=ray.data.ActorPoolStrategy(size=options.workers),
        num_cpus=options.threads,
        runtime_env={"env_vars": {"PTERON_THREADS": str(options.threads)}},
    )
    for row in scored.iter_rows():
        print(json.dumps(row))


if __name__ == "__main__":
    main()
