"""The page of `run`."""

import base64
import gzip
import json
import re

import numpy as np
import pytest

import vgf_adapter
from tests.helpers.graphs import DATA
from vgf_adapter.export.html.run_page import run_overlays, run_page


@pytest.mark.vendor
def test_each_graphs_panel_says_that_the_run_failed():
    model = vgf_adapter.load(DATA / "small_cnn_int8.pte")
    wrong = vgf_adapter.run(model, seed=0).numpy() + np.float32(100)
    page = run_page(model, vgf_adapter.run(model, seed=0, expect=[wrong]))
    content = json.loads(gzip.decompress(base64.b64decode(re.search(rb'id="model">([^<]+)<', page)[1])))
    graphs = content["files"]["model-0.json"]["graphs"]
    assert [graph["groupNodeAttributes"][""]["run"] for graph in graphs] == ["fail", "fail"]


@pytest.mark.vendor
def test_the_figures_of_cpu_results_and_the_sqnr_of_modules_are_drawn():
    programs = DATA / "programs"
    model = vgf_adapter.load(programs / "folded_int8.pte")
    result = vgf_adapter.run(model, programs / "folded_in0.npy", expect=programs / "folded_modules.npz")
    page = gzip.decompress(base64.b64decode(re.search(rb'id="model">([^<]+)<', run_page(model, result))[1]))
    assert b"SQNR against the expected" in page
    assert "call_0" in run_overlays(result.tensors)[-1].figures["forward overview"]
