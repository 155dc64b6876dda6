"""What `inspect` prints for people."""

import json
import re

import vgf_adapter
from tests.analysis.test_summary import PROGRAMS, in_module, network
from tests.helpers.graphs import DATA, EXAMPLE, load
from tests.helpers.program import Program
from tests.helpers.tosa import chain
from vgf_adapter.analysis.summary_fields import SummaryOptions
from vgf_adapter.export.reports.document import as_text
from vgf_adapter.export.reports.inspect_report import inspection_document


def report(source, **options):
    """Its lines, with ` | ` between columns."""
    document = inspection_document(vgf_adapter.inspect(source, **options), SummaryOptions(**options))
    return [re.sub(r"  +", " | ", line.strip()) for line in as_text(document, colour=False).splitlines()]


def table(lines, title):
    """Its rows, without the names of the columns."""
    start = lines.index(title) + 2
    return lines[start : [*lines, ""].index("", start)]


def first_cells(rows):
    return [row.split(" | ")[0] for row in rows]


def test_a_program_leads_with_what_fell_back():
    lines = report(PROGRAMS / "conv_on_cpu.pte")
    assert lines[1:4] == ["1 delegate; 3 operators on the CPU, 81% of the MACs", "", "On the CPU"]
    assert table(lines, "On the CPU")[0] == (
        "aten::convolution call_2 | 55.3 k | 81.0% | 896 B"
        " | fp32[1, 3, 16, 16], fp32[8, 3, 3, 3], fp32[8] | fp32[1, 8, 16, 16]"
    )
    assert {
        "Input | input_0 fp32[1, 3, 16, 16], scale 0.0249341, zero point 6",
        "MACs | 68.3 k (68,256)",
        "MACs on the CPU | 55.3 k (55,296)",
        "MACs in TOSA | 13.0 k (12,960)",
        "MACs by type | fp32 55.3 k (81.0%), int8 13.0 k (19.0%)",
        "Constants outside delegates | 896 B",
        "Planned memory | 11.0 KiB (11,264)",
        "Conformance | no errors in what was checked (not checked: 3 operators on the CPU)",
        "forward delegate 0 | call_4 | VgfBackend | 13.0 k | 19.0% | 690 B | 2.0 KiB | 10 B | TOSA-1.0+INT",
    } <= set(lines)


def test_methods_are_never_summed_and_rows_name_their_delegate():
    lines = report(PROGRAMS / "kv_two_methods.pte")
    assert first_cells(lines[1:4]) == ["Method decode", "Method prefill", "Method get_max_seq_len"]
    assert lines[3].endswith("returns 16")
    assert [line for line in lines if line.startswith("MACs | ")] == ["MACs | 2.1 k (2,080)", "MACs | 8.3 k (8,320)"]
    assert "10.4 k" not in "".join(lines)
    assert " | decode delegate 1 | 800 | 38.5% | " in table(lines, "Costliest operators in TOSA")[0]


def test_another_backends_work_shows_as_unknown():
    lines = report(PROGRAMS / "xnn_vgf.pte")
    assert {"MACs | unknown", "MACs by type | fp32 160, the rest unknown"} <= set(lines)
    assert "Note | unknown: the work and weights inside XnnpackBackend are not read" in lines


def test_a_dynamic_program_shows_its_bound_and_the_option():
    lines = report(PROGRAMS / "dynamic_nhwc.pte")
    assert "Input | input_0 fp32[1, 3, ?, ?], up to [1, 3, 64, 64], dim order [0, 2, 3, 1]" in lines
    assert "MACs | unknown; 442.4 k (442,368) at the upper bound" in lines
    assert any("give --input-shape 1x3x?x?" in line for line in lines)


