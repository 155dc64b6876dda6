"""Pairs of graphs that compute alike in other ways. The experiments must give the SQNR that the quantised one has."""

import math

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.quantised import in_module
from tests.helpers.tosa import Region, tosa_file

pytestmark = pytest.mark.vendor
SHAPE = "[1, 16, 16]"
X = np.random.RandomState(0).uniform(-1, 1, (2, 1, 16, 16)).astype(np.float32)
POSITIONS = np.random.RandomState(1).uniform(-3, 3, (1, 16, 16))


class Writer(Region):
    """Every zero point is 0, and a wide tensor has a step of 0.001."""

    location = None

    def op(self, name, operands, result, **attributes):
        return super().op(name, operands, result, self.location, **attributes)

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

    def pool(self, value, dtype):
        """The mean of each of the 16 channels."""
        image = self.op("RESHAPE", [value, self.constant("shape[4]", [1, 4, 4, 16])], f"{dtype}[1, 4, 4, 16]")
        zero, sums = self.constant(f"{dtype}[1]", [0]), "FP32" if dtype == "fp32" else "INT32"
        window = {"kernel": [4, 4], "stride": [1, 1], "pad": [0] * 4, "acc_type": sums}
        means = self.op("AVG_POOL2D", [image, zero, zero], f"{dtype}[1, 1, 1, 16]", **window)
        row = self.op("RESHAPE", [means, self.constant("shape[3]", [1, 1, 16])], f"{dtype}[1, 1, 16]")
        return self.op("TILE", [row, self.constant("shape[3]", [1, 16, 1])], dtype + SHAPE)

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


def test_a_pool_is_mended_by_the_module_that_it_takes_its_range_from():
    """As in ResNet-18: ExecuTorch quantises a pool whose input is quantised, even if it is told not to."""
    real, own = Writer(), Writer()
    real.location = own.location = in_module("shift")
    shifted = real.binary("ADD", real.input(f"fp32{SHAPE}"), real.number("fp32", 0.05))
    wide = own.binary("ADD", own.wide(own.quantised_input(0.01), 0.01), own.number("int32", 50), "int32")
    rounded = own.narrow(wide, 0.01)
    real.location = own.location = in_module("pool")
    in_float, quantised = real.file(real.pool(shifted, "fp32")), own.file(own.pool(rounded, "int8"), 0.01)
    found = vgf_adapter.diff(in_float, quantised, samples=X).numerics
    assert "pool" not in [module.path for module in found.modules]
    assert (found.culprits[0], found.blame.causes[0].tensor.op) == ("shift", "AVG_POOL2D")
