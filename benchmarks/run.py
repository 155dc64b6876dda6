#!/usr/bin/env python3
"""Times vgf-adapter beside Arm's adapter and reference model, whole process, and prints Markdown tables.

Run it from the development environment, on Linux with Chromium and Graphviz. It installs the programs and makes the
models, about 5 GB in all, in benchmarks/work/. Only this checkout is installed anew each time.
"""

import argparse
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from parts import PARTS, RUN, RUN_BUDGET, Ratio

HERE = Path(__file__).resolve().parent
WORK = HERE / "work"
OURS = WORK / "ours" / "bin" / "vgf-adapter"
OTHER_PROGRAMS = {"arm": "vgf-adapter-model-explorer==0.5.1", "tosa-tools": "tosa-tools==2026.11.0"}
RELEASE = "36ccd41"
"""The commit of the latest release."""
QUICK_SECONDS, QUICK_REPEATS = 1.5, 5


class Sample(NamedTuple):
    """One run of a process. Of a viewer, only the seconds are known."""

    seconds: float
    processor_seconds: float = 0
    megabytes: float = 0


def install(name: str, requirement: object) -> None:
    """Into an environment of its own, which is made if it is not there."""
    if not (WORK / name).exists():
        subprocess.run([sys.executable, "-m", "venv", WORK / name], check=True)
    subprocess.run([WORK / name / "bin" / "pip", "install", "--quiet", requirement], check=True)
    (WORK / name / "ready").touch()


