#!/usr/bin/env python3
"""Times vgf-adapter beside Arm's adapters and tools, whole process, and prints a Markdown report.

    benchmarks/run.py SHARED [--rounds N]

SHARED holds corpus/ and tools/make_scale.py. The environments and models, about 4 GB, are kept in
benchmarks/work/. Run it from the development environment, on Linux. Exits with 1 if a goal is missed.
"""

import argparse
import os
import platform
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
WORK = HERE / "work"

ENVIRONMENTS = {
    "ours": str(HERE.parent),
    "0.4.1": "vgf-adapter-model-explorer==0.4.1",
    "0.5.1": "vgf-adapter-model-explorer==0.5.1",
    "vgfpy": "ai-ml-sdk-vgf-library==0.11.0",
    "tosa": "tosa-tools==2026.11.0",
}
SCALES = {"10k": (10_000, 20), "100k": (100_000, 50), "heavy": (50, 500)}
EVERYTHING = (
    "--tosa-attach-target=specification_version=1.0 level=none profiles=pro_int,pro_fp"
    " extensions=int16,int4,bf16,fp8e4m3,fp8e5m2,fft,variable,controlflow,dynamic,doubleround,inexactround"
)


def program(environment: str, name: str) -> Path:
    return WORK / environment / "bin" / name


def prepare(shared: Path) -> None:
    for name, requirement in ENVIRONMENTS.items():
        if name == "ours" or not (WORK / name / "ready").exists():
            subprocess.run([sys.executable, "-m", "venv", WORK / name], check=True)
            subprocess.run([program(name, "pip"), "install", "--quiet", requirement], check=True)
            (WORK / name / "ready").touch()
    for name, (operators, megabytes) in SCALES.items():
        if not (WORK / f"{name}.vgf").exists():
            options = ["--ops", str(operators), "--mb", str(megabytes), "--via", "direct"]
            script = shared / "tools" / "make_scale.py"
            subprocess.run([program("vgfpy", "python"), script, WORK / f"{name}.vgf", *options], check=True)
    # In a process of its own: a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, HERE / "make_inputs.py", WORK], check=True)


