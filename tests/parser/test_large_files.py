"""A large file is read piece by piece, is not held open, and may change at any moment."""

import subprocess
import sys

import numpy as np
import psutil
import pytest

import vgf_adapter
from tests.helpers.graphs import MODELS
from tests.helpers.vgf import weighted_vgf
from vgf_adapter import ReadError
from vgf_adapter.parser import source
from vgf_adapter.parser.vgf import linker

COUNT = 9 << 20


@pytest.fixture
def large(saved):
    return saved(weighted_vgf(np.arange(COUNT, dtype="<f4").tobytes(), (COUNT,)), "large.vgf")


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_reading_in_pieces_gives_the_same_model(monkeypatch, path):
    whole = vgf_adapter.convert(path, stats=True)
    monkeypatch.setattr(source, "LARGE_FILE_BYTES", 1)
    # With blocks this small, a read of any byte that was not loaded first would give 0.
    monkeypatch.setattr(source, "_BLOCK_BYTES", 4)
    assert vgf_adapter.convert(path, stats=True) == whole


def test_weights_are_read_when_asked_for_and_the_file_is_not_held(large):
    (constant,) = vgf_adapter.load(large).graphs[0].constants
    process = psutil.Process()
    assert str(large) not in [entry.path for entry in process.open_files()]
    assert constant.head(3) == [0, 1, 2]
    np.testing.assert_array_equal(constant.numpy(), np.arange(COUNT, dtype="<f4"))
    assert bytes(constant.data) == large.read_bytes()[-4 * COUNT :]


def test_an_export_over_a_loaded_model_is_one_line_and_no_crash(large):
    script = """
import sys, vgf_adapter
(constant,) = vgf_adapter.load(sys.argv[1]).graphs[0].constants
open(sys.argv[1], "wb").close()
try:
    bytes(constant.data)
except vgf_adapter.ReadError as error:
    print(error.reason)
"""
    done = subprocess.run([sys.executable, "-c", script, large], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("the file changed while it was being read")


def test_a_change_in_the_middle_of_reading_is_not_called_damage(large, monkeypatch):
    link = linker.link

    def overwritten(*arguments):
        large.write_bytes(b"VGF1")
        return link(*arguments)

    monkeypatch.setattr(linker, "link", overwritten)
    with pytest.raises(ReadError, match="changed while it was being read"):
        vgf_adapter.load(large)
