"""Today's commands, on the files in `written`, which each release wrote. Its page is cut to 1,000 bytes."""

import shutil
from pathlib import Path

import pytest

from tests.conftest import missing
from tests.helpers.graphs import DATA
from tests.helpers.in_process import command, files

FOLDERS = sorted(Path(__file__).parent.glob("*/written"))
# This is the output of tosa-translate as it came, so nothing tells it from a model of the user's.
UNMARKED = FOLDERS[0] / "m.tosa.mlir"
EXPORTS = [path for folder in FOLDERS for path in sorted(folder.glob("m.tosa.*")) if path != UNMARKED]
each_release = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.parent.name)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda folder: shutil.copytree(folder, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("export", EXPORTS, ids=lambda path: path.parts[-3] + path.suffix)
@pytest.mark.parametrize("edit", [b"", b"\nmine\n"], ids=["", "edited"])
def test_an_export_is_written_again_and_nothing_is_lost(copy, export, edit):
    if export.suffix in (".svg", ".png", ".pdf") and not shutil.which("dot"):
        missing("Graphviz")
    copy(export.parent)
    old, path, kept = export.read_bytes() + edit, Path(export.name), Path(f"{export.name}.bak")
    path.write_bytes(old)
    assert [command("convert", "m.tosa", "--format", export.suffix[1:]) for _ in range(2)] == [0, 0]
    assert path.read_bytes() != old
    if path.read_bytes().startswith(old.removesuffix(b"\n")):
        assert list(Path().glob("*.bak*")) == []
    else:
        assert (list(Path().glob("*.bak*")), kept.read_bytes()) == ([kept], old)


@each_release
def test_a_site_is_written_again(copy, folder, saved):
    copy(folder)
    saved(Path("m.tosa").read_bytes(), "models/m.tosa")
    assert [command("convert", "models", "-o", "site/", "--format", "html") for _ in range(2)] == [0, 0]
    site = files(Path("site"))
    for name, old in files(folder / "site").items():
        assert site.pop(f"{name}.bak", site[name]).startswith(old)
    assert sorted(site) == ["index.html", "m.tosa.html"]


def test_an_export_with_no_mark_is_refused(copy):
    copy(UNMARKED.parent)
    assert (command("convert", "m.tosa", "--format", "mlir"), files(Path())) == (2, files(UNMARKED.parent))


@each_release
def test_the_same_model_is_extracted_again(copy, folder):
    copy(folder)
    assert command("extract", DATA / "spv_graph_minimal.spv", "-o", "parts") == 0
    assert set(files(Path("parts"))) == {".vgf-adapter.json", *files(folder / "parts")}


@each_release
def test_another_model_is_extracted_there(copy, folder):
    copy(folder)
    assert command("extract", "m.tosa", "-o", "parts") == 0
    # Release 0.1 recorded no checksums.
    kept = ["module_0_spv_graph_minimal_spv.spv.bak"] if folder.parent.name == "0.1.0" else []
    assert sorted(files(Path("parts"))) == [".vgf-adapter.json", "manifest.json", *kept]


@pytest.mark.vendor
def test_a_run_takes_over_the_folder_of_an_earlier_one(copy):
    folder = FOLDERS[1]
    copy(folder)
    assert command("run", "m.tosa", "--seed", "1", "-o", "tensors/") == 0
    tensors = files(Path("tensors"))
    assert sorted(tensors) == [".vgf-adapter.json", "output_0.npy"]
    assert tensors["output_0.npy"] != (folder / "tensors/output_0.npy").read_bytes()
