"""Checks a model, and writes every report of that."""

from xml.etree import ElementTree

from tests.helpers.exercises.invariants import assert_readable, strict_json
from vgf_adapter.conformance.gate import Gate
from vgf_adapter.conformance.target import parse_target
from vgf_adapter.export.reports.check_report import Checked, check_document, check_json
from vgf_adapter.export.reports.junit import check_junit
from vgf_adapter.export.reports.sarif import check_sarif

DRAFT = parse_target("TOSA-1.1+INT+FP+bf16+int64+shape+mxfp+8k")


def exercise_checking(model):
    gates = [Gate(target=None, level="8k", strict=True, advice=True), Gate(DRAFT, None, strict=False, advice=False)]
    checked = [Checked("model", gate.check(model)) for gate in gates]
    strict_json(check_json(checked))
    strict_json(check_sarif(checked, "0"))
    ElementTree.fromstring(check_junit(checked))
    assert_readable(check_document(checked, True))
