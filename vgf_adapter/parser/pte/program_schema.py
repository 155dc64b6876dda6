"""Field numbers and enums of ExecuTorch's flatbuffers, under the names that its schemas give them.

The sources are `schema/program.fbs`, `schema/scalar_type.fbs`, `flat_tensor.fbs` and `bundled_program_schema.fbs`.
A union takes two fields: its type, then its value.
"""

PROGRAM_IDENTIFIER = "ET12"


class Program:
    """The root table of a `.pte`."""

    EXECUTION_PLAN = 1
    CONSTANT_BUFFER = 2
    BACKEND_DELEGATE_DATA = 3
    SEGMENTS = 4
    CONSTANT_SEGMENT = 5
    MUTABLE_DATA_SEGMENTS = 6
    NAMED_DATA = 7


class BundledProgram:
    """The root table of a `.bpte`."""

    PROGRAM = 2


class FlatTensor:
    """The root table of a `.ptd`."""

    SEGMENTS = 1
    NAMED_DATA = 2


class InlineData:
    """`Buffer` and `BackendDelegateInlineData`, which hold bytes inside the flatbuffer."""

    DATA = 0


class DataSegment:
    """A stretch of the file after the flatbuffer."""

    OFFSET = 0
    SIZE = 1


class SubsegmentOffsets:
    """Where each tensor starts in a segment."""

    SEGMENT_INDEX = 0
    OFFSETS = 1


class NamedData:
    """A segment that is looked up by key."""

    KEY = 0
    SEGMENT_INDEX = 1
    TENSOR_LAYOUT = 2
    """Only in a `.ptd`, and only for a tensor."""


class TensorLayout:
    """The type of a tensor in a `.ptd`."""

    SCALAR_TYPE = 0
    SIZES = 1


class ExecutionPlan:
    """A method."""

    NAME = 0
    CONTAINER_META_TYPE = 1
    VALUES = 2
    INPUTS = 3
    OUTPUTS = 4
    CHAINS = 5
    OPERATORS = 6
    DELEGATES = 7
    NON_CONST_BUFFER_SIZES = 8


class ContainerMetadata:
    """How a method's inputs and outputs nest in Python, each as a pytree in JSON."""

    ENCODED_INP_STR = 0
    ENCODED_OUT_STR = 1


class Union:
    """`EValue` and `Instruction`, which each hold nothing but a union."""

    TYPE = 0
    VALUE = 1


class KernelTypes:
    """The types of an `EValue`. Each but `NULL` and `TENSOR` is a table with the one field `CONTENT`."""

    NULL = 1
    INT = 2
    BOOL = 3
    DOUBLE = 4
    TENSOR = 5
    STRING = 6
    INT_LIST = 7
    DOUBLE_LIST = 8
    BOOL_LIST = 9
    TENSOR_LIST = 10
    OPTIONAL_TENSOR_LIST = 11

    CONTENT = 0


class Tensor:
    """A tensor's type, and where its data lies."""

    SCALAR_TYPE = 0
    SIZES = 2
    DIM_ORDER = 3
    DATA_BUFFER_IDX = 5
    ALLOCATION_INFO = 6
    SHAPE_DYNAMISM = 8
    EXTRA_TENSOR_INFO = 9


class AllocationDetails:
    """A planned tensor's place. Memory 0 is kept for constants."""

    SHARED_MEMORY_ID = 2
    """Where `share_mutable_buffers` puts the buffers that all methods see."""

    MEMORY_ID = 0
    MEMORY_OFFSET_LOW = 1
    MEMORY_OFFSET_HIGH = 2


class TensorShapeDynamism:
    """With `DYNAMIC_BOUND`, a tensor's sizes are upper bounds."""

    STATIC = 0
    DYNAMIC_BOUND = 1


class ExtraTensorInfo:
    """The rest of a `Tensor`."""

    MUTABLE_DATA_SEGMENTS_IDX = 0
    FULLY_QUALIFIED_NAME = 1
    LOCATION = 2


class TensorDataLocation:
    """An `EXTERNAL` tensor's data is in a `.ptd`."""

    EXTERNAL = 1


class Operator:
    """A kernel's name."""

    NAME = 0
    OVERLOAD = 1


class Chain:
    """A list of instructions."""

    INSTRUCTIONS = 2


class InstructionArguments:
    """The types of an `Instruction`."""

    KERNEL_CALL = 1
    DELEGATE_CALL = 2
    MOVE_CALL = 3
    JUMP_FALSE_CALL = 4
    FREE_CALL = 5


class Call:
    """`KernelCall` and `DelegateCall`."""

    CALLEE_INDEX = 0
    ARGS = 1


class MoveCall:
    """Gives one value the content of another."""

    MOVE_FROM = 0
    MOVE_TO = 1


class JumpFalseCall:
    """Goes on at another instruction if a value is false."""

    COND_VALUE_INDEX = 0
    DESTINATION_INSTRUCTION = 1


class BackendDelegate:
    """An entry of a method's delegate table."""

    ID = 0
    PROCESSED = 1
    COMPILE_SPECS = 2


class BackendDelegateDataReference:
    """Where a delegate's data lies."""

    LOCATION = 0
    INDEX = 1


class DataLocation:
    """Inside the flatbuffer, or after it."""

    INLINE = 0
    SEGMENT = 1


class CompileSpec:
    """An option for a backend."""

    KEY = 0
    VALUE = 1


SCALAR_TYPES = {
    0: ("uint8", 1),
    1: ("int8", 1),
    2: ("int16", 2),
    3: ("int32", 4),
    4: ("int64", 8),
    5: ("fp16", 2),
    6: ("fp32", 4),
    7: ("fp64", 8),
    8: ("complex32", 4),
    9: ("complex64", 8),
    10: ("complex128", 16),
    11: ("bool", 1),
    12: ("qint8", 1),
    13: ("quint8", 1),
    14: ("qint32", 4),
    15: ("bf16", 2),
    16: ("quint4x2", 1),
    17: ("quint2x4", 1),
    18: ("bits1x8", 1),
    19: ("bits2x4", 1),
    20: ("bits4x2", 1),
    21: ("bits8", 1),
    22: ("bits16", 2),
    23: ("fp8e5m2", 1),
    24: ("fp8e4m3", 1),
    25: ("fp8e5m2fnuz", 1),
    26: ("fp8e4m3fnuz", 1),
    27: ("uint16", 2),
    28: ("uint32", 4),
    29: ("uint64", 8),
}
"""Our name for each `ScalarType`, and the bytes that an element takes."""
