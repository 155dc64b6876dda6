"""For any bytes, the outcome is a result or one clean line."""

import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.helpers.exercise import exercise, read
from tests.helpers.graphs import MODELS

SMALL = [data for path in MODELS if len(data := path.read_bytes()) < 12_000]
WORDS = st.sampled_from([0, 1, 0xFF, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF]) | st.integers(0, 300) | st.integers(0, 2**32 - 1)
FILES = st.integers(0, len(SMALL) - 1)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_every_sound_file_keeps_the_invariants(path):
    assert exercise(path.read_bytes(), read(SMALL[0])) is not None


@pytest.mark.fuzz
@settings(max_examples=300)
@given(FILES, st.floats(0, 1, exclude_max=True))
def test_cut_anywhere(file, share):
    data = SMALL[file]
    model = exercise(data[: int(len(data) * share)], read(data))
    # What survives a cut lost only padding, or a later graph of a SPIR-V file.
    assert model is None or model.format == "spirv" or len(model.operators) == len(read(data).operators)


@pytest.mark.fuzz
@settings(max_examples=600)
@given(FILES, st.integers(0, 1 << 20), WORDS)
def test_corrupt_any_word(file, position, word):
    data = bytearray(SMALL[file])
    struct.pack_into("<I", data, position % (len(data) // 4) * 4, word)
    exercise(bytes(data), read(SMALL[file]))
