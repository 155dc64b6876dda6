"""The field ids of a VGF's flatbuffer tables, as in the VGF library's schema."""

from typing import Final


class ModuleTable:
    """The root of the modules section."""

    MODULES: Final = 0


class Module:
    """A graph or a shader. `CODE_TYPE` tells the language of `CODE`."""

    TYPE: Final = 0
    NAME: Final = 1
    ENTRY_POINT: Final = 2
    CODE_TYPE: Final = 3
    CODE: Final = 4


class Code:
    """SPIR-V's words, or the text of GLSL or HLSL."""

    CONTENT: Final = 0


class Sequence:
    """The root of the sequence section."""

    SEGMENTS: Final = 0
    INPUTS: Final = 1
    OUTPUTS: Final = 2
    INPUT_NAMES: Final = 3
    OUTPUT_NAMES: Final = 4


class Segment:
    """One run of a module. `CONSTANT_BINDINGS` came with VGF 0.5."""

    TYPE: Final = 0
    NAME: Final = 1
    MODULE_INDEX: Final = 2
    DESCRIPTOR_SETS: Final = 3
    INPUTS: Final = 4
    OUTPUTS: Final = 5
    CONSTANTS: Final = 6
    DISPATCH_SHAPE: Final = 7
    PUSH_CONSTANT_RANGES: Final = 8
    CONSTANT_BINDINGS: Final = 9


class ConstantBinding:
    """Which entry of the constant table an OpGraphConstantARM stands for."""

    GRAPH_CONSTANT_ID: Final = 0
    CONSTANT_TABLE_INDEX: Final = 1


class DescriptorSet:
    """Without `SET_INDEX`, its number is its place in the segment's list."""

    BINDINGS: Final = 0
    SET_INDEX: Final = 1


class BindingSlot:
    """A resource, and the number at which it is bound."""

    BINDING: Final = 0
    RESOURCE_INDEX: Final = 1


class PushConstantRange:
    """Bytes that the application hands to a shader."""

    STAGE_FLAGS: Final = 0
    OFFSET: Final = 1
    SIZE: Final = 2


class ResourceTable:
    """The root of the resources section."""

    ENTRIES: Final = 0


class Resource:
    """A tensor, a buffer or an image. `EXTRA_TYPE` tells whether `EXTRA` is a sampler."""

    DESCRIPTOR_TYPE: Final = 0
    FORMAT: Final = 1
    CATEGORY: Final = 2
    DESCRIPTION: Final = 3
    EXTRA_TYPE: Final = 4
    EXTRA: Final = 5
    ALIAS_GROUP: Final = 6


class Description:
    """A resource's layout. Strides are in bytes."""

    SHAPE: Final = 0
    STRIDES: Final = 1


class Sampler:
    """How a shader samples an image."""

    MIN_FILTER: Final = 0
    MAG_FILTER: Final = 1
    ADDRESS_MODE_U: Final = 2
    ADDRESS_MODE_V: Final = 3
    BORDER_COLOR: Final = 4


class ConstantTable:
    """The root of the constants section before VGF 0.4, which is no flatbuffer from then on."""

    CONSTANTS: Final = 0


class Constant:
    """An entry of that table."""

    RESOURCE_INDEX: Final = 0
    SPARSITY_DIMENSION: Final = 1
    DATA: Final = 2
