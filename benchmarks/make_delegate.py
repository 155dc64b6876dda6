"""Readies the reference model's own run of a program's largest delegate: `make_delegate.py FOLDER MODEL INPUT...`.

FOLDER gets the delegate as TOSA, the tensors that the program passes to it, and NAME.json, which describes the call.
"""

import json
import sys
from pathlib import Path

import numpy as np

import vgf_adapter
from vgf_adapter.execution.interface import delegate_arguments
from vgf_adapter.transforms.tosa_terms import in_tosa_terms
from vgf_adapter.writer.tosa_files import graph_chunks

folder, path, *inputs = map(Path, sys.argv[1:])
model = vgf_adapter.load(path)
calls = [call for call in model.entries[0].graph.operators if call.delegate]
call = max(calls, key=lambda each: len(each.delegate.graph.operators))
with (folder / f"{path.stem}.tosa").open("wb") as file:
    file.writelines(graph_chunks(in_tosa_terms(call.delegate.graph), draft=False))

written = vgf_adapter.load(folder / f"{path.stem}.tosa")
ids = [value.id for value in delegate_arguments(call)]
result = vgf_adapter.run(model, inputs, keep=ids)
for node_id, port in zip(ids, written.inputs, strict=True):
    np.save(folder / f"{path.stem}_{node_id}.npy", result.numpy(node_id).reshape(port.type.shape))
description = {
    "tosa_file": f"{path.stem}.tosa",
    "ifm_name": [port.name for port in written.inputs],
    "ifm_file": [f"{path.stem}_{node_id}.npy" for node_id in ids],
    "ofm_name": [port.name for port in written.outputs],
    "ofm_file": [f"{path.stem}_output_{position}.npy" for position in range(len(written.outputs))],
}
(folder / f"{path.stem}.json").write_text(json.dumps(description), encoding="utf-8")
