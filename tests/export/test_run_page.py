"""The page of `run`."""

import base64
import gzip
import json
import re

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA
from vgf_adapter.export.html.run_page import run_page


@pytest.mark.vendor
def test_each_graphs_panel_says_that_the_run_failed():
    model = vgf_adapter.load(DATA / "small_cnn_int8.pte")
    wrong = vgf_adapter.run(model, seed=0).numpy() + np.float32(100)
    page = run_page(model, vgf_adapter.run(model, seed=0, expect=[wrong]))
    content = json.loads(gzip.decompress(base64.b64decode(re.search(rb'id="model">([^<]+)<', page)[1])))
    graphs = content["files"]["model-0.json"]["graphs"]
    assert [graph["groupNodeAttributes"][""]["run"] for graph in graphs] == ["fail", "fail"]
