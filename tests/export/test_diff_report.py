import json
import re
from dataclasses import replace

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.comparing import diff, report
from tests.helpers.graphs import DATA, EXAMPLE, load
from tests.helpers.networks import dense_network, residual_network
from tests.helpers.tosa import Region, chain, tosa_file
from vgf_adapter.analysis.diff.result import NodePair
from vgf_adapter.analysis.numerics import ModuleDistance, NodeDistance, Numerics, OutputDistance
from vgf_adapter.export.reports.diff_report import diff_document
from vgf_adapter.export.reports.document import as_markdown
from vgf_adapter.export.reports.numerics_report import error_overlays

MORE = "This is a summary; --all lists every change."


def test_a_small_difference_is_told_whole():
    assert report(diff(chain("ABS", "EXP"), chain("ABS", "LOG"))) == [
        "old to new: 1 added, 1 removed, 0 changed",
        "Added: LOG.",
        "Removed: EXP.",
        "",
        "Cost and target",
        "Old New",
        "MACs 0 0",
        "Target TOSA-1.0+FP TOSA-1.0+FP",
        "",
        "Added",
        "Operator Output",
        "LOG 0__op_1 fp32[4]",
        "",
        "Removed",
        "Operator Output",
        "EXP 0__op_1 fp32[4]",
    ]


def test_a_large_difference_takes_at_most_80_lines_unless_all_is_asked_for():
    result = diff(dense_network((6, 6)), residual_network(200))
    short, whole = report(result), "\n".join(report(result, list_all=True))
    assert (40 < len(short) <= 80, short[-1]) == (True, MORE)
    assert all(f"{entry.op} {entry.node_id} " in whole for entry in result.added + result.removed)
    assert all(f"{change.op} {change.new_node_id}\n" in whole for change in result.changed)
    assert MORE not in whole


def test_markdown_fits_a_step_summary():
    result = diff(chain("ABS"), chain("ABS", "EXP"))
    many = replace(result, added=(replace(result.added[0], source="x" * 1000),) * 2000)
    text = as_markdown(diff_document("old", "new", many, as_markdown=True, list_all=True))
    assert len(text.encode()) < 1 << 20
    assert re.search(r"[\d,]+ more rows left out", text)


def test_macs_without_a_shader_say_so():
    assert "MACs, without shaders and custom operators 0 0" in report(diff("shader_glsl.vgf", "shader_spirv.vgf"))


def test_cost_and_findings_are_worked_out_once_for_a_page(monkeypatch):
    from vgf_adapter.analysis import cost
    from vgf_adapter.api.comparing import compare
    from vgf_adapter.api.sources import ReadOptions
    from vgf_adapter.conformance import checker

    calls = []

    def counted(name, real):
        return lambda *arguments, **options: calls.append(name) or real(*arguments, **options)

    for module, name in ((cost, "ModelCost"), (checker, "check_model")):
        monkeypatch.setattr(module, name, counted(name, getattr(module, name)))
    monkeypatch.setattr("vgf_adapter.export.html.diff_page.viewer_page", lambda *_: b"page")
    assert compare(EXAMPLE, load("small_cnn_v2_int8_debug.vgf"), ReadOptions()).page("old", "new") == b"page"
    assert sorted(calls) == ["ModelCost"] * 2 + ["check_model"] * 2


def numerics(drop, measured="new"):
    modules = tuple(
        ModuleDistance(path, 30.0 - fall, fall, "ABS", path, "main", None) for path, fall in (("a", 1.0), ("b", drop))
    )
    nodes = (NodeDistance("main", "b", 30.0 - drop, drop),)
    return Numerics((OutputDistance("y", 12.34, 0.5, False),), measured, modules=modules, nodes=nodes)


def test_heat_maps_lie_on_the_new_model():
    pairs = [NodePair("main", "b", "other", "c")]
    assert [each.figures for each in error_overlays(numerics(25.0), pairs)] == [{"main": {"b": 25}}, {"main": {"b": 5}}]
    assert error_overlays(numerics(25.0, "old"), pairs)[0].figures == {"other": {"c": 25}}


def offset(amount):
    region = Region()
    value = region.op("ABS", [region.input("fp32[2]")], "fp32[2]")
    return tosa_file(region.returns(region.op("ADD", [value, region.constant("fp32[2]", [0, amount])], "fp32[2]")))


@pytest.mark.vendor
def test_running_both_names_the_first_operator_that_differs(cli, saved, tmp_path):
    old, new, x = saved(offset(0), "old.tosa"), saved(offset(0.5), "new.tosa"), np.array([3, -4], np.float32)
    np.save(tmp_path / "x.npy", x)
    assert vgf_adapter.diff(old, new, inputs=x).numerics.outputs[0].sqnr_db == pytest.approx(20, abs=0.01)
    done = cli("diff", old, new, "--input", "x.npy")
    assert done.returncode == 1
    assert "The first result that differs on this input is that of ADD 0__op_2, by at most 0.5." in done.out
    same = cli("diff", old, old, "--input", "x.npy", "--format", "json")
    assert (same.returncode, json.loads(same.out)["numerics"]["outputs"][0]["sqnr_db"]) == (0, None)


def test_the_report_never_replaces_an_input(cli, saved):
    array = saved(b"precious", "x.npy")
    for given in ("x.npy", "name=x.npy"):
        assert (
            cli(
                "diff", EXAMPLE, DATA / "small_cnn_int8.vgf", "--input", given, "--format", "text", "-o", "x.npy"
            ).returncode
            == 2
        )
    assert array.read_bytes() == b"precious"
