"""Pairs of graphs that compute alike in other ways. The experiments must give the SQNR that the quantised one has."""

import math

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.tosa import Region, tosa_file

pytestmark = pytest.mark.vendor
SHAPE = "[1, 16, 16]"
X = np.random.RandomState(0).uniform(-1, 1, (2, 1, 16, 16)).astype(np.float32)
POSITIONS = np.random.RandomState(1).uniform(-3, 3, (1, 16, 16))


class Writer(Region):
    """Every zero point is 0, and a wide tensor has a step of 0.001."""

    def number(self, dtype, value):
        return self.constant(f"{dtype}[1, 1, 1]", [value])

    def binary(self, name, one, other, dtype="fp32"):
        shift = [self.constant("int8[1]", [0])] if name == "MUL" else []
        return self.op(name, [one, other, *shift], dtype + SHAPE)

    def quantised_input(self, step):
        scaled = self.binary("MUL", self.input(f"fp32{SHAPE}"), self.number("fp32", 1 / step))
        return self.op("CAST", [scaled], f"int8{SHAPE}")

    def rescale(self, value, factor, source, target):
        fraction, exponent = math.frexp(factor)
        multiplier, shift = (
            self.constant("int32[1]", [int(fraction * 2**31)]),
            self.constant("int8[1]", [31 - exponent]),
        )
        operands = [value, multiplier, shift, self.constant(f"{source}[1]", [0]), self.constant(f"{target}[1]", [0])]
        return self.op("RESCALE", operands, target + SHAPE, scale32=True, rounding_mode="SINGLE_ROUND")

    def wide(self, value, step):
        return self.rescale(value, step / 0.001, "int8", "int32")

    def narrow(self, value, step):
        return self.rescale(value, 0.001 / step, "int32", "int8")

    def file(self, result, step=None):
        if step:
            result = self.binary("MUL", self.op("CAST", [result], f"fp32{SHAPE}"), self.number("fp32", step))
        return load(tosa_file(self.returns(result)))


def assert_reproduced(in_float, quantised):
    found = vgf_adapter.diff(in_float, quantised, samples=X).numerics
    assert found.blame.modelled_sqnr_db == pytest.approx(found.outputs[0].sqnr_db, abs=0.3)


def test_a_lookup_of_constants_is_a_rounded_constant():
    """As in Whisper's encoder, whose float export has done the lookup already."""
    real, own = Writer(), Writer()
    total = real.binary("ADD", real.input(f"fp32{SHAPE}"), real.constant(f"fp32{SHAPE}", POSITIONS))
    table, rows = own.constant(f"int8{SHAPE}", np.rint(POSITIONS / 0.5)), own.constant("int32[1, 16]", range(16))
    positions = own.op("GATHER", [table, rows], f"int8{SHAPE}")
    wide = own.binary("ADD", own.wide(own.quantised_input(0.01), 0.01), own.wide(positions, 0.5), "int32")
    assert_reproduced(real.file(total), own.file(own.narrow(wide, 0.04), 0.04))


def test_one_reader_takes_a_sum_before_it_is_rounded():
    """As in DistilBERT's last residual. Here the output is `s + s * s`, and only its own rounding is coarse."""
    real, own = Writer(), Writer()
    total = real.binary("ADD", real.input(f"fp32{SHAPE}"), real.number("fp32", 0.2))
    result = real.binary("ADD", total, real.binary("MUL", total, total))
    wide = own.binary("ADD", own.wide(own.quantised_input(0.01), 0.01), own.number("int32", 200), "int32")
    rounded = own.rescale(own.narrow(wide, 0.01), 1, "int8", "int32")
    square = own.rescale(own.binary("MUL", rounded, rounded, "int32"), 0.01**2 / 0.02, "int32", "int8")
    output = own.narrow(own.binary("ADD", wide, own.wide(square, 0.02), "int32"), 0.3)
    assert_reproduced(real.file(result), own.file(output, 0.3))
