"""Small networks that ExecuTorch 1.6 exported, each with parts on which blame failed for a pretrained model.

The oracle is the quantised export itself: the experiments must give the SQNR that it has.

- `encoder` looks up constant positions, has a LayerNorm that is folded away in float, a faint residual branch, and a
  GELU whose range is coarse.
- `upscaler` has a convolution of 16 groups, a bilinear resize, a GroupNorm and a PReLU.
- `product` sorts a rounded product on the CPU.
- `norm` is a Linear and a LayerNorm of 384 channels. In `norm_loud`, one row of the input is 60 times the others, and
  the 16-bit export has the epsilon that we advise.
"""

import pytest

import vgf_adapter
from tests.helpers.graphs import DATA, load
from vgf_adapter.export.reports.diff_report import diff_document
from vgf_adapter.export.reports.document import as_text

pytestmark = pytest.mark.vendor
FOLDER = DATA / "accuracy"


def compared(name, precision):
    files = FOLDER / f"{name.partition('_')[0]}_fp32.pte", FOLDER / f"{name}_{precision}.pte"
    return vgf_adapter.diff(*files, samples=FOLDER / f"{name}_samples.npy")


def text(result):
    return as_text(diff_document("a", "b", result, False), colour=False)


@pytest.mark.parametrize(
    ("name", "precision"),
    [
        ("encoder", "int8"),
        ("encoder", "int16"),
        ("upscaler", "int8"),
        ("product", "int8"),
        ("norm", "int16"),
        ("norm_loud", "int16"),
    ],
)
def test_the_experiments_find_every_rounding_and_give_the_measured_error(name, precision):
    found = compared(name, precision).numerics
    assert found.blame.modelled_sqnr_db == pytest.approx(found.outputs[0].sqnr_db, abs=0.3)
    operators = load((FOLDER / f"{name}_{precision}.pte").read_bytes()).operators
    rounding = {op.id for op in operators if op.name in ("RESCALE", "TABLE") and op.outputs[0].type.dtype == precision}
    assert rounding <= {node.node_id for node in found.nodes}


def test_a_constant_that_16_bits_round_coarsely_is_the_cause():
    """A step is 2**-12, so 1/384 is stored as 11 steps."""
    result = compared("norm", "int16")
    (cause,) = result.numerics.blame.causes
    assert cause.kind == "coarse-number"
    assert (cause.float_range.low, cause.quantised_range.low) == pytest.approx((1 / 384, 11 / 4096))
    assert "Its constant 0.002604 is stored as 0.002686. Allow finer steps" in text(result)


def test_a_table_that_interpolates_coarsely_is_the_cause():
    causes = compared("norm_loud", "int16").numerics.blame.causes
    assert [cause.tensor.op for cause in causes if cause.kind == "coarse-table"] == ["TABLE"]


def test_16_bits_are_promised_what_their_export_gives_and_not_advised_if_that_is_no_gain():
    in_8_bits, in_16_bits = compared("norm_loud", "int8"), compared("norm_loud", "int16")
    promised = in_8_bits.numerics.blame.sqnr_db_in_16_bits
    assert promised == pytest.approx(in_16_bits.numerics.outputs[0].sqnr_db, abs=0.5)
    assert "That is no real gain." in text(in_8_bits)
    assert "a16w8" not in text(in_8_bits)
    assert "say how close with --min-sqnr" in text(in_8_bits)
    assert "set_global(get_symmetric_a16w8_quantization_config(epsilon=2**-16))" in text(compared("upscaler", "int8"))


def test_a_page_leaves_the_sqnr_on_the_screen_and_shows_a_constant_only_with_the_other_values(cli, tmp_path):
    files = FOLDER / "norm_fp32.pte", FOLDER / "norm_int16.pte", "--samples", FOLDER / "norm_samples.npy"
    assert cli("diff", *files, "-o", "whole.html").err.endswith("; SQNR 36.4 dB; wrote whole.html\n")
    cli("diff", *files, "-o", "shared.html", "--max-values", "0")
    pages = [(tmp_path / name).read_text(encoding="utf-8") for name in ("whole.html", "shared.html")]
    assert ["0.002604" in page for page in pages] == [True, False]
