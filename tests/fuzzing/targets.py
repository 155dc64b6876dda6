"""What can be fuzzed. A target raises on a bug, and returns for a result or for one of our own errors."""

import contextlib
import io
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import zstandard

import vgf_adapter
from tests.fuzzing.mutators import mutate_tokens, mutate_words
from tests.helpers.exercise import exercise, read
from tests.helpers.exercises.invariants import strict_json
from tests.helpers.exercises.writing import exercise_writing
from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.mlir import function, unary
from vgf_adapter.api.rendering import Settings, render
from vgf_adapter.conformance.facts import ModelFacts
from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.ir import Constant
from vgf_adapter.parser.vendor_decoder import spirv_dialect
from vgf_adapter.spirv.module import SpirvModule
from vgf_adapter.support.limits import Budget
from vgf_adapter.vendor_tools import locating
from vgf_adapter.vendor_tools.catalogue import REFERENCE_MODEL, TOSA_OPT
from vgf_adapter.writer.mlir import mlir_chunks

TARGET_FILE = EXAMPLE.with_name("device.toml")
LARGEST_SEED = 12_000
MOST_ELEMENTS_TO_RUN = 100_000


class Target(NamedTuple):
    function: Callable[[bytes], None]
    seeds: list[bytes]
    mutator: Callable[[bytes, int, int], bytes]


def keep_arms_tools_out():
    """They are not ours to fuzz. `run` does all its own work up to the reference model, which then fails."""
    for tool in (REFERENCE_MODEL, TOSA_OPT):
        os.environ[tool.variable] = shutil.which("false")
    locating.version_of = lambda tool, _: tool.oldest


@contextlib.contextmanager
def clean_errors():
    try:
        yield
    except VgfAdapterError as error:
        assert str(error).isprintable()


def model_target(extension, _scratch):
    """Through convert, check, inspect, diff, extract and run, with input shapes and slices."""
    seeds = [path.read_bytes() for path in sorted(DATA.rglob(f"*.{extension}"))]
    if extension == "mlir":
        seeds += [b"".join(mlir_chunks(vgf_adapter.load(path))[0]) for path in sorted(DATA.glob("*.tosa"))]
    seeds = [seed for seed in seeds if len(seed) <= LARGEST_SEED]
    reference = read(min(seeds, key=len))

    def target(data):
        model = exercise(data, reference)
        if model is None:
            return
        exercise_writing(model)
        with clean_errors():
            vgf_adapter.check(model, target=TARGET_FILE, advice=True, strict=True)
        if is_small(model):
            with clean_errors():
                vgf_adapter.run(model, seed=0)

    return Target(
        target, [*seeds, zstandard.compress(seeds[0])], mutate_tokens if extension == "mlir" else mutate_words
    )


def is_small(model):
    """`run` makes an array for each input, however large."""
    types = [port.type for graph in model.graphs for port in graph.inputs]
    types += [value.type for operator in model.operators for value in operator.inputs + operator.outputs]
    return all((each.element_count or 0) <= MOST_ELEMENTS_TO_RUN for each in types)


def tool_output_target(_scratch):
    """What `mlir-translate` prints for `--decoder tools`. Only making the seed needs the tool."""
    module = SpirvModule((DATA / "spv_graph.spv").read_bytes(), 0, Budget(1 << 50))
    seed = spirv_dialect.deserialise(module, "", *spirv_dialect._OPTIONS).encode()

    def target(data):
        with (
            mock.patch.object(spirv_dialect, "deserialise", lambda *_: data.decode("utf-8", "replace")),
            clean_errors(),
        ):
            entry_point = module.graph_entry_points[0]
            spirv_dialect.lift_with_tools(module, entry_point, "0__", lambda _, kind, name: Constant(name, kind, None))

    return Target(target, [seed], mutate_tokens)


def overlay_target(scratch):
    """A user's figures, as CSV and as JSON, painted on a graph."""
    facts = ModelFacts(vgf_adapter.load(EXAMPLE))
    first, second = (operator.id for operator in facts.model.operators[:2])
    seeds = [
        f"node,time (ms),note\n{first},1.5,a\n{second},2e3,b\n",
        f'Timings\n\nid;cycles;share\n{first};"1.234,5";12 %\nstem;7;\n',
        f'{{"{first}": 1.5, "stem": {{"time": 2, "bytes": 3}}}}',
        f'[{{"node": "{first}", "graph": "main", "time": 1}}, {{"node": "{second}", "time": null}}]',
    ]

    def target(data):
        path = scratch / ("figures.json" if data.lstrip()[:1] in b"[{" else "figures.csv")
        path.write_bytes(data)
        with clean_errors():
            strict_json(b"".join(render(facts, Settings(overlays=(str(path),))).files[""]))

    return Target(target, [seed.encode() for seed in seeds], mutate_tokens)


def arrays_target(scratch):
    """`.npy` and `.npz` files, as the inputs and the expected outputs of `run`."""
    model = read(function(unary("abs")).encode())
    seeds = []
    for save in (np.save, np.savez, np.savez_compressed):
        for dtype in ("<f4", ">f8", "i1"):
            file = io.BytesIO()
            save(file, np.array([1, -2], dtype))
            seeds.append(file.getvalue())

    def target(data):
        path = scratch / "array.npy"
        path.write_bytes(data)
        with clean_errors():
            vgf_adapter.run(model, path)
        with clean_errors():
            vgf_adapter.run(model, seed=0, expect=path)

    return Target(target, seeds, mutate_tokens)


def target_file_target(scratch):
    """Target files, against a VGF and against a program."""
    models = [vgf_adapter.load(path) for path in (EXAMPLE, DATA / "programs" / "conv_on_cpu.pte")]

    def target(data):
        path = scratch / "target.toml"
        path.write_bytes(data)
        for model in models:
            with clean_errors():
                vgf_adapter.check(model, target=path)

    return Target(target, [path.read_bytes() for path in sorted(EXAMPLE.parent.glob("*.toml"))], mutate_tokens)


TARGETS: dict[str, Callable[[Path], Target]] = {
    **{extension: partial(model_target, extension) for extension in ("vgf", "tosa", "spv", "pte", "mlir")},
    "tool-output": tool_output_target,
    "overlay": overlay_target,
    "arrays": arrays_target,
    "target-file": target_file_target,
}
"""Each is given a folder for its scratch files."""
