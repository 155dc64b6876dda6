#!/usr/bin/env python3
"""Times `diff --samples` on a float model and its quantised export, whole process, and prints a Markdown table.

The yardstick is the reference model alone, called once for each sample and each model's TOSA files. Run it from the
development environment, on Linux or macOS.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import vgf_adapter
from vgf_adapter.ir.arrays import numpy_type
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL
from vgf_adapter.vendor_tools.locating import find

OURS = [sys.executable, "-m", "vgf_adapter"]


def timed(commands, statuses=(0,)):
    """The seconds on the clock and on the processor that some commands take in turn, and what the last one prints."""
    start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    for command in commands:
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode not in statuses:
            sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    processor = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return np.array([time.perf_counter() - start, processor]), done.stdout


def reference_commands(model, folder):
    """A call for each delegate. Its time does not depend on the values, so the inputs are ones."""
    folder.mkdir()
    subprocess.run([*OURS, "convert", model, "-o", folder / "graph.tosa"], check=True, capture_output=True)
    for file in sorted(folder.glob("*.tosa")):
        graph = vgf_adapter.load(file)
        inputs, outputs = (
            {port.name: f"{file.stem}_{role}_{place}.npy" for place, port in enumerate(ports)}
            for role, ports in (("in", graph.inputs), ("out", graph.outputs))
        )
        for port in graph.inputs:
            np.save(folder / inputs[port.name], np.ones(port.type.shape, numpy_type(port.type.dtype)))
        names = {"ifm_name": list(inputs), "ofm_name": list(outputs)}
        files = {"tosa_file": file.name, "ifm_file": list(inputs.values()), "ofm_file": list(outputs.values())}
        file.with_suffix(".json").write_text(json.dumps(names | files), encoding="utf-8")
        yield [find(REFERENCE_MODEL).path, "--test_desc", file.with_suffix(".json"), "--tosa_level", "NONE"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("float", "quantised", "samples"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--no-blame", action="store_true", help="time only the samples")
    arguments = parser.parse_args()
    diff = [*OURS, "diff", arguments.float, arguments.quantised, "--samples", arguments.samples, "--format", "json"]

    gate, report = timed([[*diff, "--min-sqnr=-300"]])
    count = json.loads(report)["numerics"]["samples"]
    with tempfile.TemporaryDirectory() as folder:
        models = {"float": arguments.float, "quantised": arguments.quantised}
        calls = [call for name, model in models.items() for call in reference_commands(model, Path(folder, name))]
        alone, _ = timed(calls * count)
    rows = {f"The reference model alone, {2 * count} runs": alone, f"{count} samples, with a gate that passes": gate}
    rows["The second over the first"] = gate / alone
    if not arguments.no_blame:
        rows["Blame, beyond the samples"] = timed([diff], statuses=(0, 1))[0] - gate
    print("| Run | Seconds | Processor seconds |\n|---|---:|---:|")
    for name, (clock, processor) in rows.items():
        print(f"| {name} | {clock:.2f} | {processor:.2f} |")


if __name__ == "__main__":
    main()
