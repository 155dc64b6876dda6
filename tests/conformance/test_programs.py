"""ExecuTorch programs: what `check` says of the work outside VGF delegates, and version 2 target files."""

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE, ROOT, load
from tests.helpers.tosa import Region, tosa_file
from tests.helpers.vgf import pte_file, vgf_file
from vgf_adapter import UsageError

PROGRAMS = DATA / "programs"
HEALTHY, ON_CPU, FLOAT_ISLAND = (PROGRAMS / f"{name}.pte" for name in ("cnn_int8", "conv_on_cpu", "float_island"))
XNNPACK, CPU_ONLY, TWO_METHODS = (PROGRAMS / f"{name}.pte" for name in ("xnn_vgf", "cpu_only", "kv_two_methods"))
QUANTISING = '"quantized_decomposed::quantize_per_tensor", "quantized_decomposed::dequantize_per_tensor"'

# (rule, model, keys that it keeps, keys that it breaks). The MACs are those of PyTorch's flop counter.
BREACHES = [
    ("policy.budget", ON_CPU, "budgets.cpu_macs = 55_296", "budgets.cpu_macs = 55_295"),
    ("policy.budget", ON_CPU, "budgets.macs = 68_256", "budgets.macs = 68_255"),
    ("policy.budget", ON_CPU, "budgets.float_macs = 55_296", "budgets.float_macs = 55_295"),
    ("policy.budget", TWO_METHODS, "budgets.delegates = 2", "budgets.delegates = 1"),
    ("policy.budget", ON_CPU, "budgets.peak_activation_bytes = 11_264", "budgets.peak_activation_bytes = 11_263"),
    ("policy.budget", DATA / "all_ops_tensor.vgf", "budgets = {cpu_macs = 0, delegates = 0}", "budgets.float_macs = 0"),
    (
        "policy.forbidden-operator",
        ON_CPU,
        'operators.forbidden = ["aten::sort"]',
        'operators.forbidden = ["ATen::Convolution"]',
    ),
    ("policy.operator-count", TWO_METHODS, *(f'operators.max = {{"aten::copy_" = {n}}}' for n in (2, 1))),
    ("policy.cpu-operator", HEALTHY, f"operators.allowed_on_cpu = [{QUANTISING}]", "operators.allowed_on_cpu = []"),
    (
        "policy.cpu-operator",
        ON_CPU,
        f'operators.allowed_on_cpu = [{QUANTISING}, "aten::convolution"]',
        f"operators.allowed_on_cpu = [{QUANTISING}]",
    ),
    ("policy.interface", HEALTHY, 'inputs = [{dtype = "fp32"}]', 'inputs = [{dtype = "int8"}]'),
    ("policy.interface", TWO_METHODS, "inputs = [{}, {}]", "methods.get_max_seq_len.inputs = [{}]"),
    ("policy.interface", TWO_METHODS, "methods.decode.level = '8k'", "methods.decoder.level = '8k'"),
    ("policy.interface", EXAMPLE, "", "methods.forward.level = '8k'"),
    ("policy.dynamic-shape", PROGRAMS / "dynamic_nhwc.pte", "", "allow_dynamic_shapes = false"),
    ("policy.not-judged", XNNPACK, "budgets.delegates = 2", "budgets.macs = 1e9"),
    ("policy.not-judged", XNNPACK, "allow_shaders = false", "budgets.cpu_macs = 1e9"),
    ("policy.not-judged", XNNPACK, "", "budgets.constant_bytes = 1e9"),
    ("policy.not-judged", XNNPACK, "", 'operators.forbidden = ["aten::convolution"]'),
    ("policy.not-judged", XNNPACK, "", "operators.allowed_on_cpu = []"),
]


@pytest.fixture
def check(saved):
    def run(model, keys, version=2, **options):
        return vgf_adapter.check(model, target=saved(f"version = {version}\n{keys}", "device.toml"), **options)

    return run


def errors(result):
    return [finding for finding in result.findings if finding.severity == "error"]


@pytest.mark.parametrize(("rule", "model", "kept", "broken"), BREACHES, ids=[entry[3] for entry in BREACHES])
def test_rule(check, rule, model, kept, broken):
    assert errors(check(model, kept)) == []
    assert {finding.rule for finding in errors(check(model, broken))} == {rule}


def test_one_budget_passes_the_healthy_export_and_fails_both_faulty_ones(check):
    budget = '[budgets]\nmacs = "70k"\ncpu_macs = 0\nfloat_macs = 0\ndelegates = 1'
    assert check(HEALTHY, budget).summary == "pass"
    over = [[finding.message.split()[0] for finding in errors(check(path, budget))] for path in (ON_CPU, FLOAT_ISLAND)]
    assert over == [["cpu_macs", "float_macs"], ["float_macs"]]


