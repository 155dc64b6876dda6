import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, EXAMPLE, ROOT, load
from tests.helpers.tosa import Region, chain, single, tosa_file
from vgf_adapter import UsageError
from vgf_adapter.conformance.target_file import read_target_file

DYNAMIC, SHADER = DATA / "dynamic_dims_v0_11.vgf", DATA / "shader_only.vgf"
INPUT = '[[inputs]]\nname = "input_0"\ndtype = "int8"\nshape = ["?", 3, 32, {}]'
NAMED = 'inputs = [{{name = "{}", dtype = "float32"}}, {{name = "left"}}, {{name = "right"}}]'
# (rule, model, rules that it keeps, rules that it breaks)
BREACHES = [
    ("policy.forbidden-operator", EXAMPLE, 'operators.forbidden = ["CUSTOM"]', 'operators.forbidden = ["TABLE"]'),
    ("policy.operator-count", EXAMPLE, "operators.max.CONV2D = 4", "operators.max.CONV2D = 3"),
    ("policy.budget", EXAMPLE, "budgets.macs = 354_896", "budgets.macs = 354_895"),
    ("policy.budget", EXAMPLE, 'budgets.peak_activation_bytes = "24 KiB"', 'budgets.peak_activation_bytes = "24 kB"'),
    ("policy.not-judged", DYNAMIC, "budgets.constant_bytes = 0", "budgets.peak_activation_bytes = 1e9"),
    ("policy.interface", EXAMPLE, INPUT.format(32), INPUT.format(64)),
    ("policy.interface", EXAMPLE, "outputs = [{}]", "outputs = [{}, {}]"),
    ("policy.interface", DATA / "multi_io.vgf", NAMED.format("offset"), NAMED.format("left")),
    ("policy.interface", DATA / "graph_break_fp32.pte", "inputs = [{}]", "inputs = [{}, {}]"),
    ("policy.shader", SHADER, "allow_shaders = true", "allow_shaders = false"),
    ("policy.dynamic-shape", DYNAMIC, "", "allow_dynamic_shapes = false"),
    ("policy.interface", EXAMPLE, "inputs = [{shape = [-1, 3, 32, -1]}]", "inputs = [{shape = [1, 3, 32, 1]}]"),
    ("policy.interface", EXAMPLE, 'outputs = [{shape = ["?", "?"]}]', 'outputs = [{shape = ["?"]}]'),
    ("policy.interface", DYNAMIC, "", "inputs = [{shape = [1]}]"),
    ("target.profile", DYNAMIC, 'target = "TOSA-1.0+FP"', 'target = "TOSA-1.0+INT"'),
]


def errors(model, path):
    return [finding.rule for finding in vgf_adapter.check(model, target=path).findings if finding.severity == "error"]


@pytest.mark.parametrize(("rule", "model", "kept", "broken"), BREACHES, ids=[entry[0] for entry in BREACHES])
def test_rule(saved, rule, model, kept, broken):
    assert errors(model, saved(f"version = 1\n{kept}", "kept.toml")) == []
    assert set(errors(model, saved(f"version = 1\n{broken}", "broken.toml"))) == {rule}


def test_a_bom_crlf_and_letter_case_change_nothing(saved):
    text = '\ufeffVERSION = 1\r\nTarget = "tosa-1.0+int"\r\nLEVEL = "8K"\r\n[Operators.Max]\r\nconv2d = 3\r\n'
    assert errors(EXAMPLE, saved(text, "T.TOML")) == ["policy.operator-count"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 1\n[budgets]\nmac = 1", "budgets: 'mac' is no key here; did you mean 'macs'"),
        ("version = 1\nallow_shader = false", "did you mean 'allow_shaders'"),
        ('version = 1\noperators.forbidden = ["TRANSPOS"]', "did you mean 'TRANSPOSE'"),
        ("version = 1\nlevel = '8k'\nLEVEL = 'none'", "'level' is given twice"),
        ("version = 1\noperators.max = {abs = 1, ABS = 2}", "'ABS' is given twice"),
        ('version = 1\nbudgets.macs = "1,5M"', "is no amount"),
        ("version = 1\nbudgets.macs = -1", "greater than or equal to 0"),
        ("version = 1\nallow_shaders = 'no'", "allow_shaders: this should be a valid boolean"),
        ("version = 1\nbudgets.macs = 1.5", "valid integer"),
        ("version = 1\ntarget = 'TOSA-1.0'", "target: the target 'TOSA-1.0' names no profile"),
        ("version = 1\nlevel = '4k'", "level: the level is '8k' or 'none'"),
        ("version = 1\n[budgets]\nsize = 1", "choose from macs, constant_bytes"),
        ("version = 1\nlevel =\N{NO-BREAK SPACE}'8k'", "line 2.*is a NO-BREAK SPACE"),
        ("version = 1\r\nlevel = \N{LEFT DOUBLE QUOTATION MARK}8k", "is a LEFT DOUBLE QUOTATION MARK"),
        ("version = 1\nlevel = 8k\n", r"column 10\)$"),
        ("version = 2\n[budgets]\nmacs = 1\nlevel = '8k'", "budgets: 'level' is no key here; move it above the first"),
        ("version = 2\n[inputs]\ndtype = 'int8'", r"write \[\[inputs\]\], with two brackets"),
        ("version = 2\n[[methods]]\nname = 'forward'", r"write \[methods.NAME\]"),
        ("version = 2\ninputs = [{dtype = 'float31'}]", "'float31' is no element type"),
        ("version = 2\noperators.forbidden = ['sort']", "on the CPU is written as 'aten::sort'"),
        ("version = 2\noperators.forbidden = ['torch.sort']", "write 'aten::sort'"),
        ("version = 2\noperators.forbidden = ['torch::sort']", "write 'aten::sort'"),
        ("version = 2\noperators.forbidden = ['tosa::transpos']", "is no operator; did you mean 'TRANSPOSE'"),
        ("version = 0", "version = 2"),
        ("version = 3", "upgrade vgf-adapter"),
        ("level = '8k'", "version = 2"),
        ("version = ", "not valid TOML"),
    ],
)
def test_a_mistake_is_named(saved, text, message):
    with pytest.raises(UsageError, match=message):
        errors(EXAMPLE, saved(text, "device.toml"))


