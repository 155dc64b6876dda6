"""The targets that take a file which goes with a model."""

import contextlib
import io
import shutil

import numpy as np

import vgf_adapter
from tests.fuzzing.harness import Target
from tests.fuzzing.mutators import mutate_json, mutate_tokens
from tests.helpers.exercise import read
from tests.helpers.exercises.invariants import strict_json
from tests.helpers.exercises.running import refused_in_one_line
from tests.helpers.graphs import DATA, EXAMPLE
from tests.helpers.mlir import function, unary
from tests.helpers.program import Program
from vgf_adapter.api.output_folder import RECORD
from vgf_adapter.api.rendering import Settings, render
from vgf_adapter.conformance.facts import ModelFacts

RELEASES = DATA.parent / "release"
SCORES = np.arange(12, dtype="<f4").reshape(3, 1, 4)
"""Three samples for `_classifier`."""
RULES_BY_MODEL = """version = 2
[accuracy]
samples = "samples.npy"
labels = "labels.txt"
min_sqnr_db = 20
[models."**/*.pte"]
budgets.macs = "300M"
methods.forward.operators.max = { "aten::relu" = 1 }
[models."./net.pte".accuracy]
reference = "net.pte"
min_agreement = 0.5
[models.'vision\\[a-c]?/']
target = "TOSA-1.1+INT+FP+shape"
"""


def _classifier():
    """A program that NumPy runs alone."""
    plan = Program().method()
    return plan.returns(plan.kernel("aten::relu", [plan.input("fp32[1, 4]")], "fp32[1, 4]"))


def _saved(*arrays):
    """Each array in each of NumPy's formats."""
    seeds = []
    for save in (np.save, np.savez, np.savez_compressed):
        for array in arrays:
            file = io.BytesIO()
            save(file, array)
            seeds.append(file.getvalue())
    return seeds


def _odd_forms(array):
    """As `.npy` files of types and shapes that no change of a few bytes would lead to."""
    arrays = [array.astype(dtype) for dtype in ("?", "u8", "f2", "g", "c8", "M8[s]", "U2", "S2", "V2", "i1,f4")]
    arrays += [np.full(array.shape, value) for value in (np.nan, np.inf, 1e300, 1e-300, np.iinfo("u8").max)]
    signalling_nans = {"8": 0x7FF0_0000_0000_0001, "4": 0x7F80_0001, "2": 0x7C01}
    arrays += [np.full(array.shape, bits, f"u{size}").view(f"f{size}") for size, bits in signalling_nans.items()]
    arrays += [np.zeros(shape, "f4") for shape in ((), (0,), (len(array), 0), (1 << 40, 0), (1 << 40, 1, 0))]
    return _saved(*arrays)[: len(arrays)]


def overlay_target(scratch):
    """A user's figures, as CSV and as JSON, painted on a graph."""
    facts = ModelFacts(vgf_adapter.load(EXAMPLE))
    first, second = (operator.id for operator in facts.model.operators[:2])
    seeds = [
        f"node,time (ms),note\n{first},1.5,a\n{second},2e3,b\n",
        f'Timings\n\nid;cycles;share\n{first};"1.234,5";12 %\nstem;7;\n',
        f'{{"{first}": 1.5, "stem": {{"time": 2, "bytes": 3}}}}',
        f'[{{"node": "{first}", "graph": "main", "time": 1}}, {{"node": "{second}", "time": null}}]',
    ]

    def target(data):
        path = scratch / ("figures.json" if data.lstrip()[:1] in b"[{" else "figures.csv")
        path.write_bytes(data)
        with refused_in_one_line():
            strict_json(b"".join(render(facts, Settings(overlays=(str(path),))).files[""]))

    return Target(target, [seed.encode() for seed in seeds], mutate_tokens)


def arrays_target(scratch):
    """`.npy` files, `.npz` files and raw dumps, as the inputs, the expected outputs and the push constants of `run`."""
    text = function(unary("abs"))
    models = [read(text.replace("xf32", f"x{dtype}").encode()) for dtype in ("f32", "bf16", "i32")]
    models += [vgf_adapter.load(DATA / "strided.vgf")]
    with_shader = vgf_adapter.load(DATA / "push_constants_alias.vgf")

    def target(data):
        # Under this name, what is no NumPy file is a raw dump.
        path = scratch / "array.bin"
        path.write_bytes(data)
        for model in models:
            with refused_in_one_line():
                vgf_adapter.run(model, path)
            with refused_in_one_line():
                vgf_adapter.run(model, seed=0, expect=path)
        with refused_in_one_line():
            vgf_adapter.run(with_shader, seed=0, push_constants=path)

    dumps = [bytes(size) for size in (4, 8, 16, *(port.type.byte_size for port in models[-1].graphs[0].inputs))]
    arrays = [np.array([1, -2]).astype(dtype) for dtype in ("<f4", ">f8", "i1", "<i8")] + [np.zeros(2, "V2")]
    return Target(target, _saved(*arrays) + _odd_forms(arrays[0]) + dumps, mutate_tokens)