def test_version_1_judges_the_whole_method_as_version_2_does(check):
    keys = 'budgets.macs = 12_960\ninputs = [{dtype = "int8"}]'
    result = check(ON_CPU, keys, version=1)
    assert [finding.rule for finding in errors(result)] == ["policy.budget", "policy.interface"]
    assert result == check(ON_CPU, keys)


def test_work_outside_vgf_delegates_is_noted_call_by_call():
    found = [(finding.rule, finding.op, finding.node_id) for finding in vgf_adapter.check(ON_CPU).findings]
    assert found[1] == ("not-checked.cpu", "aten::convolution", "call_2")
    assert [rule for rule, _, _ in found] == ["not-checked.cpu"] * 3 + ["program.quantisation"]
    assert ("not-checked.backend", "XnnpackBackend") in [(f.rule, f.op) for f in vgf_adapter.check(XNNPACK).findings]


def test_a_program_with_no_vgf_fails(check):
    for result in (vgf_adapter.check(CPU_ONLY), check(CPU_ONLY, "", version=1), check(CPU_ONLY, "")):
        assert [finding.rule for finding in errors(result)] == ["program.no-vgf"]
        assert (result.requires.profiles, result.requires.complete) == ((), False)
        assert not result.complete
        assert not result.requires.complete


def test_cpu_operators_that_the_file_allows_count_as_checked(check):
    assert not check(ON_CPU, "", strict=True).passed
    assert check(ON_CPU, f'operators.allowed_on_cpu = [{QUANTISING}, "aten::convolution"]', strict=True).passed


def test_a_methods_table_replaces_only_the_keys_that_it_gives(check):
    keys = "budgets = {delegates = 1, macs = 1}\nmethods.decode.budgets.delegates = 2"
    over = [(finding.graph, finding.message.split()[0]) for finding in errors(check(TWO_METHODS, keys))]
    assert over == [("decode overview", "macs"), ("prefill overview", "macs"), ("prefill overview", "delegates")]


def test_a_method_has_its_own_target(check):
    result = check(TWO_METHODS, 'target = "TOSA-1.0+INT+FP"\nmethods.prefill.target = "TOSA-1.0+INT"')
    assert {(finding.rule, finding.graph.split()[0]) for finding in errors(result)} == {("target.profile", "prefill")}


def test_one_method_can_be_checked_alone(check):
    keys = "methods.prefill.budgets.macs = 1"
    assert [check(TWO_METHODS, keys, method=name).passed for name in ("decode", "prefill")] == [True, False]
    assert not check(TWO_METHODS, "methods.decoder.budgets.macs = 1", method="decode").passed


def test_a_dynamic_input_is_judged_at_its_check_at(check):
    program = PROGRAMS / "dynamic_nhwc.pte"
    keys = "budgets.macs = {}\n[[inputs]]\ncheck_at = {}"
    # One 3x3 convolution from 3 channels to 4.
    macs = 16 * 32 * 4 * 3 * 3 * 3
    assert errors(check(program, keys.format(macs, [1, 3, 16, 32]))) == []
    assert [f.rule for f in errors(check(program, keys.format(macs - 1, '"1x3x16x32"')))] == ["policy.budget"]
    assert errors(check(program, keys.format(macs, [1, 3, 64, 64]), input_shapes=["1x3x16x32"])) == []
    with pytest.raises(UsageError, match=r"check_at.*rank 4"):
        check(program, keys.format(macs, [16, 32]))


def test_check_at_makes_the_check_whole_and_leaves_static_models_alone(check):
    model = DATA / "dynamic_dims_v0_11.vgf"
    (port,) = vgf_adapter.load(model).inputs
    keys = f"[[inputs]]\ncheck_at = {[extent or 8 for extent in port.type.shape]}"
    assert [check(model, given).verdict for given in ("", keys)] == ["pass, in part", "pass"]
    assert check(EXAMPLE, keys).verdict == "pass"


def test_check_at_goes_with_its_entrys_name(check, saved):
    region = Region()
    left, right = region.input("fp32[?,2]", "left"), region.input("fp32[2,?]", "right")
    model = saved(
        tosa_file(region.returns(region.op("ABS", [left], "fp32[?,2]"), region.op("ABS", [right], "fp32[2,?]")))
    )
    keys = 'inputs = [{name = "right", check_at = [2, 7]}, {check_at = [5, 2]}]\n'
    assert check(model, keys + "outputs = [{shape = [5, 2]}, {shape = [2, 7]}]").summary == "pass"
    assert check(model, 'inputs = [{name = "right", check_at = [2, 7]}, {}]').verdict == "pass, in part"
    assert [f.rule for f in errors(check(model, "inputs = [{check_at = [5, 2]}]"))] == ["policy.interface"]


