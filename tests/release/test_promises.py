"""What was written against a release, or stored with it, keeps working. Each folder here is one release."""

import json
from pathlib import Path

import jsonschema
import pytest

import vgf_adapter
from tests.helpers.exercises.invariants import assert_drawable
from tests.helpers.graphs import DATA, EXAMPLE, ROOT
from tests.release import surface

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/target.toml"))
each_surface = pytest.mark.parametrize("pinned", sorted(HERE.glob("*/surface.json")), ids=lambda path: path.parent.name)
# The docs of 0.2.0 showed none of these. CHANGELOG.md says what takes their place.
RETIRED = {
    "Model": {"entry_graphs", "has_unread_delegate", "interface_graphs", "overviews"},
    "Resource": {"properties"},
    "Method": {"called_graphs", "converts_interface", "delegate", "details", "fixed_values", "runs_on", "tensors"},
}
STORED_REPORTS = [
    (folder, name) for folder in RELEASES for name in surface.REPORTS if (folder / f"{name}.json").exists()
]


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    return request.param


def report_case(folder, name, needs_tools=False):
    return pytest.param(folder, name, id=f"{folder.name}-{name}", marks=[pytest.mark.vendor] if needs_tools else [])


def stored(release, name):
    return json.loads((release / name).read_text(encoding="utf-8"))


def assert_callable_as_before(name, released, current):
    """Every call that worked still binds, and means the same."""
    by_name = {parameter["name"]: parameter for parameter in current}
    for position, parameter in enumerate(released):
        now = by_name.pop(parameter["name"], None)
        assert now is not None, f"{name} has lost {parameter['name']}"
        assert parameter["default"] in (None, now["default"]), f"the default of {parameter['name']} in {name}"
        if parameter["kind"] == "POSITIONAL_OR_KEYWORD":
            assert (current[position], now["kind"]) == (now, parameter["kind"]), f"{name} has moved {now['name']}"
    assert [key for key, added in by_name.items() if added["default"] is None] == [], f"{name} requires more"


@each_surface
def test_public_names_and_signatures(pinned):
    current = surface.public_names()
    for name, released in stored(pinned.parent, pinned.name)["names"].items():
        now = current[name]
        for member in RETIRED.get(name.rpartition(".")[2], ()) if pinned.parent.name == "0.2.0" else ():
            del released["members"][member]
        # A result is only read, so it may gain fields.
        if not name.endswith("Result"):
            assert_callable_as_before(name, released.get("parameters", []), now.get("parameters", []))
        for key in ("bases", "choices", "members") if name.endswith("Error") else ("choices", "members"):
            assert set(released.get(key, ())) <= set(now.get(key, ())), f"the {key} of {name}"
        for member, parameters in released.get("members", {}).items():
            assert (parameters is None) == (now["members"][member] is None), f"{name}.{member}"
            assert_callable_as_before(f"{name}.{member}", parameters or [], now["members"][member] or [])


@each_surface
def test_commands_flags_and_choices(pinned):
    current = surface.commands()
    for command, flags in stored(pinned.parent, pinned.name)["commands"].items():
        assert set(flags) <= set(current[command])
        for flag, released in flags.items():
            now = current[command][flag]
            assert (now["takes_value"], now["variable"]) == (released["takes_value"], released["variable"]), flag
            assert set(released["choices"]) <= set(now["choices"]), f"{command} {flag}"


@each_surface
def test_rule_ids_and_severities(pinned):
    changed = dict(stored(pinned.parent, pinned.name)["rules"].items() - surface.rules().items())
    # A version 1 target file now judges a whole program, and a rule that limits nothing is an error.
    since_0_2 = {"policy.version": "warning", "policy.operator-name": "warning"}
    assert changed == (since_0_2 if pinned.parent.name == "0.2.0" else {})


@pytest.mark.parametrize(
    ("folder", "report"), [report_case(*each, each[1] in surface.NEED_ARMS_TOOLS) for each in STORED_REPORTS]
)
def test_json_keys(folder, report):
    current = surface.key_paths(json.loads(surface.run(surface.REPORTS[report])))
    # A program's interface is that of its method, whose tensors have no Vulkan descriptors to hold these keys.
    lost = surface.key_paths(stored(folder, f"{report}.json")) - current
    assert {key for key in lost if report != "program" or ".descriptors[]" not in key} == set()


def test_node_ids_name_the_same_operators(release):
    for line in (release / "node_ids.jsonl").read_text(encoding="utf-8").splitlines():
        released = json.loads(line)
        current = surface.node_ids(DATA / released["file"])
        for graph_id, nodes in released["graphs"].items():
            for node_id, label in nodes.items():
                # A label that is prose now, such as a delegate's with its name, is recorded as empty.
                assert current[graph_id][node_id] in (label, ""), f"{released['file']}: {node_id}"


@pytest.mark.parametrize(("folder", "report"), [report_case(*each) for each in STORED_REPORTS if each[1] != "graph"])
def test_a_stored_report_fits_todays_schema(folder, report):
    jsonschema.validate(stored(folder, f"{report}.json"), stored(ROOT / "docs", "report.schema.json"))


def test_a_stored_graph_is_drawable_and_wired_as_todays(release):
    def wiring(collection):
        return {node["id"]: node["incomingEdges"] for graph in collection["graphs"] for node in graph["nodes"]}

    assert_drawable(stored(release, "graph.json"))
    assert wiring(vgf_adapter.convert(EXAMPLE)) == wiring(stored(release, "graph.json"))


def test_a_stored_manifest_keeps_its_keys(release, tmp_path):
    vgf_adapter.extract(DATA / "small_cnn_int8.pte", tmp_path)
    assert surface.key_paths(stored(release, "manifest.json")) <= surface.key_paths(stored(tmp_path, "manifest.json"))


def test_a_stored_target_file_judges_as_it_did(release):
    for model, expected in stored(release, "target_errors.json").items():
        findings = vgf_adapter.check(DATA / model, target=release / "target.toml").findings
        errors = sorted(finding.rule for finding in findings if finding.severity == "error")
        if release.name == "0.1.0" and model.endswith(".pte"):
            # Version 1 saw only a program's delegates, and now judges its whole method.
            assert set(errors) >= set(expected), model
        else:
            assert errors == expected, model
