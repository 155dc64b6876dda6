"""The report of `check` as JUnit XML: a test case for each file."""

from __future__ import annotations

from collections import Counter
from xml.etree import ElementTree

from vgf_adapter.conformance.findings import Finding
from vgf_adapter.export.reports.check_report import Checked, finding_line, place
from vgf_adapter.support.escaping import XML_HASH, printable, shortened, without_log_commands
from vgf_adapter.support.units import plural

# libxml2, which most readers use, refuses a text node of 10 MB. Escaping makes a character at most 5 bytes.
MAX_TEXT_CHARACTERS = 500_000
_MAX_LINE_CHARACTERS = 4_000


def check_junit(files: list[Checked]) -> bytes:
    """A failing file lists its errors in `failure`, and every file its other findings in `system-out`."""
    counts = Counter(file.status for file in files)
    totals = {"tests": str(len(files)), "failures": str(counts["fail"]), "errors": str(counts["error"])}
    root = ElementTree.Element("testsuites", totals)
    # Jenkins's schema requires a time. Zero keeps the report the same from run to run.
    suite = ElementTree.SubElement(root, "testsuite", totals, name="vgf-adapter check", skipped="0", time="0")
    for file in files:
        case = ElementTree.SubElement(suite, "testcase", name=printable(file.path), classname="vgf-adapter", time="0")
        _describe(case, file)
    ElementTree.indent(root)
    report: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return without_log_commands(report, XML_HASH) + b"\n"


def _describe(case: ElementTree.Element, file: Checked) -> None:
    if file.result is None:
        reason = _safe(file.error or "")
        ElementTree.SubElement(case, "error", type="unreadable", message=reason).text = reason
        return
    errors = [finding for finding in file.findings if finding.severity == "error"]
    if errors:
        message = f"{plural(len(errors), 'error')}; the first: {_line(file.path, errors[0])}"
        failure = ElementTree.SubElement(case, "failure", type=errors[0].rule, message=message)
        failure.text = "\n".join(_lines(file.path, errors))
    others = [finding for finding in file.findings if finding.severity != "error"]
    head = [f"Smallest target: {file.result.requires}", _safe(f"Result: {file.result.summary}")]
    ElementTree.SubElement(case, "system-out").text = "\n".join(head + _lines(file.path, others))


def _lines(path: str, findings: list[Finding]) -> list[str]:
    """As many as fit one text node, then a count of the rest."""
    lines: list[str] = []
    size = 0
    for finding in findings:
        line = _line(path, finding)
        size += len(line) + 1
        if size > MAX_TEXT_CHARACTERS:
            return [*lines, f"{plural(len(findings) - len(lines), 'more finding')} left out; --format json has all"]
        lines.append(line)
    return lines


def _line(path: str, finding: Finding) -> str:
    return _safe(finding_line(finding.severity, finding.rule, place(finding, path), finding.message))


def _safe(text: str) -> str:
    return shortened(printable(text), _MAX_LINE_CHARACTERS)