def test_an_illegal_check_at_is_one_finding(check, saved):
    region = Region()
    window = {"kernel": [2, 2], "stride": [2, 2], "pad": [0] * 4, "nan_mode": "PROPAGATE"}
    pooled = region.op("MAX_POOL2D", [region.input("fp32[1,?,?,1]")], "fp32[1,?,?,1]", **window)
    model = saved(tosa_file(region.returns(region.op("ABS", [pooled], "fp32[1,?,?,1]"))))
    keys = "budgets.peak_activation_bytes = 1e6\nallow_dynamic_shapes = false\n[[inputs]]\ncheck_at = [1, {0}, 4, 1]"
    keys += "\n[[outputs]]\nshape = [1, 2, 2, 1]"
    assert check(model, keys.format(4)).summary == "pass"
    (finding,) = check(model, keys.format(5)).findings
    assert (finding.rule, finding.op) == ("input.illegal-size", "MAX_POOL2D")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('operators.forbidden = ["aten::sort.values"]', "write 'aten::sort'"),
        ('operators.max = {"torch.ops.aten.sort.default" = 0}', "write 'aten::sort'"),
        ('operators.allowed_on_cpu = ["CONV2D"]', "is no name of a CPU operator"),
        ('advice.forbidden = ["transpose"]', "did you mean 'transposes'"),
        ("methods.forward.budgets.mac = 1", r"methods\.forward\.budgets: 'mac' is no key here"),
        ("methods.forward.methods.forward = {}", "'methods' is no key here"),
        ("outputs = [{check_at = [1]}]", "'check_at' is no key here"),
        ("inputs = [{check_at = [0]}]", r"inputs\[0\]\.check_at\[0\]"),
        ('inputs = [{check_at = "1x?"}]', "is no input shape"),
    ],
)
def test_a_mistake_is_named(check, keys, message):
    with pytest.raises(UsageError, match=message):
        check(HEALTHY, keys)


@pytest.mark.parametrize(
    "keys",
    [
        "budgets.cpu_macs = 0",
        "budgets.float_macs = 0",
        "budgets.delegates = 1",
        'operators.forbidden = ["aten::sort"]',
        'operators.max = {"aten::sort" = 0}',
        "operators.allowed_on_cpu = []",
        "advice.forbidden = []",
        "methods.forward = {}",
        "inputs = [{check_at = [1]}]",
    ],
)
def test_version_1_judges_as_version_2(check, keys):
    assert check(HEALTHY, keys, version=1) == check(HEALTHY, keys, version=2)


def test_the_example_for_programs():
    results = [vgf_adapter.check(path, target=ROOT / "examples" / "program.toml") for path in (HEALTHY, ON_CPU)]
    assert [result.verdict for result in results] == ["pass", "fail"]


def test_allowed_on_cpu_takes_away_only_the_notes_on_the_cpu(check):
    result = check(ON_CPU, f'operators.allowed_on_cpu = [{QUANTISING}, "aten::convolution"]')
    assert [finding.rule for finding in result.findings] == ["program.quantisation"]


def test_a_kernels_name_matches_in_any_letter_case(check):
    program = vgf_adapter.load(ON_CPU)
    program.methods[0].graph.operators[3].name = "Custom::MyKernel"
    (finding,) = errors(check(program, 'operators.forbidden = ["custom::mykernel"]'))
    assert (finding.rule, finding.op) == ("policy.forbidden-operator", "Custom::MyKernel")


def test_a_delegate_in_a_loop_is_called_an_unknown_number_of_times(check):
    program = vgf_adapter.load(ON_CPU)
    method = program.methods[0]
    call = next(operator for operator in method.graph.operators if operator.delegate)
    call.call = call.call._replace(runs="unknown")
    assert [finding.rule for finding in errors(check(program, "budgets.delegates = 100"))] == ["policy.not-judged"]


def test_the_smallest_target_of_a_program_with_an_unread_delegate_is_not_certain():
    delegates = ("VgfBackend", vgf_file(), "TOSA-1.0+FP"), ("VgfBackend", b"junk", "TOSA-1.0+FP")
    assert not vgf_adapter.check(load(pte_file(*delegates))).requires.complete


def test_a_methods_tensors_go_by_the_names_that_inspect_shows(check):
    second_first = 'inputs = [{name = "input_1", shape = [1]}, {name = "input_0", shape = [1, 1]}]'
    assert errors(check(TWO_METHODS, second_first, method="decode")) == []
    (wrong,) = errors(check(HEALTHY, 'outputs = [{name = "logits"}]'))
    assert wrong.message == "output 'output_0' is named 'output_0', not 'logits'"


def test_another_backend_may_run_shaders(saved):
    model = load(pte_file(("VgfBackend", vgf_file(), "TOSA-1.0+FP"), ("VulkanBackend", b"data", "TOSA-1.0+FP")))
    findings = vgf_adapter.check(model, target=saved("version = 2\nallow_shaders = false", "device.toml")).findings
    assert [found.rule for found in findings if found.severity == "error"] == ["policy.not-judged"]
