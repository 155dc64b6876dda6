"""Compares a model with another and with itself, and writes every report of that."""

from tests.helpers.exercises.invariants import assert_drawable, assert_readable, strict_json
from vgf_adapter.api.comparing import compare, diff
from vgf_adapter.api.sources import ReadOptions
from vgf_adapter.builder.diff_panes import Panes
from vgf_adapter.builder.host_json import HostJson
from vgf_adapter.export.reports.diff_report import diff_document, diff_json


def exercise_comparing(model, reference):
    compared = compare(reference, model, ReadOptions())
    result = compared.result
    strict_json(diff_json("old", "new", result))
    for list_all in (False, True):
        assert_readable(diff_document("old", "new", result, as_markdown=False, list_all=list_all))
    panes = Panes(compared.old, compared.new, compared.pairs, result, compared.changed_ports)
    for drawing in (panes.old, panes.new):
        assert_drawable(HostJson(drawing).collection())
    assert not diff(model, model).differs
