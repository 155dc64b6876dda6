"""What the benchmark compares, and the goal of each ratio.

A run is named by our arguments, or by another program and its model. `release` is our latest release.
"""

from typing import NamedTuple


class Ratio(NamedTuple):
    """The time of one run over that of another."""

    title: str
    above: str
    below: str
    goal: str = ""


RUN = "run mobilenet.vgf --input image.npy -o tensors"
RUN_BUDGET = ("reference model mobilenet.tosa", "convert mobilenet.vgf", "convert mobilenet.vgf")
"""`run` should take no longer than these together."""

_GROWING = (
    "convert {}.vgf",
    "check {}.vgf",
    "check {}.vgf --advice",
    "inspect {}.vgf",
    "convert {}.vgf -o out.tosa",
    "check {}_dynamic.tosa --input-shape 1x16x16x4",
    "check {}.tosa",
    "check {}.mlir",
    "diff {0}.tosa {0}_retrained.tosa",
)
_ARRAYS = "run wide_{0}.mlir --input wide_{0}.npz --expect wide_{0}.npz"
_MOBILENET, _LARGE = "Arm's adapter mobilenet.vgf", "Arm's adapter 10k.vgf"

PARTS = {
    "canvas": [
        Ratio("First canvas, MobileNetV2 over one operator", "view mobilenet.vgf", "view one.vgf", "at most 1.25"),
        Ratio("First canvas, 10,000 operators over one operator", "view 10k.vgf", "view one.vgf", "at most 2"),
    ],
    "arm": [
        Ratio("Arm's adapter over `convert`, MobileNetV2", _MOBILENET, "convert mobilenet.vgf", "at least 13"),
        Ratio("Arm's adapter over `convert`, 10,000 operators", _LARGE, "convert 10k.vgf", "at least 35"),
        Ratio("Arm's adapter over our plugin, 10,000 operators", _LARGE, "our plugin 10k.vgf", "at least 18"),
    ],
    "commands": [
        Ratio("`inspect` over `check`, 10,000 operators", "inspect 10k.vgf", "check 10k.vgf", "at most 1.5"),
        Ratio(
            "`convert -o out.tosa` over `check`, 10,000 operators",
            "convert 10k.vgf -o out.tosa",
            "check 10k.vgf",
            "at most 2",
        ),
        Ratio("MLIR over `.tosa`, 10,000 operators", "check 10k.mlir", "check 10k.tosa"),
        Ratio(
            "SVG, DenseNet-121's skeleton over MobileNetV2",
            "convert dense.tosa -o out.svg",
            "convert mobilenet.vgf -o out.svg",
        ),
    ],
    "weights": [
        Ratio(f"`{each}`, 500 MB of weights over MobileNetV2", f"{each} heavy.vgf", f"{each} mobilenet.vgf")
        for each in ("convert", "inspect", "check --advice")
    ],
    "release": [
        Ratio(f"`{each}` over the latest release", each, f"release {each}", "at most 1")
        for each in ("convert mobilenet.vgf", "check mobilenet.vgf", "convert 10k.vgf", "check 10k.vgf")
    ],
    "run": [
        Ratio("`run` over the reference model, MobileNetV2", RUN, RUN_BUDGET[0]),
        Ratio("`run` with 4,000 named inputs over 400", _ARRAYS.format(4000), _ARRAYS.format(400), "at most 10"),
    ],
    "diff": [
        Ratio(
            "`diff` over `check`, `.tosa` of 100,000 operators",
            "diff 100k.tosa 100k_retrained.tosa",
            "check 100k.tosa",
            "at most 3, in 600 MB",
        )
    ],
    "growth": [
        Ratio(f"`{each.format('N')}`, 100,000 over 10,000", each.format("100k"), each.format("10k"), "at most 12")
        for each in _GROWING
    ],
}
