"""Inspects a model, and writes every report of that."""

import vgf_adapter
from tests.helpers.exercises.invariants import assert_readable, strict_json
from vgf_adapter.analysis.summary_fields import SummaryOptions
from vgf_adapter.export.reports.inspect_report import inspection_document, json_chunks, result_json


def exercise_inspecting(model):
    options = SummaryOptions(top=3, weights=True, bindings=True)
    result = vgf_adapter.inspect(model, **options._asdict())
    strict_json(b"".join(json_chunks([result_json(result)])))
    assert_readable(inspection_document(result, options))