def test_many_cpu_operators_are_all_counted_and_the_uncounted_come_first():
    plan = Program().method()
    value = plan.input("fp32[4]")
    for name in ["aten::abs"] * 30 + ["my::op"]:
        value = plan.kernel(name, [value], "fp32[4]")
    lines = report(load(plan.returns(value)))
    rows = first_cells(table(lines, "On the CPU"))
    assert (rows[0], rows[-1], len(rows)) == ("my::op call_30", "and 11 more", 21)
    assert "Operators on the CPU | 31: 30 aten::abs, 1 my::op" in lines
    assert not any(line.startswith("Smallest target") for line in lines)


def test_the_overview_of_a_graph():
    assert {
        "Input | input_0 int8[1, 3, 32, 32], set 0 binding 0",
        "MACs by type | all int8",
        "Peak activations | 24.0 KiB (24,576), at ADD 0__op_228, in block",
        "Conformance | no errors",
        "ADD 0__op_228 | 8.0 KiB | int32[1, 16, 16, 8] | block",
    } <= set(report(EXAMPLE))


def test_rows_name_their_graph_where_a_file_has_several():
    lines = report(DATA / "spv_two_graphs.spv")
    names = [graph.id for graph in load("spv_two_graphs.spv").graphs]
    assert {row.split(" | ")[1] for row in table(lines, "Costliest operators")} == set(names)
    assert lines[1].endswith(f", of {names[0]}")


def test_the_tree_has_two_levels_and_the_top_children_of_each_parent():
    def rows(**options):
        return first_cells(table(report(network(), **options), "Costliest modules"))

    assert rows() == ["body", "- body.a", "- body.b", "head", "embed", "up", "(root)"]
    assert rows(top=1, depth=3) == ["body", "- body.a", "- - body.a.y", "- - and 1 more", "- and 1 more", "and 4 more"]
    assert rows(top=1, by="constants") == ["embed", "and 4 more"]
    assert "Costliest modules" not in report(network(), top=0)


def test_a_module_around_the_whole_network_takes_no_level():
    locations = [in_module(path) for path in ("model.a.x.deep", "model.b", "")]
    rows = table(report(load(chain("ABS", "EXP", "LOG", locations=locations))), "Costliest modules")
    assert first_cells(rows) == ["model", "- model.a", "- - model.a.x", "- model.b", "(root)"]


def test_the_share_is_of_the_figure_that_ranks(cli):
    assert table(report(network(), by="constants"), "Costliest modules")[0].startswith("embed | 0 | 3.9 KiB | 96.4% | ")
    assert cli("inspect", EXAMPLE, "--by", "weights").out == cli("inspect", EXAMPLE, "--by", "constants").out
    assert "- block.conv1" not in cli("inspect", EXAMPLE, "--depth", "1").out


def test_weights_lead_with_their_modules():
    lines = report(EXAMPLE, weights=True)
    assert table(lines, "Weights")[0] == (
        "block.conv1 | CONV2D 0__op_222 weight | int8[8, 3, 3, 8] | 576 B | -127 | 127 | 1.196 | 0.7% | 0 | 0 | no"
    )
    assert lines.index("Weights") < lines.index("Biases") < lines.index("Quantisation parameters")


def test_a_batch_reports_each_file_and_its_errors(cli, saved):
    saved(b"", "empty.vgf")
    done = cli("inspect", EXAMPLE, "empty.vgf", "--format", "json")
    report = json.loads(done.out)
    assert ([entry["status"] for entry in report["files"]], done.returncode) == (["pass", "error"], 2)
    assert done.out == json.dumps(report, indent=2) + "\n"
    assert cli("inspect", EXAMPLE, "empty.vgf").out.endswith("empty.vgf: error\n  empty.vgf: the file is empty\n")
    assert cli("inspect", "empty.vgf").out == ""


def test_an_embedding_on_the_cpu_shows_its_share_of_the_weights():
    lines = report(load(PROGRAMS / "kv_two_methods.pte"), by="constants")
    # 50 by 16 floats, of the method's 9,881 bytes.
    assert table(lines, "On the CPU")[0].startswith("aten::embedding call_1 | 0 | 3.1 KiB | 32.4% | ")
    assert "Costliest modules in TOSA" in lines
