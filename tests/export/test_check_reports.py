"""The reports of `check` group what has one cause, and fit their readers."""

import json
import re
from xml.etree import ElementTree

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, load
from tests.helpers.tosa import chain
from vgf_adapter import CheckResult, Finding
from vgf_adapter.conformance.rules import RULES
from vgf_adapter.export.reports.check_report import Checked, check_document
from vgf_adapter.export.reports.document import Heading, Table, as_markdown, as_text
from vgf_adapter.export.reports.junit import check_junit
from vgf_adapter.export.reports.sarif import check_sarif

MIB = 1 << 20
REQUIRES = vgf_adapter.check(load(chain("ABS"))).requires


def checked(findings, path="model.vgf"):
    return Checked(path, CheckResult(REQUIRES, tuple(findings)))


def errors(count, message="wrong", **fields):
    return [Finding("operand.type", "error", message, "ABS", f"op_{n}", "main", **fields) for n in range(count)]


def text_lines(file, list_all=False):
    return as_text(check_document([file], as_table=False, list_all=list_all), colour=False).splitlines()


def sarif_run(*files):
    return json.loads(check_sarif(list(files), "0"))["runs"][0]


def test_a_wrong_target_is_one_cause():
    locations = [f"/home/me/project/models/net.py:{line}:1" for line in range(1, 7)]
    model = load(chain(*["EXP", "ABS", "ABS"] * 2, locations=locations))
    file = Checked("m.tosa", vgf_adapter.check(model, target="TOSA-1.0+INT"))
    assert text_lines(file)[2:] == [
        "    PRO-FP: 6 operators (4 ABS, 2 EXP), first at 0__op_0 (models/net.py:1)",
        "  error: 6 operators (4 ABS, 2 EXP): each needs PRO-FP; the target TOSA-1.0+INT lacks it [target.profile]",
        "    at EXP 0__op_0, models/net.py:1",
        "    at ABS 0__op_1, models/net.py:2",
        "    at ABS 0__op_2, models/net.py:3",
        "    and 3 more",
        "  6 findings in all; --all lists each one.",
    ]
    assert sum(line.startswith("  error: ") for line in text_lines(file, list_all=True)) == 6
    assert len(as_markdown(check_document([file], as_table=True)).splitlines()) < 20


def test_a_cause_names_its_modules():
    result = vgf_adapter.check(DATA / "small_cnn_v2_int8_debug.vgf", target="TOSA-1.0+FP")
    convolutions = [finding.module for finding in result.findings if finding.op == "CONV2D"]
    assert {"block.conv1", "block.conv2"} <= set(convolutions)
    assert re.fullmatch(r"    in ([\w.]+ \(\d+\),? ){3}and \d+ more modules", text_lines(Checked("m", result))[4])


def test_findings_of_one_rule_show_their_different_messages_first():
    lines = text_lines(checked([*errors(6, "common"), Finding("operand.type", "error", "rare", "EXP", "last")]))
    assert lines[-4:-1] == ["    at ABS op_0: common", "    at EXP last: rare", "    and 5 more"]


def test_a_few_different_findings_of_one_rule_have_a_line_each():
    lines = text_lines(checked([Finding("policy.budget", "error", f"budget {n}") for n in range(6)]))
    assert lines[-6:] == [f"  error: budget {n} [policy.budget]" for n in range(6)]


def test_different_causes_of_one_rule_stay_apart():
    lines = text_lines(checked([*errors(4, "a", cause="needs A"), *errors(4, "b", cause="needs B")]))
    assert [line for line in lines if "error" in line] == [
        f"  error: 4 ABS operators: {message} [operand.type]" for message in "ab"
    ]


def test_a_shared_note_is_one_line():
    result = vgf_adapter.check(load(chain("ABS", "ABS", type_text="fp32[?]")))
    (line,) = (line for line in text_lines(Checked("m", result)) if "note:" in line)
    assert line.startswith("  note: 2 ABS operators, first at ABS 0__op_0: shapes are dynamic")