def prepare() -> None:
    """Installs the programs, and makes the models that are not there."""
    for name, requirement in OTHER_PROGRAMS.items():
        if not (WORK / name / "ready").exists():
            install(name, requirement)
    # From a copy, because a build in the checkout would keep the modules that an earlier one left in build/.
    source = WORK / "source"
    shutil.rmtree(source, ignore_errors=True)
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard", "-z"]
    for name in subprocess.check_output(listing, cwd=HERE.parent, text=True).split("\0"):
        if (HERE.parent / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(HERE.parent / name, source / name)
    install("ours", source)
    if not (WORK / RELEASE).exists():
        # It shares our dependencies, so that only our own code differs.
        pip = [WORK / "ours" / "bin" / "pip", "install", "--quiet", "--no-deps", "--target", WORK / RELEASE]
        subprocess.run([*pip, f"git+{HERE.parent.as_uri()}@{RELEASE}"], check=True)
    # In a process of its own, because a child's peak memory starts from its parent's.
    subprocess.run([sys.executable, HERE / "make_inputs.py", WORK], check=True)


def reference_model() -> Path:
    """The binary itself, without the Python script that its wheel puts around it."""
    return next(WORK.glob("tosa-tools/lib/*/site-packages/tosa_tools/bin/tosa_reference_model"))


def environment() -> dict[str, str]:
    """In which `run` takes the same reference model as it is compared with."""
    return os.environ | {"VGF_ADAPTER_TOSA_REFERENCE_MODEL": str(reference_model())}


def program_commands(path: Path) -> dict[str, list[object]]:
    """`run` of a whole program, and the reference model alone on its largest delegate."""
    inputs = sorted(path.parent.glob(f"{path.stem.rpartition('_')[0]}_in?.npy"))
    description = WORK / f"{path.stem}.json"
    if not description.exists() or description.stat().st_mtime < path.stat().st_mtime:
        subprocess.run([sys.executable, HERE / "make_delegate.py", WORK, path, *inputs], check=True, env=environment())
    return {
        f"run {path.name}": [OURS, "run", path, *(word for each in inputs for word in ("--input", each))],
        f"reference model {path.name}": [reference_model(), "--test_desc", description.name, "--tosa_level", "NONE"],
    }


def command_of(name: str) -> list[object]:
    """The command that the name of a run stands for."""

    def plugin(program: str, package: str, model: str) -> list[object]:
        return [WORK / program / "bin" / "python", "-I", HERE / "host_convert.py", package, model]

    match name.split():
        case ["Arm's", "adapter", model]:
            return plugin("arm", "vgf_adapter_model_explorer", model)
        case ["our", "plugin", model]:
            return plugin("ours", "vgf_adapter", model)
        case ["reference", "model", "mobilenet.tosa"]:
            return [
                reference_model(),
                *("--tosa_file", "mobilenet.tosa", "--ifm_name", "tfl.quantize", "--ifm_file", "image.npy"),
                *("--ofm_name", "MobilenetV2/Predictions/Reshape_11", "--ofm_file", "scores.npy"),
            ]
        case ["release", *arguments]:
            return ["env", f"PYTHONPATH={WORK / RELEASE}", OURS, *arguments]
    return [OURS, *name.split()]


def measure(name: str, command: list[object]) -> Sample:
    """Stops the benchmark if the command fails. It finds no earlier output, which it would read before replacing."""
    for earlier in [*WORK.glob("out.*"), *WORK.glob("*.vgf.json")]:
        earlier.unlink()
    shutil.rmtree(WORK / "tensors", ignore_errors=True)
    words, variables = list(map(str, command)), environment()
    start = time.perf_counter()
    with subprocess.Popen(words, cwd=WORK, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        _, status, usage = os.wait4(run.pid, 0)
        run.returncode = os.waitstatus_to_exitcode(status)
    if run.returncode != (1 if name.startswith("diff") else 0):
        sys.exit(f"{name} ended with {run.returncode}")
    return Sample(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def take_samples(commands: dict[str, list[object]], rounds: int) -> dict[str, list[Sample]]:
    """The runs take turns, so that a slow spell of the machine falls on all of them."""
    samples: dict[str, list[Sample]] = defaultdict(list)
    viewed = [name for name in commands if name.startswith("view")]
    for turn in range(rounds * QUICK_REPEATS):
        for name, command in commands.items():
            is_due = turn % QUICK_REPEATS == 0
            if name not in viewed and (is_due or samples[name][0].processor_seconds < QUICK_SECONDS):
                samples[name].append(measure(name, command))
    if viewed:
        # Only now, because a child's peak memory starts from its parent's, and Playwright takes 30 MB.
        from first_canvas import chromium, seconds_to_first_canvas

        with chromium() as browser:
            for name in viewed * 2 * rounds:
                samples[name].append(Sample(seconds_to_first_canvas(browser, OURS, WORK / name.split()[1])))
    return samples


def print_tables(ratios: list[Ratio], samples: dict[str, list[Sample]], programs: list[Path]) -> None:
    """Times are medians, and memory is the most of any run."""
    clock = {name: statistics.median(each.seconds for each in runs) for name, runs in samples.items()}
    processor = {name: statistics.median(each.processor_seconds for each in runs) for name, runs in samples.items()}

    def quotients(above: str, *below: str) -> str:
        sums = [(times[above], sum(times[name] for name in below)) for times in (clock, processor)]
        return " | ".join(f"{one / other:.2f}" if other else "" for one, other in sums)

    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    print("| Times compared | Goal | Ratio on the clock | Ratio of processor time |\n|---|---|---:|---:|")
    for ratio in ratios:
        print(f"| {ratio.title} | {ratio.goal} | {quotients(ratio.above, ratio.below)} |")
    if samples.keys() >= {RUN, *RUN_BUDGET}:
        title = "`run` over the reference model plus twice `convert`, MobileNetV2"
        print(f"| {title} | at most 1 | {quotients(RUN, *RUN_BUDGET)} |")
    print("\n| Run | Seconds | Processor seconds | Peak MB |\n|---|---:|---:|---:|")
    for name, runs in samples.items():
        usage = f"{processor[name]:.2f} | {max(each.megabytes for each in runs):.0f}" if processor[name] else " | "
        print(f"| `{name}` | {clock[name]:.2f} | {usage} |")
    for path in programs:
        print(f"\nThe budget of `run {path.name}` is {3 * path.stat().st_size / 1e6 + 300:.0f} MB.")


def main() -> None:
    """Reads the command line, and runs the benchmark."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--rounds", type=int, default=3, help="with 0, it only prepares")
    parser.add_argument("--only", type=re.compile, default="", metavar="REGEX", help="only the rows of this title")
    parser.add_argument("--no-install", action="store_true", help="time what was installed the last time")
    parser.add_argument(
        "--pretrained",
        type=Path,
        metavar="FOLDER",
        help="holds programs such as minilm_fp32.pte and minilm_int8.pte, and their inputs as minilm_in0.npy and so on",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - PARTS.keys():
        parser.error(f"there is no part {min(unknown)}")
    if not arguments.no_install:
        prepare()

    ratios = [ratio for part in arguments.parts or PARTS for ratio in PARTS[part] if arguments.only.search(ratio.title)]
    names = [name for ratio in ratios for name in (ratio.above, ratio.below)]
    commands = {name: command_of(name) for name in [*names, *(RUN_BUDGET if RUN in names else ())]}
    programs = []
    for path in sorted(arguments.pretrained.resolve().glob("*.pte")) if arguments.pretrained else ():
        title = f"`run` over the reference model, `{path.name}`"
        if arguments.only.search(title):
            commands |= program_commands(path)
            ratios.append(Ratio(title, f"run {path.name}", f"reference model {path.name}", "at most 2"))
            programs.append(path)
    if arguments.rounds:
        print_tables(ratios, take_samples(commands, arguments.rounds), programs)


if __name__ == "__main__":
    main()
