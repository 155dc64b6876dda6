import shutil

import pytest

from vgf_adapter import ToolError
from vgf_adapter.export.html import assets


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_text("rewritten")])
def test_a_release_that_moves_the_assets_fails_clearly(tmp_path, monkeypatch, damage):
    moved = shutil.copytree(assets._web_app(), tmp_path / "web_app")
    damage(next(moved.glob("main-*.js")))
    monkeypatch.setattr(assets, "_web_app", lambda: moved)
    with pytest.raises(ToolError, match=r"has moved what HTML pages need.*pip install"):
        assets.host_assets.__wrapped__()
