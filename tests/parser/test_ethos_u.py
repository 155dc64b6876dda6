"""The scratch memory of Ethos-U delegates is their peak, in reports and under a budget."""

import struct

import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.vgf import pte_file
from vgf_adapter.ir import Delegate
from vgf_adapter.parser.pte.ethos_u import add_scratch_bytes


def block(name, data=b"", is_key=False):
    return struct.pack("<16sIB11x", name.encode(), len(data), is_key) + data + bytes(-len(data) % 16)


START, END = block("vela_bin_stream"), block("vela_end_stream")


def stream(size):
    return START + block("cmd_data", bytes(21)) + block("scratch_size", struct.pack("<I", size)) + END


def program(*blobs, in_segments=False):
    delegates = [("EthosUBackend", blob, "TOSA-1.0+INT+u55") for blob in blobs]
    return load(pte_file(*delegates, in_segments=in_segments, order=range(len(blobs))))


@pytest.mark.parametrize("in_segments", [False, True])
def test_the_peak_is_the_largest_scratch_memory(in_segments):
    result = vgf_adapter.inspect(program(stream(5728), stream(9000), stream(64), in_segments=in_segments))
    assert result.peak_activation_bytes == 9000


@pytest.mark.parametrize(
    "blob",
    [
        b"",
        START + END,
        stream(8)[32:],
        stream(8)[:130],
        START + END + stream(8)[32:],
        START + block("scratch_size", b"1"),
    ],
)
def test_a_stream_that_does_not_state_it_leaves_the_peak_unknown(blob):
    assert vgf_adapter.inspect(program(stream(8), blob)).peak_activation_bytes is None


@pytest.mark.parametrize(("named_data", "expected"), [({"abcd": struct.pack("<I", 96)}, 96), ({}, None)])
def test_a_key_is_looked_up_and_is_not_taken_for_the_size(named_data, expected):
    delegate = Delegate("EthosUBackend", "forward", 0, stored=START + block("scratch_size", b"abcd", is_key=True) + END)
    add_scratch_bytes([delegate], named_data)
    assert delegate.scratch_bytes == expected


@pytest.mark.parametrize(("budget", "breaches"), [(5727, 1), (5728, 0)])
def test_the_budget_limits_it(tmp_path, budget, breaches):
    target = tmp_path / "target.toml"
    target.write_text(f"version = 2\n[budgets]\npeak_activation_bytes = {budget}\n")
    findings = vgf_adapter.check(program(stream(5728)), target=target).findings
    on_budgets = [found.message for found in findings if found.rule.startswith("policy.")]
    assert len(on_budgets) == breaches
    assert all("is 5,728, which is 1 over" in message for message in on_budgets)
