"""Writes the benchmark's models into a folder: `make_inputs.py FOLDER`. Those that are there already are kept."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from large_vgf import residual_vgf

from tests.helpers.networks import dense_network, residual_network
from tests.helpers.vgf import vgf_file

WORK = Path(sys.argv[1])
OURS = WORK / "ours" / "bin" / "vgf-adapter"
# The channels give 20 MB of weights in 10,000 operators, 50 MB in 100,000, and 500 MB in 50.
MODELS = {
    "one.vgf": vgf_file,
    "10k.vgf": lambda: residual_vgf(10_000, channels=33),
    "100k.vgf": lambda: residual_vgf(100_000, channels=17),
    "heavy.vgf": lambda: residual_vgf(50, channels=2357),
    "dense.tosa": dense_network,
    "10k.tosa": lambda: residual_network(10_000, channels=33),
    "100k.tosa": lambda: residual_network(100_000, channels=17),
    "10k_retrained.tosa": lambda: residual_network(10_000, seed=1, channels=33),
    "100k_retrained.tosa": lambda: residual_network(100_000, seed=1, channels=17),
    "10k_dynamic.tosa": lambda: residual_network(10_000, side="?"),
    "100k_dynamic.tosa": lambda: residual_network(100_000, side="?"),
}


def derive(name: str, command: list[object]) -> None:
    """Runs a program that writes the file of this name, unless it is there."""
    if not (WORK / name).exists():
        subprocess.run([*map(str, command), "-o", WORK / name], check=True, capture_output=True)


def write_wide_model(count: int) -> None:
    """A model with that many inputs and outputs, and one archive that has an array for each by its name."""
    tensor, places = "tensor<4xi32>", range(count)
    types = ", ".join([tensor] * count)
    lines = [f"func.func @main({', '.join(f'%x{place}: {tensor}' for place in places)}) -> ({types}) {{"]
    lines += [f"%y{place} = tosa.abs %x{place} : ({tensor}) -> {tensor}" for place in places]
    lines += [f"return {', '.join(f'%y{place}' for place in places)} : {types}", "}"]
    (WORK / f"wide_{count}.mlir").write_text("\n".join(lines), encoding="utf-8")
    arrays = {f"{role}_{place}": np.full(4, place, np.int32) for role in ("input", "output") for place in places}
    np.savez(WORK / f"wide_{count}.npz", **arrays)


for count in (400, 4000):
    write_wide_model(count)
for name, make in MODELS.items():
    if not (WORK / name).exists():
        (WORK / name).write_bytes(make())
for name in ("10k", "100k"):
    derive(f"{name}.mlir", [OURS, "convert", WORK / f"{name}.tosa"])

# Arm's adapter ships MobileNetV2 for its own tests.
shutil.copy(next(WORK.glob("arm/lib/*/site-packages/*/tests/fixtures/mobilenet_v2/input.vgf")), WORK / "mobilenet.vgf")
derive("mobilenet.tosa", [OURS, "convert", WORK / "mobilenet.vgf"])
np.save(WORK / "image.npy", np.random.default_rng(0).integers(-128, 128, (1, 224, 224, 3), dtype=np.int8))
