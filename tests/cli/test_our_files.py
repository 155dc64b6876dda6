"""An edited file is the user's, and an earlier output never passes for a new one."""

import re
import shutil
import zlib
from pathlib import Path

import pytest

from tests.conftest import missing
from tests.helpers.graphs import DATA
from tests.helpers.in_process import command, files
from tests.helpers.tosa import chain

FOUR_PARTS = DATA / "programs/kv_two_methods.pte"
SITE = ("-o", "site/", "--format", "html")


@pytest.fixture(autouse=True)
def models(saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(chain("ABS"), "first/a.tosa")
    saved(chain("EXP"), "second/b.tosa")


def names(folder):
    return sorted(files(Path(folder)))


def links():
    return sorted(re.findall('<a href="(.*?)"', Path("site/index.html").read_text(encoding="utf-8")))


@pytest.mark.parametrize("extension", ["json", "html", "dot", "svg", "png", "pdf", "mlir", "tosa"])
def test_an_export_is_replaced_until_it_is_edited(extension):
    if extension in ("svg", "png", "pdf") and not shutil.which("dot"):
        missing("Graphviz")
    path = Path(f"out/m.{extension}")
    assert [command("convert", model, "-o", path) for model in ("first/a.tosa", "second/b.tosa")] == [0, 0]
    written = path.read_bytes()
    for edited in (written[:40] + bytes([written[40] ^ 1]) + written[41:], written + b"mine\n"):
        path.write_bytes(edited)
        assert (command("convert", "first/a.tosa", "-o", path), files(path.parent)) == (2, {path.name: edited})


def test_a_sealed_png_is_all_sound_chunks():
    if not shutil.which("dot"):
        missing("Graphviz")
    command("convert", "first/a.tosa", "-o", "m.png")
    rest, kinds = Path("m.png").read_bytes()[8:], []
    while rest:
        end = 8 + int.from_bytes(rest[:4], "big")
        assert zlib.crc32(rest[4:end]) == int.from_bytes(rest[end : end + 4], "big")
        kinds.append(rest[4:8])
        rest = rest[end + 4 :]
    assert (kinds[-2:], kinds.count(b"IEND")) == ([b"tEXt", b"IEND"], 1)


def test_a_site_holds_several_folders(saved):
    assert [command("convert", folder, *SITE) for folder in ("first", "second")] == [0, 0]
    assert (names("site"), links()) == (["a.tosa.html", "b.tosa.html", "index.html"], ["a.tosa.html", "b.tosa.html"])
    Path("first/a.tosa").rename("first/c.tosa")
    assert command("convert", "first", *SITE) == 0
    assert (names("site"), links()) == (["b.tosa.html", "c.tosa.html", "index.html"], ["b.tosa.html", "c.tosa.html"])


def test_a_page_is_not_replaced_by_that_of_another_folders_model(saved):
    command("convert", "first", *SITE)
    page = Path("site/a.tosa.html").read_bytes()
    saved(chain("EXP"), "second/a.tosa")
    assert [command("convert", "second", *SITE) for _ in range(2)] == [2, 2]
    assert (Path("site/a.tosa.html").read_bytes(), links()) == (page, ["a.tosa.html", "b.tosa.html"])


def test_the_parts_of_an_earlier_model_go():
    command("convert", "second/b.tosa", "-o", "out/m.int8.tosa")
    command("convert", "first/a.tosa", "-o", "out/m.tosa")
    command("convert", FOUR_PARTS, "-o", "out/m.tosa")
    parts = sorted(set(names("out")) - {"m.int8.tosa"})
    assert (len(parts), "m.tosa" in parts) == (4, False)
    shutil.copy(f"out/{parts[0]}", "out/m.copy.tosa")
    assert command("convert", "first/a.tosa", "-o", "out/m.tosa") == 0
    assert names("out") == ["m.copy.tosa", "m.int8.tosa", "m.tosa"]


WRITERS = [
    ("convert", "out/m.tosa"),
    ("convert", "out/"),
    ("extract", "out/"),
    pytest.param("run", "out/", marks=pytest.mark.vendor),
]


@pytest.mark.parametrize(("name", "output"), WRITERS)
def test_a_model_that_fails_leaves_no_output_that_looks_new(saved, capsys, name, output):
    arguments = name, "first/a.tosa", "-o", output
    command(*arguments)
    before = files(Path("out"))
    saved(chain("ABS")[:40], "first/a.tosa")
    assert command(*arguments) == 2
    assert "the earlier output is now" in "".join(capsys.readouterr())
    after = {name: content for name, content in files(Path("out")).items() if name[0] != "."}
    assert after == {f"{name}.stale": content for name, content in before.items() if name[0] != "."}
    saved(chain("ABS"), "first/a.tosa")
    assert (command(*arguments), files(Path("out"))) == (0, before)


@pytest.mark.parametrize(("name", "output"), [*WRITERS[:1], *WRITERS[2:]])
def test_a_mistyped_name_moves_nothing(capsys, name, output):
    command(name, "first/a.tosa", "-o", output)
    before = files(Path("out"))
    assert (command(name, "typo.tosa", "-o", output), files(Path("out"))) == (2, before)
    assert "left from an earlier run" in "".join(capsys.readouterr())


def test_a_report_that_was_not_written_again_is_named(capsys):
    command("diff", "first/a.tosa", "second/b.tosa", "-o", "r.md")
    assert command("diff", "first/a.tosa", "typo.tosa", "-o", "r.md") == 2
    assert "left from an earlier run: r.md" in capsys.readouterr().out


def test_a_checks_page_that_was_not_written_again_is_named(capsys):
    command("check", "first/a.tosa", "-o", "r.html")
    Path("first/a.tosa").write_text("no model")
    assert command("check", "first/a.tosa", "-o", "r.html") == 2
    assert "left from an earlier run: r.html" in "".join(capsys.readouterr())


def test_a_search_passes_over_what_a_failed_extract_set_aside(capsys):
    shutil.copy(DATA / "small_cnn_int8.pte", "a.pte")
    command("extract", "a.pte", "-o", "out")
    Path("a.pte").write_text("no model")
    assert (command("extract", "a.pte", "-o", "out"), command("check", "out")) == (2, 2)
    assert "holds no model files" in "".join(capsys.readouterr())


def test_an_edited_manifest_is_kept():
    command("extract", "first/a.tosa", "-o", "out")
    edited = Path("out/manifest.json").read_text().replace("a.tosa", "mine")
    Path("out/manifest.json").write_text(edited)
    assert (command("extract", "second/b.tosa", "-o", "out"), Path("out/manifest.json").read_text()) == (2, edited)


def test_run_makes_no_folder_of_a_files_name(capsys):
    assert (command("run", "first/a.tosa", "-o", "r.csv"), Path("r.csv").exists()) == (2, False)
    assert "does not write .csv" in capsys.readouterr().out