def measure(command: list[object], statuses: tuple[int, ...] = (0,)) -> tuple[float, float]:
    """Seconds, and the peak resident megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if statuses and process.returncode not in statuses:
        sys.exit(f"{command[:4]} ended with {process.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def arm_validation(files: list[Path]) -> float:
    """The binaries themselves, without the Python scripts that the wheel puts around them."""
    tools = next((WORK / "tosa").glob("lib/*/site-packages/tosa_tools/bin"))
    text, total = WORK / "model.mlir", 0.0
    for file in files:
        text.unlink(missing_ok=True)
        total += measure([tools / "tosa-translate", "--deserialize", file, "-o", text], ())[0]
        if text.exists():
            total += measure([tools / "tosa-opt", EVERYTHING, "--tosa-validate", text], ())[0]
    return total


def commands(shared: Path, conformance: list[Path]) -> dict[str, list[object]]:
    ours, mobilenet = program("ours", "vgf-adapter"), shared / "corpus" / "public" / "mobilenet_v2.vgf"

    def plugin(environment: str, model: Path) -> list[object]:
        package = "vgf_adapter" if environment == "ours" else "vgf_adapter_model_explorer"
        return [program(environment, "python"), "-I", HERE / "host_convert.py", package, model]

    found = {
        "convert MobileNetV2": [ours, "convert", mobilenet, "-o", WORK / "mobilenet.json"],
        "0.4.1 MobileNetV2": plugin("0.4.1", mobilenet),
        "0.5.1 MobileNetV2": plugin("0.5.1", mobilenet),
        "convert heavy.vgf": [ours, "convert", WORK / "heavy.vgf"],
        "plugin 10k.vgf": plugin("ours", WORK / "10k.vgf"),
        "0.5.1 10k.vgf": plugin("0.5.1", WORK / "10k.vgf"),
        "convert 10k.vgf": [ours, "convert", WORK / "10k.vgf"],
        "check conformance": [ours, "check", "--format", "json", *conformance],
    }
    for size in ("10k", "100k"):
        found |= {f"{verb} {size}.vgf": [ours, verb, WORK / f"{size}.vgf"] for verb in ("convert", "check", "inspect")}
        found[f"convert {size}.tosa"] = [ours, "convert", WORK / f"{size}.tosa"]
        found[f"diff {size}.tosa"] = [ours, "diff", WORK / f"{size}.tosa", WORK / f"{size}_retrained.tosa"]
        found[f"diff {size}.vgf"] = [ours, "diff", WORK / f"{size}.vgf", WORK / f"{size}.vgf"]
    return found


def goals(seconds: dict[str, float], megabytes: dict[str, float]) -> list[tuple[str, float, str, float]]:
    def ratio(a: str, b: str) -> float:
        return seconds[a] / seconds[b]

    growing = ("convert {}.vgf", "check {}.vgf", "inspect {}.vgf", "diff {}.vgf", "convert {}.tosa", "diff {}.tosa")
    return [
        ("MobileNetV2, times faster than 0.5.1", ratio("0.5.1 MobileNetV2", "convert MobileNetV2"), "least", 10),
        ("MobileNetV2, times faster than 0.4.1", ratio("0.4.1 MobileNetV2", "convert MobileNetV2"), "least", 3),
        ("MobileNetV2, KB of JSON", (WORK / "mobilenet.json").stat().st_size / 1000, "most", 500),
        ("10,000 operators, times faster than 0.5.1", ratio("0.5.1 10k.vgf", "convert 10k.vgf"), "least", 25),
        ("The plugin on those, times faster than 0.5.1", ratio("0.5.1 10k.vgf", "plugin 10k.vgf"), "least", 15),
        ("100,000 operators, MB", megabytes["convert 100k.vgf"], "most", 800),
        ("500 MB of weights, times MobileNetV2's time", ratio("convert heavy.vgf", "convert MobileNetV2"), "most", 1.5),
        ("500 MB of weights, MB", megabytes["convert heavy.vgf"], "most", 120),
        ("`check`, times faster than Arm's tools", ratio("Arm conformance", "check conformance"), "least", 5),
        *(
            (f"`{name.format('N')}`, 100k over 10k", ratio(name.format("100k"), name.format("10k")), "most", 12)
            for name in growing
        ),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    shared = args.shared.resolve()
    prepare(shared)
    conformance = sorted((shared / "corpus" / "conformance").glob("*/*.tosa"))

    samples = defaultdict(list)
    # The commands take turns, so that a slow spell of the machine falls on all of them.
    for _ in range(args.rounds):
        for name, command in commands(shared, conformance).items():
            statuses = (1,) if name == "check conformance" or (name.startswith("diff") and ".tosa" in name) else (0,)
            samples[name].append(measure(command, statuses))
            repeats = 4 if samples[name][0][0] < 4 else 0
            samples[name] += [measure(command, statuses) for _ in range(repeats)]
    seconds = {name: statistics.mean(s for s, _ in runs) for name, runs in samples.items()}
    megabytes = {name: max(m for _, m in runs) for name, runs in samples.items()}
    seconds["Arm conformance"] = arm_validation(conformance)

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Goal | Measured | Limit | Met |\n|---|---:|---:|---|")
    missed = False
    for name, figure, side, limit in goals(seconds, megabytes):
        met = figure >= limit if side == "least" else figure <= limit
        missed |= not met
        print(f"| {name} | {figure:.1f} | at {side} {limit} | {'yes' if met else 'no'} |")
    print("\n| Run | Seconds | Peak MB |\n|---|---:|---:|")
    for name, figure in seconds.items():
        print(f"| {name} | {figure:.2f} | {f'{megabytes[name]:.0f}' if name in megabytes else ''} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
