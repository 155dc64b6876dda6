"""Samples and labels as users save them, the figures over them, and the gates."""

import json
import math
import tracemalloc

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import load
from tests.helpers.tosa import chain, single
from vgf_adapter.accuracy.comparison import check_accuracy
from vgf_adapter.accuracy.request import AccuracyOptions
from vgf_adapter.accuracy.samples import open_samples, read_labels
from vgf_adapter.errors import UsageError, VgfAdapterError
from vgf_adapter.execution.interface import interface

SCORES = "fp32[1, 3]"
OLD, NEW = chain("IDENTITY", type_text=SCORES), chain("ABS", type_text=SCORES)
X = np.array([[1, 2, 3], [-4, 3, 0], [10, 0, -0.5]], np.float32)
STACK = np.arange(36, dtype=np.float32).reshape(12, 3)


def read(source, model=OLD, labels=None):
    with open_samples(source, interface(load(model).entries[0], "input"), labels) as samples:
        return [[each.array.tolist() for each in samples.read(index)] for index in range(samples.length)]


def in_folder(path, arrays):
    path.mkdir()
    for number, array in enumerate(arrays):
        np.save(path / f"sample_{number}.npy", array)
    (path / "._sample_0.npy").write_text("left by macOS")
    (path / "README.txt").write_text("notes")


SAVERS = {
    "a.npy": np.save,
    "fortran.npy": lambda path, stack: np.save(path, np.asfortranarray(stack)),
    "big_endian.npy": lambda path, stack: np.save(path, stack.astype(">f8")),
    "a.npz": lambda path, stack: np.savez(path, images=stack),
    "compressed.npz": np.savez_compressed,
    "each.npz": lambda path, stack: np.savez(path, *stack),
    "folder": in_folder,
}


@pytest.mark.parametrize("stack", [STACK, STACK[:, None]], ids=["without batch axis", "with batch axis"])
@pytest.mark.parametrize("name", SAVERS)
def test_samples_are_read_in_order(tmp_path, name, stack):
    SAVERS[name](tmp_path / name, stack)
    assert read(tmp_path / name) == [[[row]] for row in STACK.tolist()]


def test_each_input_has_a_stack(tmp_path):
    model = single("ADD", [SCORES, SCORES], SCORES)
    np.savez(tmp_path / "both.npz", input_0=STACK[:2], input_1=-STACK[:2], labels=[0])
    assert read(tmp_path / "both.npz", model)[1] == [[[3, 4, 5]], [[-3, -4, -5]]]
    with pytest.raises(UsageError, match="holds 12 samples, but the array holds 2"):
        read([STACK, STACK[:2]], model)


def test_labels_in_the_folder_are_no_sample(tmp_path):
    in_folder(tmp_path / "set", STACK[:2])
    np.save(tmp_path / "set" / "labels.npy", [0, 1])
    assert len(read(tmp_path / "set", labels=tmp_path / "set" / "labels.npy")) == 2


@pytest.mark.parametrize(
    ("array", "message"),
    [(STACK[0], r"N samples have the shape \[N, 1, 3\], but .* \[3\]"), (STACK[:0], "holds no sample")],
)
def test_what_is_no_stack_is_refused(array, message):
    with pytest.raises(UsageError, match=message):
        read(array)


