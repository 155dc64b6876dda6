"""A user's own figures, from CSV and JSON as people and programs write them."""

from collections import Counter

import pytest

from tests.helpers.graphs import CORPUS, EXAMPLE, MOBILENET, load
from vgf_adapter import ReadError, UsageError
from vgf_adapter.api.overlays import load_overlays
from vgf_adapter.conformance.facts import ModelFacts

STEM, CONV1, CONV1_RESCALE, ADD = "0__op_211", "0__op_222", "0__op_224", "0__op_228"
VELA = f"""Original Operator,NNG Operator,Target,Staging Usage,Op Cycles,MAC Count,Util% (MAC),Name
Conv2D,Conv2D,NPU,400,1000,5,8.5,{STEM}
Conv2D,Rescale,NPU,300,200,5,1.5,{STEM}
Add,Add,NPU,100,30,5,0,{ADD}
"""


@pytest.fixture
def overlay(tmp_path):
    def read(content, name="times.csv", model=EXAMPLE):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_overlays([str(path)], ModelFacts(load(model)))

    return read


def figures(loaded):
    return {each.name: each.figures["main"] for each in loaded.overlays}


@pytest.mark.parametrize(
    "content",
    [
        f"node,time (µs)\n{STEM},1234.5\n{ADD},-2\n",
        f"\ufeffnode,time (µs)\r\n{STEM},1234.5\r\n{ADD},-2\r\n,\r\n",
        f'node,time (µs)\n{STEM},"1,234.50"\n{ADD},(2)\n',
        f"sep=;\nnode;time (µs)\n{STEM};1.234,5\n{ADD};\u22122\n",
        f"node;time (µs)\n{STEM};1 234,5\n{ADD};-2",
        f"node\ttime (µs)\n{STEM}\t1.2345E+03\n{ADD}\t-2\n".encode("utf-16"),
        f"Times on the board\nrun,2026\n\nnote, time (µs), node\nslow, 1234.5, {STEM}\n\nfast, -2, {ADD}\n",
        f"node,time\n{STEM},1234.5 µs\n{ADD},-2µs\n",
        f"node,time (µs)\n{STEM},1\u00a0234.5 µs\n{ADD},-\uff12 µs\n",
        f",node,time (µs)\n0,{STEM},1234.5\n1,{ADD},-2\n",
        f'{{"time (µs)": {{"{STEM}": 1234.5, "{ADD}": -2}}}}',
        f'{{"{STEM}": {{"time (µs)": 1234.5}}, "{ADD}": {{"time (µs)": -2}}}}',
        f'[{{"id": "{STEM}", "time (µs)": 1234.5}}, {{"id": "{ADD}", "time (µs)": "-2"}}]',
    ],
)
def test_every_spelling_gives_the_same_figures(overlay, content):
    loaded = overlay(content)
    assert figures(loaded) == {"time (µs)": {STEM: 1234.5, ADD: -2}}
    assert loaded.notes[0].endswith("times.csv: 2 of 2 rows matched, for time (µs)")


def test_a_legacy_encoding_loses_a_letter_of_a_heading_and_no_figure(overlay):
    assert figures(overlay(f"node;µs\n{STEM};1,5\n".encode("cp1252"))) == {"\ufffds": {STEM: 1.5}}


@pytest.mark.parametrize("content", [f"gone,1\n{STEM},1.500\n", f'{{"gone": 1, "{STEM}": 1.5}}'])
def test_without_headings_the_map_has_the_files_name_and_rows_that_miss_are_named(overlay, content):
    loaded = overlay(content)
    assert figures(loaded) == {"times": {STEM: 1.5}}
    assert loaded.notes[0].endswith("1 of 2 rows matched, for times. Not in the model: gone")


def test_each_column_is_a_map_and_a_missing_figure_is_not_zero(overlay):
    loaded = overlay(f"node,ms,load\n{STEM},N/A,50%\n{CONV1},,25%\n{ADD},0,\n")
    assert figures(loaded) == {"ms": {STEM: None, ADD: 0}, "load (%)": {STEM: 50, CONV1: 25}}


def test_a_module_gives_its_figure_to_the_operators_that_have_no_nearer_one(overlay):
    (found,) = overlay(f"module,ms\n{CONV1},3\nblock.conv1,2\nblock,1\n").overlays
    assert [found.figures["main"].get(node) for node in (CONV1, CONV1_RESCALE, ADD, STEM)] == [3, 2, 1, None]
    assert (found.name, found.additive) == ("ms, by module", False)


