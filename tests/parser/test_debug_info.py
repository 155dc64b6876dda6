import json

import pytest

from tests.helpers.graphs import EXAMPLE, load, shown
from vgf_adapter.ir.debug_info import location_record, parse_location


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("stem/conv", "stem/conv"),
        ("head/xor;head/skip", "head/xor;head/skip"),
        ("C:\\net.py:14:8", "net.py:14"),
        ('loc("net.py":14:8)', "net.py:14"),
        ('loc("a\\22b"("net.py":1:2))', 'net.py:1 (a"b)'),
        ('loc(fused["a/b", "c"])', "a/b;c"),
        ("{not json", "{not json"),
        ("loc(unknown)", "None"),
        ('{"torch_info": {"nn_module_stack": "No module stack trace available", "stack_trace": 3}}', "None"),
        ('{"a":' * 5000, '{"a":' * 59 + '{"...'),
    ],
    ids=range(10),
)
def test_locations(text, expected):
    assert str(parse_location(text)) == expected


def test_the_line_is_the_users_not_the_frameworks():
    trace = [
        '  File "/home/me/torch/net.py", line 7, in forward',
        "    return self.fc(x)",
        '  File "/env/site-packages/torch/nn/modules/linear.py", line 125, in forward',
        "    return F.linear(input)",
        "",
        '  File "/home/me/my_pass.py", line 3, in call',
    ]
    location = parse_location(json.dumps({"torch_info": {"stack_trace": trace}}))
    assert (location.stored.file, location.line, location.code) == ("/home/me/torch/net.py", 7, "return self.fc(x)")


@pytest.mark.parametrize(
    ("trace", "nearest"),
    [
        (["torch/nn/modules/a.py", "torch/nn/functional.py", "", "executorch/exir/b.py"], "torch/nn/functional.py:5"),
        (["", "executorch/exir/b.py", "", "executorch/exir/c.py"], "executorch/exir/b.py:5"),
    ],
)
def test_with_no_frame_of_the_users_the_nearest_is_kept_apart(trace, nearest):
    frames = [name and f'  File "/env/site-packages/{name}", line 5, in f' for name in trace]
    location = parse_location(json.dumps({"torch_info": {"stack_trace": frames}}))
    assert (location.file, location.nearest_frame) == (None, nearest)
    assert parse_location(location_record(location)) == location


def test_the_panel_shows_module_class_operator_and_line():
    facts = shown(EXAMPLE, "CONV2D")
    assert (facts["module"], facts["module class"]) == ("stem.0", "torch.nn.modules.conv.Conv2d")
    assert facts["aten operator"].startswith("aten.conv")
    assert facts["source line"].endswith("export_models.py:46")


def test_an_old_converters_line_goes_to_one_operator():
    assert [op.name for op in load("debug_info_v0_9.vgf").operators if op.location] == ["RESHAPE"]
