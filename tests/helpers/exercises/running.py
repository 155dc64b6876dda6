"""Exports a model as TOSA, and does all that `run` does before it starts the reference model."""

import contextlib

from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.execution.interface import entry_to_run, kept_tensors
from vgf_adapter.execution.obstacles import require_runnable
from vgf_adapter.execution.runner import prepare
from vgf_adapter.parser.loading import read_model
from vgf_adapter.parser.source import unpacked
from vgf_adapter.writer.tosa_files import tosa_files

LARGEST_EXPORT = 1 << 20


def exercise_running(model):
    with refused_in_one_line():
        entry = entry_to_run(model)
        require_runnable(model, entry, "model")
        names = list(kept_tensors(entry, ["all"]).values())
        assert len(set(names)) == len(names)
        shapes = [tuple(size or 1 for size in port.type.shape or ()) for port in entry.graph.inputs]
        with prepare(model, entry, shapes) as runner:
            assert set(runner.inputs) <= runner.values.keys()
    files = []
    with refused_in_one_line():
        files = tosa_files(model)
    for file in files:
        if (data := unless_large(file.chunks)) is not None:
            assert read_model("exported", unpacked(memoryview(data))).format == "tosa"


@contextlib.contextmanager
def refused_in_one_line():
    try:
        yield
    except VgfAdapterError as error:
        assert str(error).isprintable()


def unless_large(chunks):
    """A few damaged bytes can make a replicated constant a gigabyte."""
    data = bytearray()
    for chunk in chunks:
        data += chunk
        if len(data) > LARGEST_EXPORT:
            return None
    return bytes(data)
