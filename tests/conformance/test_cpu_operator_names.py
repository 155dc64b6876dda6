"""A rule on a CPU operator either limits what the user meant, or is refused."""

import re

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import DATA, load
from tests.helpers.program import Program
from vgf_adapter import UsageError

ON_CPU = DATA / "programs/conv_on_cpu.pte"


@pytest.fixture
def errors(saved):
    def run(model, keys):
        result = vgf_adapter.check(model, target=saved(f"version = 2\n{keys}", "device.toml"))
        return [found.rule for found in result.findings if found.severity == "error"]

    return run


def calling(kernel):
    plan = Program().method()
    delegated = plan.delegate(vgf.vgf_file(), [plan.input("fp32[4]")], "fp32[4]")
    return load(plan.returns(plan.kernel(kernel, [delegated], "fp32[4]")))


@pytest.mark.parametrize(
    "keys",
    ["operators.forbidden = ['{}']", "operators.max = {{'{}' = 0}}", "methods.forward.operators.forbidden = ['{}']"],
)
@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("aten::conv2d", "write 'aten::convolution'"),
        ("torch.nn.Conv2d", "write 'aten::convolution'"),
        ("nn.ConvTranspose2d", "write 'aten::convolution'"),
        ("torch.ops.aten.conv2d.default", "write 'aten::convolution'"),
        ("F.softmax", "write 'aten::_softmax'"),
        ("torch.nn.functional.gelu", "write 'aten::gelu'"),
        ("exir_ops.edge.aten.sort.default", "write 'aten::sort'"),
        ("at::sort", "write 'aten::sort'"),
        ("aten::linear", "write 'aten::addmm', 'aten::mm'"),
        ("aten::unsqueeze", "write 'aten::unsqueeze_copy'"),
        ("aten::relu_", "write 'aten::relu'"),
        ("aten::einsum", "export replaces aten::einsum with other operators"),
        ("aten::quantize_per_tensor", "write 'quantized_decomposed::quantize_per_tensor'"),
        ("aten::convolutoin", "did you mean 'aten::convolution'"),
        ("atn::convolution", "did you mean 'aten::convolution'"),
        ("quantized_decomposed::quantise_per_tensor", "did you mean 'quantized_decomposed::quantize_per_tensor'"),
        ("aten::qqqq", "a kernel of your own is named with its own library"),
        ("torch.nn", "write one such as"),
    ],
)
def test_a_name_that_would_limit_nothing_is_refused(errors, keys, name, advice):
    with pytest.raises(UsageError, match=re.escape(advice)):
        errors(ON_CPU, keys.format(name))


def test_kernels_that_the_program_lacks_may_be_forbidden(errors):
    names = ["aten::sort", "aten::cummax", "aten::copy_", "aten::upsample_nearest2d", "studio::blur", "my::convolution"]
    assert errors(ON_CPU, f"operators.forbidden = {names}") == []


def test_every_call_of_a_real_export_may_be_forbidden(errors):
    programs = [load(path) for path in (DATA / "programs").glob("*.pte")]
    names = {call.name for program in programs for method in program.methods for call in method.graph.operators}
    kernels = sorted(name for name in names if "::" in name)
    assert set(errors(ON_CPU, f"operators.forbidden = {kernels}")) == {"policy.forbidden-operator"}


def test_an_operator_that_a_team_keeps_may_be_named_beside_its_replacements(errors):
    keys = "operators.forbidden = ['aten::linear', 'aten::addmm', 'aten::mm']"
    assert errors(calling("aten::linear"), keys) == ["policy.forbidden-operator"]
    with pytest.raises(UsageError, match="aten::addmm"):
        errors(ON_CPU, "operators.forbidden = ['aten::linear', 'aten::mm']")


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("forbidden = ['studio::blur']", ["policy.forbidden-operator"]),
        ("forbidden = ['studio::bulr']", ["policy.operator-name"]),
        ("max = {'stuido::blur' = 0}", ["policy.operator-name"]),
        ("forbidden = ['studio::sharpen', 'other::blur']", []),
        ("forbidden = ['studio::blur2']\nallowed_on_cpu = ['studio::blur']", []),
        ("forbidden = ['studio::blur2']\nmax = {'studio::blur' = 1}", []),
    ],
)
def test_a_slip_in_the_name_of_a_teams_own_kernel_fails(errors, keys, expected):
    assert errors(calling("studio::blur"), f"[operators]\n{keys}") == expected
