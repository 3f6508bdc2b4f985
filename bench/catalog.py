"""The models that the benchmark times, and where their files are."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

from measure import MOST_ERROR, Call, read_call
from runtimes import RUNTIMES

CACHE = Path.home() / ".cache" / "pteron" / "models"
BATCHES = (1, 10)
LENGTHS = (512, 1024, 2048, 4096)

NETWORKS = {
    "mobilenet_v3_small": 0.113,
    "mobilenet_v2": 0.602,
    "efficientnet_b0": 0.772,
    "resnet50": 8.18,
    "vit_b_16": 35.1,
    "minilm": 2.87,
    "whisper_encoder": 36.9,
}
"""The zoo's float32 networks, and the GFLOP of their products and direct convolutions."""

QUANTIZED_ERROR = 0.1
ZOO_INT8 = {"mobilenet_v2_int8_pte": "mobilenet_v2", "resnet50_int8_pte": "resnet50"}
PUBLIC = {
    "mobilenet_v2_int8": QUANTIZED_ERROR,
    "mlperf_kws_int8": QUANTIZED_ERROR,
    "mp_selfie_segmentation_f16": MOST_ERROR,
    "mp_face_landmark_f16": MOST_ERROR,
    "mp_hand_landmark_lite_f16": MOST_ERROR,
}
SHIPPED = (*ZOO_INT8, *PUBLIC)
"""Files as apps ship them, each timed beside the one runtime that it was made for."""


@dataclass(frozen=True)
class Model:
    files: dict[str, Path]
    """By runtime. Pteron is first, and the runtime that its file was made for is second."""
    call: Call


@dataclass(frozen=True)
class Catalog:
    shared: Path
    cache: Path

    def model(self, name: str) -> Model:
        if name in PUBLIC:
            path = self.shared / "models" / "tflite" / f"{name}.tflite"
            call = read_call(self._unpacked("cases", "public") / name / "io.npz", PUBLIC[name])
            return Model({"Pteron": path, "LiteRT": path}, call)
        folder = self._unpacked("zoo", ZOO_INT8.get(name, name))
        if name in ZOO_INT8:
            path = folder / "xnnpack-int8.pte"
            call = read_call(folder / "io.npz", QUANTIZED_ERROR)
            return Model({"Pteron": path, "ExecuTorch": path}, call)
        files = {runtime: folder / row.file for runtime, row in RUNTIMES.items()}
        files = {runtime: path for runtime, path in files.items() if path.exists()}
        return Model(files, read_call(folder / "io.npz"))

    def scaling(self, name: str, size: int) -> tuple[Path, Call]:
        """A model of export_scaling.py, and its call at one batch or length."""
        path = self.cache / name / "xnnpack.pte"
        if not path.exists():
            exporter = Path(__file__).with_name("export_scaling.py")
            subprocess.run([sys.executable, exporter, self.cache], check=True)
        return path, read_call(path.with_name(f"io{size}.npz"))

    def _unpacked(self, part: str, name: str) -> Path:
        """The folder that the archive SHARED/PART/NAME.tar.xz holds, from the cache."""
        folder = self.cache / part / name
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            with (
                tarfile.open(self.shared / part / f"{name}.tar.xz") as archive,
                tempfile.TemporaryDirectory(dir=folder.parent) as staging,
            ):
                archive.extractall(staging, filter="data")
                shutil.move(Path(staging, name), folder)
        return folder
