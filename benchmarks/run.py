#!/usr/bin/env python3
"""Times vgf-adapter beside Arm's adapter and reference model, whole process, and prints Markdown tables.

Run it from the development environment, on Linux with Chromium and Graphviz. It installs the programs and makes the
models, about 5 GB in all, in benchmarks/work/. `--pretrained` adds the runs of whole programs that you have exported.
"""

import argparse
import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
WORK = HERE / "work"
OURS = WORK / "ours" / "bin" / "vgf-adapter"
ENVIRONMENTS = {
    "ours": str(HERE.parent),
    "arm": "vgf-adapter-model-explorer==0.5.1",
    "tosa-tools": "tosa-tools==2026.11.0",
}
VIEWED = ("one.vgf", "mobilenet.vgf", "10k.vgf")
# Each of these runs at 10,000 and at 100,000 operators.
GROWING = (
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
RUN = "run mobilenet.vgf --input image.npy -o tensors"
RUN_BUDGET = ("reference model mobilenet.tosa", "convert mobilenet.vgf", "convert mobilenet.vgf")
"""`run` should take no longer than these together."""
OTHERS = (
    "convert mobilenet.vgf",
    "convert mobilenet.vgf -o out.svg",
    "convert dense.tosa -o out.svg",
    RUN,
    "convert heavy.vgf",
    "inspect heavy.vgf",
    "check heavy.vgf --advice",
)
RATIOS = {
    "First canvas, MobileNetV2 over one operator": ("view mobilenet.vgf", "view one.vgf"),
    "First canvas, 10,000 operators over one operator": ("view 10k.vgf", "view one.vgf"),
    "Arm's adapter over `convert`, MobileNetV2": ("Arm's adapter mobilenet.vgf", "convert mobilenet.vgf"),
    "Arm's adapter over `convert`, 10,000 operators": ("Arm's adapter 10k.vgf", "convert 10k.vgf"),
    "Arm's adapter over our plugin, 10,000 operators": ("Arm's adapter 10k.vgf", "our plugin 10k.vgf"),
    "`run` over the reference model, MobileNetV2": (RUN, "reference model mobilenet.tosa"),
    "SVG, DenseNet-121's skeleton over MobileNetV2": (OTHERS[2], OTHERS[1]),
    "MLIR over `.tosa`, 10,000 operators": ("check 10k.mlir", "check 10k.tosa"),
    **{f"`{each.format('N')}`, 100,000 over 10,000": (each.format("100k"), each.format("10k")) for each in GROWING},
}
QUICK_SECONDS, QUICK_REPEATS = 1.5, 5


class Sample(NamedTuple):
    """One run of a process."""

    seconds: float
    megabytes: float | None = None


def prepare() -> None:
    """Installs each program in an environment of its own, and this checkout anew."""
    for name, requirement in ENVIRONMENTS.items():
        if name == "ours" or not (WORK / name / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", WORK / name], check=True)
            subprocess.run([WORK / name / "bin" / "pip", "install", "--quiet", requirement], check=True)
            (WORK / name / "ready").touch()
    # In a process of its own, because a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, HERE / "make_inputs.py", WORK], check=True)


def program_commands(programs: list[Path]) -> dict[str, list[object]]:
    """For each program, `run` and the reference model alone on its largest delegate."""
    found = {}
    for path in programs:
        inputs = sorted(path.parent.glob(f"{path.stem.rpartition('_')[0]}_in?.npy"))
        subprocess.run([sys.executable, HERE / "make_delegate.py", WORK, path, *inputs], check=True, env=environment())
        found[f"run {path.name}"] = [OURS, "run", path, *(word for each in inputs for word in ("--input", each))]
        alone = [reference_model(), "--test_desc", f"{path.stem}.json", "--tosa_level", "NONE"]
        found[f"reference model {path.name}"] = alone
    return found


def environment() -> dict[str, str]:
    """In which `run` takes the same reference model as it is compared with."""
    return os.environ | {"VGF_ADAPTER_TOSA_REFERENCE_MODEL": str(reference_model())}


def reference_model() -> Path:
    """The binary itself, without the Python script that its wheel puts around it."""
    return next(WORK.glob("tosa-tools/lib/*/site-packages/tosa_tools/bin/tosa_reference_model"))


def commands() -> dict[str, list[object]]:
    """By the name that the tables give them."""

    def plugin(name: str, package: str, model: str) -> list[object]:
        return [WORK / name / "bin" / "python", "-I", HERE / "host_convert.py", package, model]

    ours = [*OTHERS, *(command.format(size) for command in GROWING for size in ("10k", "100k"))]
    return {
        "Arm's adapter 10k.vgf": plugin("arm", "vgf_adapter_model_explorer", "10k.vgf"),
        "our plugin 10k.vgf": plugin("ours", "vgf_adapter", "10k.vgf"),
        "reference model mobilenet.tosa": [
            reference_model(),
            *("--tosa_file", "mobilenet.tosa", "--ifm_name", "tfl.quantize", "--ifm_file", "image.npy"),
            *("--ofm_name", "MobilenetV2/Predictions/Reshape_11", "--ofm_file", "scores.npy"),
        ],
        "Arm's adapter mobilenet.vgf": plugin("arm", "vgf_adapter_model_explorer", "mobilenet.vgf"),
        **{command: [OURS, *command.split()] for command in ours},
    }


def measure(name: str, command: list[object]) -> Sample:
    """Stops the benchmark if the command fails."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), cwd=WORK, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != (1 if name.startswith("diff") else 0):
        sys.exit(f"{name} ended with {process.returncode}")
    return Sample(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)


def take_samples(wanted: re.Pattern[str], rounds: int, programs: list[Path]) -> dict[str, list[Sample]]:
    """The runs take turns, so that a slow spell of the machine falls on all of them."""
    samples = defaultdict(list)
    chosen = {name: command for name, command in commands().items() if wanted.search(name)}
    chosen |= program_commands(programs)
    for _ in range(rounds):
        for name, command in chosen.items():
            first = measure(name, command)
            repeats = QUICK_REPEATS - 1 if first.seconds < QUICK_SECONDS else 0
            samples[name] += [first, *(measure(name, command) for _ in range(repeats))]
    if viewed := [model for model in VIEWED if wanted.search(f"view {model}")]:
        # Only now, because a child's peak memory starts from its parent's, and Playwright takes 30 MB.
        from first_canvas import chromium, seconds_to_first_canvas

        with chromium() as browser:
            for model in viewed * 2 * rounds:
                samples[f"view {model}"].append(Sample(seconds_to_first_canvas(browser, OURS, WORK / model)))
    return samples


def print_tables(samples: dict[str, list[Sample]], programs: list[Path]) -> None:
    """Times are medians, and memory is the most of any run."""
    seconds = {name: statistics.median(sample.seconds for sample in runs) for name, runs in samples.items()}
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Times compared | Ratio |\n|---|---:|")
    for title, (above, below) in RATIOS.items():
        if above in seconds and below in seconds:
            print(f"| {title} | {seconds[above] / seconds[below]:.2f} |")
    if seconds.keys() >= {RUN, *RUN_BUDGET}:
        budget = sum(seconds[name] for name in RUN_BUDGET)
        print(f"| `run` over the reference model plus twice `convert`, MobileNetV2 | {seconds[RUN] / budget:.2f} |")
    if programs:
        print("\n| Program | File, MB | `run`, s | Reference model, s | Ratio | Peak MB | Budget, MB |")
        print("|---" + "|---:" * 6 + "|")
    for path in programs:
        ours, alone = seconds[f"run {path.name}"], seconds[f"reference model {path.name}"]
        size, peak = path.stat().st_size / 1e6, max(sample.megabytes for sample in samples[f"run {path.name}"])
        times = f"{ours:.2f} | {alone:.2f} | {ours / alone:.2f}"
        print(f"| `{path.name}` | {size:.0f} | {times} | {peak:.0f} | {3 * size + 300:.0f} |")
    print("\n| Run | Seconds | Peak MB |\n|---|---:|---:|")
    for name, runs in samples.items():
        memory = [sample.megabytes for sample in runs if sample.megabytes]
        print(f"| {name} | {seconds[name]:.2f} | {f'{max(memory):.0f}' if memory else ''} |")


def main() -> None:
    """Reads the command line, and runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="make only the runs of this name")
    parser.add_argument(
        "--pretrained",
        type=Path,
        metavar="FOLDER",
        help="holds programs such as minilm_fp32.pte and minilm_int8.pte, and their inputs as minilm_in0.npy and so on",
    )
    arguments = parser.parse_args()
    found = sorted(arguments.pretrained.resolve().glob("*.pte")) if arguments.pretrained else []
    programs = [path for path in found if arguments.only.search(f"run {path.name}")]
    prepare()
    print_tables(take_samples(arguments.only, arguments.rounds, programs), programs)


if __name__ == "__main__":
    main()