def test_all_through_the_command(cli):
    options = DATA / "small_cnn_int8.vgf", "--target", "TOSA-1.0+FP"
    count = len(json.loads(cli("check", *options, "--format", "json").out)["files"][0]["findings"])
    assert [cli("check", *options, *more).out.count("error: ") for more in ((), ("--all",))] == [1, count]


def test_a_finding_in_text_points_at_its_line():
    file = checked(errors(1, line=12), "net.mlir")
    assert text_lines(file)[-1] == "  error: net.mlir:12, ABS op_0: wrong [operand.type]"
    assert sarif_run(file)["results"][0]["locations"][0]["physicalLocation"]["region"] == {"startLine": 12}
    assert b"net.mlir:12" in check_junit([file])


def test_sarif_fingerprints_differ_and_outlast_node_ids():
    def fingerprints(*files):
        return [result["partialFingerprints"]["primaryLocationLineHash"] for result in sarif_run(*files)["results"]]

    both = fingerprints(checked(errors(3)), checked(errors(3), "other.vgf"))
    assert len(set(both)) == 6
    assert fingerprints(checked(errors(6)[3:])) == both[:3]


def test_sarif_describes_every_rule():
    findings = [Finding(rule, severity, "text") for rule, (severity, _) in RULES.items()]
    rules = sarif_run(checked(findings))["tool"]["driver"]["rules"]
    assert len(rules) == len(RULES)
    for rule in rules:
        assert len(rule["shortDescription"]["text"]) < len(rule["fullDescription"]["text"]) <= 1024
        assert rule["help"]["text"]


def test_a_sarif_message_links_to_its_related_location():
    (result,) = sarif_run(checked(errors(1, source="a.py:7", source_file="a.py", source_line=7)))["results"]
    (related,) = result["relatedLocations"]
    assert re.findall(r"\[[^]]+\]\((\d+)\)", result["message"]["text"]) == [str(related["id"])]


def test_sarif_keeps_the_errors_of_every_file_and_counts_the_rest():
    notes = [Finding("not-checked.value", "note", "hidden")] * 10
    run = sarif_run(checked(notes, "notes.vgf"), checked(errors(25_005)), checked(errors(2), "last.vgf"))
    paths = [result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in run["results"]]
    assert (len(paths), paths.count("last.vgf"), paths.count("notes.vgf")) == (25_000, 2, 0)
    (invocation,) = run["invocations"]
    assert invocation["executionSuccessful"]
    assert invocation["toolExecutionNotifications"][0]["message"]["text"].startswith("17 more findings left out")


@pytest.mark.parametrize(("count", "message"), [(4_000, "&" * 3_000), (2, "&" * 11 * MIB)], ids=["many", "long"])
def test_no_junit_text_nears_ten_megabytes(count, message):
    report = check_junit([checked(errors(count, message))])
    assert len(report) < 3 * MIB
    failure = ElementTree.fromstring(report).find(".//failure")
    lines = failure.text.splitlines()
    left_out = re.fullmatch(r"([\d,]+) more findings left out.*", lines[-1])
    assert len(lines) + (int(left_out[1].replace(",", "")) - 1 if left_out else 0) == count


def test_markdown_shortens_the_longest_table_and_counts_its_rows():
    long, short = ([(f"{name}{n}", "é" * 100) for n in range(count)] for name, count in (("a", 20_000), ("b", 50)))
    text = as_markdown([Table("Long", "xy", long), Table("Short", "xy", short), Heading("End")])
    assert 0.9 * MIB < len(text.encode()) < MIB
    left_out = int(re.search(r"([\d,]+) more rows left out", text)[1].replace(",", ""))
    assert (text.count("| a") + left_out, text.count("| b")) == (20_000, 50)
    assert text.endswith("### End\n")


def test_markdown_of_many_files_keeps_the_failures_and_the_tally():
    files = [*(checked([], f"{'long/' * 40}{n}.vgf") for n in range(6_000)), checked(errors(1), "bad.vgf")]
    text = as_markdown(check_document(files, as_table=True))
    assert len(text.encode()) < MIB
    assert text.startswith("### bad.vgf: fail")
    assert re.search(r"more lines left out.*\n\n### 6,001 files: 6,000 passed, 1 failed\n$", text)
