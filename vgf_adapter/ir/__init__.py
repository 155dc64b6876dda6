"""The model that every format is read into.

Treat it as read-only: equal types, attribute dictionaries and constants are shared.
"""

from vgf_adapter.ir.constant import Constant
from vgf_adapter.ir.graph import (
    ArgumentList,
    AttributeValue,
    Call,
    Delegate,
    Graph,
    Module,
    Operator,
    OperatorKind,
    Port,
    Resource,
    Segment,
    Use,
    Value,
)
from vgf_adapter.ir.location import SourceLocation
from vgf_adapter.ir.model import Entry, Method, Model, Parameter
from vgf_adapter.ir.shader import Binding, Descriptor, Shader, ShaderBinding, VulkanResource
from vgf_adapter.ir.types import TensorType, UniformQuantisation, Unknown
from vgf_adapter.ir.warning import ModelWarning, WarningCode

__all__ = [
    "ArgumentList",
    "AttributeValue",
    "Binding",
    "Call",
    "Constant",
    "Delegate",
    "Descriptor",
    "Entry",
    "Graph",
    "Method",
    "Model",
    "ModelWarning",
    "Module",
    "Operator",
    "OperatorKind",
    "Parameter",
    "Port",
    "Resource",
    "Segment",
    "Shader",
    "ShaderBinding",
    "SourceLocation",
    "TensorType",
    "UniformQuantisation",
    "Unknown",
    "Use",
    "Value",
    "VulkanResource",
    "WarningCode",
]