def test_the_example_keeps_the_example_rules():
    assert errors(EXAMPLE, ROOT / "examples" / "device.toml") == []


@pytest.mark.parametrize(("text", "amount"), [("7", 7), ("1.5k", 1500), ("2 MB", 2_000_000), ("3 MiB", 3 << 20)])
def test_amounts(saved, text, amount):
    assert read_target_file(saved(f'version = 1\nbudgets.macs = "{text}"', "device.toml")).budgets.macs == amount


def test_the_operators_of_arms_other_sets_can_be_named(saved):
    name = next(operator.name for operator in load("motion_engine.vgf").operators if operator.kind == "extended")
    rules = saved(f'version = 1\noperators.forbidden = ["{name}"]', "device.toml")
    assert errors(DATA / "motion_engine.vgf", rules)[0] == "policy.forbidden-operator"


@pytest.mark.parametrize(
    ("keys", "option", "passes"),
    [
        ("level = '8k'", None, False),
        ("level = '8k'", "none", True),
        ("level = 'none'", "8k", False),
        ("target = 'TOSA-1.0+FP+8k'", None, False),
        ("target = 'TOSA-1.0+FP+8k'\nlevel = 'none'", None, True),
        ("target = 'TOSA-1.0+FP'", None, True),
    ],
)
def test_the_option_overrides_the_level_which_overrides_the_targets(saved, keys, option, passes):
    model, rules = load(chain("ABS", type_text=f"fp32[{'1,' * 7}]")), saved(f"version = 1\n{keys}", "device.toml")
    assert vgf_adapter.check(model, target=rules, level=option).passed == passes


@pytest.mark.parametrize(("domain", "expected"), [("com.arm.VulkanCustomShader", ["policy.shader"]), ("other", [])])
def test_a_custom_operator_that_becomes_a_shader(saved, domain, expected):
    model = load(single("CUSTOM", ["fp32[4]"], ["fp32[4]"], domain_name=domain, operator_name="blur"))
    assert errors(model, saved("version = 1\nallow_shaders = false", "device.toml")) == expected


def test_dynamic_shapes_are_reported_where_they_start(saved):
    region = Region()
    static, dynamic = region.input("fp32[1]"), region.input("fp32[?]", "given")
    (made,) = region.op("CUSTOM", [static], ["fp32[?]"])
    region.returns(region.op("ADD", [static, made], "fp32[?]"), region.op("ABS", [dynamic], "fp32[?]"))
    rules = saved("version = 1\nallow_dynamic_shapes = false", "device.toml")
    found = [f for f in vgf_adapter.check(load(tosa_file(region)), target=rules).findings if f.severity == "error"]
    assert [(finding.op, finding.message.split(",")[0]) for finding in found] == [
        (None, "input 'given' is fp32[?]"),
        ("CUSTOM", "the output is fp32[?]"),
    ]


def test_rules_for_the_cpu_hold_of_a_model_that_is_no_program(saved):
    rules = saved("version = 2\noperators.allowed_on_cpu = []", "device.toml")
    assert vgf_adapter.check(EXAMPLE, target=rules).findings == ()


def test_an_unranked_input_fits_no_shape(saved):
    rules = saved('version = 1\ninputs = [{shape = ["?"]}]', "device.toml")
    assert errors(load(chain("ABS", type_text="fp32[*]")), rules) == ["policy.interface"]


@pytest.mark.parametrize("name", ["tosa.table", "tosa::TABLE"])
def test_an_operator_may_be_spelled_as_in_mlir(saved, name):
    rules = saved(f'version = 2\noperators.forbidden = ["{name}"]', "device.toml")
    assert errors(EXAMPLE, rules) == ["policy.forbidden-operator"]


@pytest.mark.parametrize(("dtype", "expected"), [("torch.int8", []), ("torch.float32", ["policy.interface"])])
def test_a_type_may_be_spelled_as_in_pytorch(saved, dtype, expected):
    assert errors(EXAMPLE, saved(f'version = 2\ninputs = [{{dtype = "{dtype}"}}]', "device.toml")) == expected
