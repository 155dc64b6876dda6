"""What people share holds no folder of the exporter's, and the model itself keeps them."""

import base64
import gzip
import json
import re

import pytest

import vgf_adapter
from tests.helpers import vgf
from tests.helpers.graphs import shown
from tests.helpers.tosa import chain
from vgf_adapter.ir.location import short_path, with_short_paths

TRACE = ['  File "/home/ann_7/project/models/net.py", line 12, in forward', '    x = load("/home/ann_7/w.npy")']
RECORD = json.dumps({"torch_info": {"stack_trace": TRACE, "nn_module_stack": {"a": ["head", "net.Head"]}}})
LOCATIONS = [
    RECORD,
    # Cut short, it is no JSON, and is shown as it is.
    RECORD[:70],
    "\n".join(["Traceback:", *TRACE]),
    r"C:\Users\ann_7\project\windows.py:3:1",
    "/home/ann_7/one.py:1:1;/home/ann_7/two.py:2:2",
    'loc(callsite("/home/ann_7/callee.py":4:1 at "/home/ann_7/caller.py":5:1))',
    "/home/ann_7/project/bare.py",
    "/home/" + "ann_7/" * 80 + "deep/long.py:6:1",
]


@pytest.mark.parametrize(
    ("path", "short"),
    [
        ("/home/ann/project/models/net.py", "models/net.py"),
        ("/home/ann/project/net.py", "net.py"),
        ("/home/ann/net.py", "net.py"),
        ("/mnt/data/ann/net.py", "net.py"),
        ("/mnt/c/Users/Ann/net.py", "net.py"),
        ("/home/ann/work/ann-trial/net.py", "net.py"),
        ("/home/ann/.venv/lib/python3.12/site-packages/timm/models/vit.py", "timm/models/vit.py"),
        (r"C:\Users\Ann Lee\project\models\net.py", "models/net.py"),
        (r"D:\venv\Lib\site-packages\timm\vit.py", "timm/vit.py"),
        (r"\\server\share\ann\net.py", "net.py"),
        ("file:///home/ann/project/models/net.py", "models/net.py"),
        ("../../home/ann/net.py", "net.py"),
        ("~ann/net.py", "net.py"),
        ("/home/ann", "~"),
        ("src/nets/small/net.py", "src/nets/small/net.py"),
    ],
)
def test_a_path_alone_and_in_a_text(path, short):
    assert short_path(path) == short
    assert with_short_paths(f'File "{path}", line 3') == f'File "{short}", line 3'


@pytest.mark.parametrize(
    ("text", "short"),
    [
        ("from /a/b/one.py to lib/two.py", "from one.py to lib/two.py"),
        ("glslc -I/home/ann/project/include", "glslc -Iinclude"),
        (r'{"out": "C:\\Users\\ann\\net.py"}', '{"out": "net.py"}'),
        ("//home/ann/blur.comp", "/blur.comp"),
    ],
)
def test_paths_among_other_words(text, short):
    assert with_short_paths(text) == short


@pytest.mark.parametrize(
    "text", ["/encoder/layer.0/Add", "/model/conv.weight", "https://example.test/home/a/b.py", "y = a /b; // c/d.h"]
)
def test_what_is_no_path_stays(text):
    assert with_short_paths(text) == text


def unpacked(page):
    streams = re.findall(r'id="model">([^<]+)<', page)
    return page + "".join(gzip.decompress(base64.b64decode(stream)).decode() for stream in streams)


@pytest.mark.parametrize(
    "command",
    [
        "convert m.tosa -o -",
        "convert m.tosa -o - --format html",
        "convert m.tosa -o - --format dot --group source",
        "check m.tosa --target TOSA-1.0+INT --format sarif",
        "check m.tosa --target TOSA-1.0+INT --format junit",
        "check m.tosa --target TOSA-1.0+INT --format markdown",
        "check m.tosa --target TOSA-1.0+INT --format json",
        "inspect m.tosa --format json",
        "diff other.tosa m.tosa --format json",
        "diff other.tosa m.tosa --format html",
        pytest.param("run m.tosa --format html", marks=pytest.mark.vendor),
    ],
)
def test_no_output_for_sharing_names_the_exporter(cli, saved, command):
    saved(chain(*["ABS"] * len(LOCATIONS), locations=LOCATIONS), "m.tosa")
    saved(chain("FLOOR"), "other.tosa")
    output = unpacked(cli(*command.split()).out)
    assert "ann_7" not in output
    assert ("ABS" if "dot" in command else "models/net.py") in output


def test_a_shaders_source_names_no_folder():
    source = b'#version 450\n#line 1 "/home/ann/project/shaders/blur.comp"\nvoid main() {}\n'
    model = vgf.vgf_file([vgf.module(source, language=2, is_graph=False)], segments=[vgf.segment(is_graph=False)])
    assert "#line 1 \u201dshaders/blur.comp\u201d" in shown(model, "COMPUTE_SHADER")["source"]


@pytest.mark.parametrize("name", ["out.tosa", "out.mlir"])
def test_the_model_itself_keeps_whole_paths(saved, tmp_path, name):
    model = saved(chain("ABS", "ABS", locations=[RECORD, "/home/ann_7/bare.py;/home/ann_7/one.py:1:1"]), "m.tosa")
    vgf_adapter.convert(model, tmp_path / name)
    for path in ("project/models/net.py", "w.npy", "bare.py", "one.py"):
        assert f"/home/ann_7/{path}".encode() in (tmp_path / name).read_bytes()


def test_pages_and_sarif_leave_out_the_folders_above_the_models(cli, saved, tmp_path):
    old, new = saved(chain("ABS"), "models/old/m.tosa"), saved(chain("EXP"), "models/new/m.tosa")
    cli("convert", tmp_path / "models", "-o", "site/", "--format", "html")
    index = (tmp_path / "site/index.html").read_text()
    sarif = cli("check", new, "--target", "TOSA-1.0+INT", "--format", "sarif").out
    assert ">old/m.tosa<" in index
    assert '"uri": "models/new/m.tosa"' in sarif
    assert tmp_path.name not in index + sarif + unpacked(cli("diff", old, new, "--format", "html").out)
