"""Exports a model as TOSA, and does all that `run` does before it starts the reference model."""

import contextlib

from vgf_adapter.errors import VgfAdapterError
from vgf_adapter.execution.entry import find_entry
from vgf_adapter.execution.keeping import kept_tensors
from vgf_adapter.execution.obstacles import require_runnable
from vgf_adapter.execution.stages import stage_ranges
from vgf_adapter.parser.loading import read_model
from vgf_adapter.parser.source import unpacked
from vgf_adapter.writer.tosa_files import tosa_files

LARGEST_EXPORT = 1 << 20


def exercise_running(model):
    with refused_in_one_line():
        entry = find_entry(model)
        require_runnable(entry, "model")
        names = list(kept_tensors(entry, ["all"]).values())
        assert len(set(names)) == len(names)
        for graph in entry.graphs:
            assert [place for stage in stage_ranges(graph) for place in stage] == list(range(len(graph.operators)))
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