def test_vela_adds_up_the_cycles_of_one_node_and_takes_the_peak_of_its_memory(overlay):
    assert figures(overlay(VELA)) == {
        "Vela time (cycles)": {STEM: 1200, ADD: 30},
        "Vela MAC use (%)": {STEM: 8.5, ADD: 0},
        "Vela staging memory (bytes)": {STEM: 400, ADD: 100},
    }


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (["Conv2D"], {CONV1: 10}),
        (["Rescale"], {CONV1_RESCALE: 10}),
        (["Conv2D", "Rescale"], {CONV1: 10, CONV1_RESCALE: 10}),
        (["Mul", "Add"], {CONV1_RESCALE: 20}),
    ],
    ids=["fused", "on its own", "both", "a RESCALE that Vela took apart"],
)
def test_velas_figures_go_to_the_operator_that_does_the_work(overlay, operators, expected):
    rows = "".join(f"{name},{name},10,{CONV1_RESCALE}\n" for name in operators)
    loaded = overlay(f"Original Operator,NNG Operator,Op Cycles,Name\n{rows}")
    assert figures(loaded) == {"Vela time (cycles)": expected}


@pytest.mark.corpus
def test_a_real_report_of_vela():
    loaded = load_overlays([str(CORPUS / "runs" / "mobilenet_v2_vela.csv")], ModelFacts(load(MOBILENET)))
    cycles = loaded.overlays[0].figures["main"]
    assert "133 of 133 rows matched" in loaded.notes[0]
    # Vela gives the first row as 8.7424% of the network's cycles.
    operators = {operator.id: operator for operator in load(MOBILENET).operators}
    first_convolution = operators["0__op_18812"].inputs[0].producer
    assert cycles[first_convolution.id] / sum(cycles.values()) == pytest.approx(0.087424, rel=1e-4)
    # The rows of each kind of operator, as Vela's first column counts them.
    kinds = Counter(operators[node_id].name for node_id in cycles)
    assert [kinds[name] for name in ("CONV2D", "DEPTHWISE_CONV2D", "ADD", "RESCALE")] == [36, 17, 17, 31]


def test_an_id_that_several_graphs_have_needs_its_graph(overlay):
    program = "programs/cond.pte"
    with pytest.raises(UsageError, match="'mrt_0' is in the graphs 'forward delegate 0', "):
        overlay("node,ms\nmrt_0,1\n", model=program)
    (found,) = overlay("graph,node,ms\nforward delegate 1,mrt_0,1\n,call_2,5\n", model=program).overlays
    assert found.figures == {"forward delegate 1": {"mrt_0": 1}, "forward overview": {"call_2": 5}}
    with pytest.raises(UsageError, match="no row matches"):
        overlay("graph,node,ms\nbackward,mrt_0,1\n", model=program)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("node,ms\nnothing,1\n", "no row names a node id or a module path"),
        (" \n", "the file is empty"),
        (b"PK\x03\x04\0\0\x08\0\xff\xfe\x81", "this is not text"),
        (f"node,ms\n{STEM},slow\n", "no column beside the names holds numbers"),
        (f"node,time\n{STEM},1 ms\n{ADD},300us\n", "line 3: '300us' and '1 ms' on line 2 are not in the same unit"),
        (f"node,time\n{STEM},1.2k\n{ADD},300\n", "line 3: '300' and '1.2k' on line 2 are not in the same unit"),
        (f"node,ms\n{STEM},1\n{ADD},#DIV/0!\n", "line 3: '#DIV/0!' is not a number"),
        (f"node,ms\n{STEM},1\n{STEM},2\n", f"line 3: line 2 is about '{STEM}' too"),
        (f'node,ms\n{STEM},"1,234"\n', "line 2: '1,234' could be 1234 or 1.234"),
        (f"node;ms\n{STEM};1.234\n", "line 2: '1.234' could be 1.234 or 1234"),
        (f"node;ms\n{STEM};1.5\n{ADD};1,5\n", "line 3: '1,5' has a decimal comma, but"),
        (f"node,ms\n{STEM},1,5\n", "line 2: the row has more cells than there are headings"),
        (f'{{"{STEM}": 1,\n}}', "this is not JSON"),
        ("[1, 2]", "a JSON list must hold objects"),
        pytest.param("[" * 100_000, "nests too deeply|this is not JSON", id="deep"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_cause(overlay, content, message):
    with pytest.raises(ReadError, match=rf"times\.csv: .*(?:{message})"):
        overlay(content)


def test_a_missing_file(tmp_path):
    with pytest.raises(ReadError, match=r"gone\.csv: cannot be read"):
        load_overlays([str(tmp_path / "gone.csv")], ModelFacts(load(EXAMPLE)))


def test_a_module_is_found_in_every_graph_and_a_shared_id_in_the_graph_that_fits_the_file(overlay):
    program = "programs/kv_two_methods.pte"
    (found,) = overlay("module,ms\nqkv,1\n", model=program).overlays
    assert set(found.figures) == {"decode delegate 0", "prefill delegate 0"}
    (found,) = overlay("node,ms\nmrt_0,1\n0__op_29,2\n", model="programs/cond.pte").overlays
    assert found.figures == {"forward delegate 0": {"mrt_0": 1, "0__op_29": 2}}