@pytest.mark.parametrize("name", ["a.npy", "a.npz"])
def test_a_file_that_is_cut_short_is_named(tmp_path, name):
    SAVERS[name](tmp_path / name, STACK)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-9])
    with pytest.raises(VgfAdapterError, match="cut short"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.npy", "compressed.npz"])
def test_a_stack_stays_on_disk(tmp_path, name):
    SAVERS[name](tmp_path / name, np.ones((1 << 20, 3), np.float32))
    inputs = interface(load(OLD).entries[0], "input")
    tracemalloc.start()
    with open_samples(tmp_path / name, inputs) as samples:
        assert samples.read(samples.length - 1)[0].array.tolist() == [[1, 1, 1]]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 << 20


@pytest.mark.parametrize(
    "content",
    [b"2\n0\n10\n", b"\xef\xbb\xbf2\r\n0\r\n10", b' 2 \n\n"0"\n10,\n\n\n', b"2.000e+00\n0.000e+00\n1.000e+01\n"],
    ids=["plain", "from Windows", "untidy", "from savetxt"],
)
def test_labels_are_a_line_each(saved, content):
    assert read_labels(saved(content, "labels.txt"), 3).tolist() == [[2], [0], [10]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2\n0\n", "there are 2 labels for 3 samples"),
        (b"label\n2\n0\n1\n", "line 1 is 'label'"),
        (b"2\n1,5\n1\n", "line 2 is '1,5'"),
        (b"2\n-1\n1\n", "line 2 is '-1'"),
        ("2\n0\n1\n".encode("utf-16"), "is not UTF-8"),
    ],
)
def test_labels_that_do_not_fit_are_refused(saved, content, message):
    with pytest.raises(VgfAdapterError, match=message):
        read_labels(saved(content, "labels.txt"), 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", ["f2", "u1", "i1"])
def test_labels_may_have_a_narrow_type(dtype):
    assert read_labels(np.array([2, 0], dtype), 2).tolist() == [[2], [0]]


def measured(samples=X, new=NEW, **options):
    return check_accuracy(load(OLD), load(new), AccuracyOptions(samples=samples, **options))


@pytest.mark.vendor
@pytest.mark.parametrize("labels", [[2, 1, 1], np.eye(3)[[2, 1, 1]]], ids=["numbers", "one-hot"])
def test_the_figures_are_pooled(labels):
    found = measured(labels=labels)
    (output,) = found.outputs
    assert (found.samples, output.largest_error) == (3, 8)
    assert output.sqnr_db == pytest.approx(10 * math.log10((14 + 25 + 100.25) / (64 + 1)))
    assert output.sample_sqnr_db == (
        None,
        pytest.approx(10 * math.log10(25 / 64)),
        pytest.approx(10 * math.log10(100.25)),
    )
    assert (output.worst_sample.index, output.top1_agreement, output.top1_accuracy) == (1, 2 / 3, (2 / 3, 1 / 3))


@pytest.mark.vendor
def test_a_label_past_the_classes_is_refused():
    with pytest.raises(UsageError, match=r"a label is 3, but the output.s classes are 0 to 2"):
        measured(labels=[1, 2, 3])


@pytest.mark.vendor
def test_samples_of_several_sizes_run_on_a_dynamic_model(tmp_path):
    in_folder(tmp_path / "set", [np.array([3.0, -4]), np.array([1.0, 1, 1])])
    old, new = (load(chain(name, type_text="fp32[?]")) for name in ("IDENTITY", "ABS"))
    found = vgf_adapter.diff(old, new, samples=tmp_path / "set").numerics
    assert found.outputs[0].sqnr_db == pytest.approx(10 * math.log10(28 / 64))
    assert (found.sample_names, found.first_difference.largest_error) == (("sample_0.npy", "sample_1.npy"), 8)


@pytest.mark.vendor
def test_a_gate_on_what_cannot_be_measured_does_not_pass():
    other_shape = single("REDUCE_SUM", [SCORES], "fp32[1, 1]", axis=1)
    for found in (measured(new=other_shape, min_sqnr_db=-300), measured(X * np.nan, OLD, min_sqnr_db=0)):
        assert (found.passed, found.gates[0].value, len(found.notes)) == (False, None, 1)


@pytest.mark.vendor
@pytest.mark.parametrize(
    ("shape", "options", "status", "headline"),
    [
        ([1, 3], "--min-sqnr 3 --min-agreement 0.6", 0, "pass (the SQNR is 3.3 dB, and must be at least 3 dB; top-1"),
        ([1, 3], "--min-sqnr 3.4", 1, "fail (the SQNR is 3.3 dB, but must be at least 3.4 dB)"),
        ([1, 3], "--min-agreement 0.667", 1, "fail (top-1 agreement is 66.67%, but must be at least 66.7%)"),
        ([1, 3], "--min-agreement 0.7", 1, "fail (top-1 agreement is 66.7%, but must be at least 70%)"),
        ([1, 3, 3], "--min-agreement 0", 2, "fail (top-1 agreement could not be measured)"),
    ],
)
def test_the_gates_alone_decide_the_exit_status(cli, saved, tmp_path, shape, options, status, headline):
    np.save(tmp_path / "x.npy", X.reshape(-1, *shape))
    for name in ("IDENTITY", "ABS"):
        saved(chain(name, type_text=f"fp32{shape}"), f"{name}.tosa")
    done = cli("diff", "IDENTITY.tosa", "ABS.tosa", "--samples", "x.npy", *options.split())
    assert (done.returncode, done.out.startswith(f"IDENTITY.tosa to ABS.tosa: {headline}")) == (status, True)


@pytest.mark.vendor
def test_samples_come_through_a_pipe_and_no_report_replaces_the_labels(cli, saved, tmp_path):
    np.save(tmp_path / "x.npy", X)
    arguments = "diff", saved(OLD, "a.tosa"), saved(NEW, "b.tosa"), "--labels", saved("2\n1\n0\n", "y.txt")
    done = cli(*arguments, "--samples", "-", "--format", "json", stdin=(tmp_path / "x.npy").read_bytes())
    assert json.loads(done.out)["numerics"]["outputs"][0]["top1_accuracy"] == [1, 2 / 3]
    assert cli(*arguments, "--samples", "x.npy", "-o", "y.txt").returncode == 2
    assert (tmp_path / "y.txt").read_text() == "2\n1\n0\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_sqnr": 20}, "need samples"),
        ({"samples": X, "inputs": X}, "either"),
        ({"samples": X, "min_agreement": 99}, "a share of 0 to 1"),
        ({"samples": X, "min_sqnr": math.nan}, "must be -300 to 300"),
    ],
)
def test_options_that_mean_nothing_are_refused(options, message):
    with pytest.raises(UsageError, match=message):
        vgf_adapter.diff(load(OLD), load(NEW), **options)