def samples_target(scratch):
    """Stacked samples, a folder of samples, and the outputs that are expected of samples."""
    model, path = read(_classifier()), scratch / "samples" / "0.npy"
    path.parent.mkdir(exist_ok=True)

    def target(data):
        path.write_bytes(data)
        for samples in (path, path.parent):
            with refused_in_one_line():
                vgf_adapter.diff(model, model, samples=samples)
        with refused_in_one_line():
            vgf_adapter.run(model, samples=SCORES, expect=path)

    one_by_one = io.BytesIO()
    np.savez(one_by_one, *SCORES)
    seeds = _saved(SCORES, SCORES[0], np.asfortranarray(SCORES[:, 0], ">f8"))
    return Target(target, [*seeds, *_odd_forms(SCORES), one_by_one.getvalue()], mutate_tokens)


def labels_target(scratch):
    """Labels, as text and as arrays."""
    model = read(_classifier())

    def target(data):
        path = scratch / ("labels.npy" if data.startswith((b"\x93", b"PK")) else "labels.txt")
        path.write_bytes(data)
        with refused_in_one_line():
            vgf_adapter.run(model, samples=SCORES, labels=path)

    texts = [b"3\n0\n1\n", b'\xef\xbb\xbf"3",\r\n"0",\r\n\r\n+1;\r\n', b"3.0\n0.000e+00\n1e0"]
    labels = np.array([3, 0, 1])
    return Target(target, texts + _saved(labels, np.eye(3, 4, dtype="f2")) + _odd_forms(labels), mutate_tokens)


def target_file_target(scratch):
    """Target files, against a VGF and against programs, one of which has its accuracy measured."""
    (scratch / "net.pte").write_bytes(_classifier())
    (scratch / "labels.txt").write_text("3\n3\n3\n")
    np.save(scratch / "samples.npy", SCORES)
    models = [vgf_adapter.load(DATA / name) for name in ("small_cnn_int8.vgf", "programs/dynamic_nhwc.pte")]

    def target(data):
        path = scratch / "target.toml"
        path.write_bytes(data)
        for model in [*models, scratch / "net.pte"]:
            with refused_in_one_line():
                vgf_adapter.check(model, target=path)

    files = sorted([*EXAMPLE.parent.glob("*.toml"), *RELEASES.glob("*/target.toml")])
    return Target(target, [RULES_BY_MODEL.encode(), *(path.read_bytes() for path in files)], mutate_tokens)


def records_target(scratch):
    """An output folder's record, those of earlier releases, and an export's seal. No file of the user's is lost."""
    model, folder = read(_classifier()), scratch / "output"
    commands = {
        "extract": lambda: vgf_adapter.extract(model, folder),
        "run": lambda: vgf_adapter.run(model, seed=0, output=folder),
        "failure": lambda: vgf_adapter.extract(scratch, folder),
        "convert": lambda: vgf_adapter.convert(model, folder / "export.json"),
    }
    cases = [(RECORD, "extract"), (RECORD, "run"), (RECORD, "failure"), ("export.json", "convert")]
    cases += [("manifest.json", "extract"), ("manifest.json", "failure"), (".vgf-adapter-run.json", "run")]

    def target(data):
        for name, command in cases:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            (folder / name).write_bytes(data)
            (folder / "module_0.spv").write_bytes(b"mine")
            with refused_in_one_line(), contextlib.redirect_stderr(io.StringIO()):
                commands[command]()
            assert any(path.read_bytes() == b"mine" for path in folder.iterdir() if path.is_file())

    shutil.rmtree(folder, ignore_errors=True)
    for command in ("extract", "run", "convert"):
        commands[command]()
    seeds = [path.read_bytes() for path in sorted([*folder.glob("*.json"), *RELEASES.glob("*/written/*/*.json")])]
    seeds.append(b'{"commands": {"extract": {"module_0.spv": null, "../x": "0"}, "run": {"module_0.spv": "0"}}}')
    return Target(target, seeds, mutate_json)
