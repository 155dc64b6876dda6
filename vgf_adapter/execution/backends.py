"""Chooses what computes a model's graphs: the reference model, or Vulkan."""

from __future__ import annotations

from typing import Literal, NamedTuple, get_args

from vgf_adapter.errors import UsageError
from vgf_adapter.execution.interface import shown_graphs
from vgf_adapter.execution.push_constants import PushConstants, push_constant_data
from vgf_adapter.execution.reference_model import ReferenceModel
from vgf_adapter.execution.stepping import Backend
from vgf_adapter.execution.tensors import Workspace
from vgf_adapter.execution.vulkan import Vulkan
from vgf_adapter.ir import Entry, Model
from vgf_adapter.transforms.tosa_terms import declares_draft

BackendName = Literal["auto", "reference", "vulkan"]


class BackendChoice(NamedTuple):
    """As the user gave it."""

    name: BackendName = "auto"
    push_constants: PushConstants | None = None

    def is_vulkan(self, entry: Entry) -> bool:
        """`auto` takes Vulkan only for what the reference model cannot run: a VGF with a shader."""
        if self.name not in get_args(BackendName):
            raise UsageError(f"the backend is 'auto', 'reference' or 'vulkan', not {self.name!r}")
        segments = [segment for graph in shown_graphs(entry) for segment in graph.segments]
        return self.name == "vulkan" or (self.name == "auto" and any(each.kind == "compute" for each in segments))

    def make(self, model: Model, entry: Entry, workspace: Workspace) -> Backend:
        """Raises `UsageError` unless the push constants are those that the entry's shaders read."""
        data = push_constant_data(self.push_constants, entry)
        return Vulkan(data) if self.is_vulkan(entry) else ReferenceModel(workspace, declares_draft(model))


REFERENCE = BackendChoice("reference")
"""The only choice for a model that has been edited, since Vulkan runs the modules as they are stored."""
