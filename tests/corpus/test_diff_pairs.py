import json

import pytest

from tests.helpers.comparing import diff, report
from tests.helpers.graphs import CORPUS

pytestmark = pytest.mark.corpus

TOLD = {
    "cnn_int8.pte": "no differences",
    "cnn_int8_recalibrated.pte": "The same structure; scales moved by at most 1.2%",
    "cnn_w4.pte": "which fits 4 bits",
    "conv_on_cpu.pte": "55,296 of 68,256 MACs moved from the delegates to the CPU",
    "cnn_int8_default.pte": "moved from the CPU into the delegate",
    "float_island.pte": "Weights went from int8 to fp32 in 1 operator (pw)",
    "tail_sort.pte": "New on the CPU: aten::sort",
    "xnn_vgf_7x7.pte": "Changed code or payload: XnnpackBackend",
    "cpu_only.pte": "68,256 of 68,256 MACs moved from the delegates to the CPU",
}


def test_the_first_lines_tell_what_happened_to_each_program():
    for line in (CORPUS / "programs" / "pairs.jsonl").read_text().splitlines():
        pair = json.loads(line)
        result = diff(CORPUS / "programs" / pair["old"], CORPUS / "programs" / pair["new"])
        assert result.identical != pair["differs"]
        assert TOLD[pair["new"]] in "\n".join(report(result)[:8])


@pytest.mark.parametrize(("name", "planted"), [("former", "blocks.0.mlp.fc2"), ("resnet", "blocks.1.conv2")])
def test_quantised_exports(name, planted):
    floats, good, bad = (CORPUS / "quantised" / f"{name}_{kind}.pte" for kind in ("fp32", "int8", "int8_bad"))
    result = diff(floats, good)
    assert len(report(result)) <= 80
    assert "CONV2D" not in [entry.op for entry in result.added + result.removed]
    assert report(diff(good, bad))[1].endswith(f"the most in {planted}.")
