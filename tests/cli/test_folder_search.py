"""A search of a folder finds every model in it, or says where it could not look."""

import os
import sys
from pathlib import Path

import pytest
import zstandard

from tests.helpers.tosa import chain
from vgf_adapter.api.discovery import find_inputs
from vgf_adapter.ir.stored import CHUNK_BYTES

MODEL = chain("ABS")
TOSA = """func.func @main(%x: tensor<4xf32>) -> tensor<5xf32> {
  %y = tosa.abs %x : (tensor<4xf32>) -> tensor<5xf32>
  return %y : tensor<5xf32>
}"""
OTHER_DIALECT = (
    'module attributes {tosa.description = "net.tosa.mlir"} {\n' + TOSA.replace("tosa.abs", "math.absf") + "}"
)
links = pytest.mark.skipif(sys.platform == "win32", reason="making a link needs a privilege")


@pytest.fixture
def found(tmp_path, monkeypatch):
    """The paths that an argument gives, with `!` before those that are errors."""
    monkeypatch.chdir(tmp_path)
    return lambda argument: ["!" * bool(each.error) + Path(each.path).as_posix() for each in find_inputs([argument])]


@pytest.mark.parametrize(
    ("name", "content", "is_taken"),
    [
        ("m.mlir", TOSA, True),
        ("m.mlir", TOSA.replace("tosa.abs %x", '"tosa.abs"(%x)'), True),
        ("m.MLIR", TOSA.encode("utf-16"), True),
        ("m.mlir.zst", zstandard.compress(TOSA.encode()), True),
        ("m.mlir", "module {\n".ljust(CHUNK_BYTES - TOSA.index("sa.abs")) + TOSA + "}", True),
        ("m.mlir", "version https://git-lfs.github.com/spec/v1", True),
        ("m.mlir", "", True),
        ("m.mlirbc", b"ML\xefR\0builtin\0tosa\0abs\0", True),
        ("m.bin.zst", zstandard.compress(MODEL), True),
        (".m.tosa", MODEL, True),
        (".cache/m.tosa", MODEL, True),
        ("m.mlir", OTHER_DIALECT, False),
        ("m.mlirbc", b"ML\xefR\0builtin\0linalg\0", False),
        ("m.json.zst", zstandard.compress(b'{"a": 1}'), False),
        ("notes.md", TOSA, False),
        ("._m.tosa", b"\0\5\x16\7", False),
        (".git/lfs/objects/ab12", MODEL, False),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 25 else "",
)
def test_what_is_a_model(found, saved, name, content, is_taken):
    saved(content, f"nets/{name}")
    assert found("nets") == [f"nets/{name}" if is_taken else "!nets"]


def test_a_hidden_python_environment_is_not_searched(found, saved):
    for name in ("nets/a.tosa", "nets/.venv/pyvenv.cfg", "nets/.venv/lib/b.tosa"):
        saved(MODEL, name)
    assert found("nets") == ["nets/a.tosa"]


@links
@pytest.mark.parametrize("argument", ["nets", "nets/**/*.tosa"])
def test_links_are_followed_and_each_folder_is_searched_once(found, saved, tmp_path, argument):
    saved(MODEL, "nets/v3/a.tosa")
    saved(MODEL, "store/b.tosa")
    targets = {
        "nets/latest": "v3",
        "nets/more": "../store",
        "nets/same": "../store",
        "nets/v3/up": "..",
        "store/me": ".",
    }
    for link, target in targets.items():
        (tmp_path / link).symlink_to(target)
    assert sorted(found(argument)) == ["nets/more/b.tosa", "nets/v3/a.tosa"]


@links
@pytest.mark.parametrize("argument", ["nets", "nets/**/*.tosa", "nets/*/*.tosa"])
@pytest.mark.parametrize("target", ["unmounted", "latest"])
def test_a_broken_link_is_an_error(found, saved, tmp_path, argument, target):
    saved(MODEL, "nets/v3/a.tosa")
    (tmp_path / "nets/latest").symlink_to(target)
    assert found(argument) == ["nets/v3/a.tosa", "!nets/latest"]


@pytest.mark.parametrize("argument", ["nets", "nets/**/*.tosa", "nets/*/*.tosa"])
def test_a_folder_that_cannot_be_read_is_an_error(found, saved, monkeypatch, argument):
    def listdir(path, original=os.listdir):
        # Permissions would not stop a test that runs as root.
        if Path(path).name == "private":
            raise PermissionError(13, "Permission denied")
        return original(path)

    saved(MODEL, "nets/open/a.tosa")
    saved(MODEL, "nets/private/b.tosa")
    monkeypatch.setattr(os, "listdir", listdir)
    assert found(argument) == ["nets/open/a.tosa", "!nets/private"]


@links
def test_a_gate_fails_on_each_model_and_on_what_it_could_not_see(cli, saved, tmp_path):
    saved(MODEL, "nets/a.tosa")
    assert cli("check", "nets").returncode == 0
    saved(TOSA, "nets/invalid.mlir")
    assert cli("check", "nets").returncode == 1
    (tmp_path / "nets/latest").symlink_to("unmounted")
    done = cli("check", "nets", "--format", "junit")
    assert (done.returncode, 'failures="1" errors="1"' in done.out) == (2, True)
    assert "this link leads nowhere" in done.err
