"""Field numbers and enums of ExecuTorch's flatbuffers, under the names that its schemas give them.

The sources are `schema/program.fbs`, `schema/scalar_type.fbs`, `flat_tensor.fbs` and `bundled_program_schema.fbs`.
Fields after the last that we read are left out.
"""

from vgf_adapter.parser.flatbuffer import field_ids

PROGRAM_IDENTIFIER = "ET12"

# The roots of a `.pte`, a `.bpte` and a `.ptd`.
PROGRAM = field_ids(
    "version execution_plan constant_buffer backend_delegate_data segments constant_segment mutable_data_segments"
    " named_data"
)
BUNDLED_PROGRAM = field_ids("version method_test_suites program")
FLAT_TENSOR = field_ids("version segments named_data")

# Where data lies. `Buffer` and `BackendDelegateInlineData` hold it inside the flatbuffer, and a segment after it.
INLINE_DATA = field_ids("data")
DATA_SEGMENT = field_ids("offset size")
SUBSEGMENT_OFFSETS = field_ids("segment_index offsets")
NAMED_DATA = field_ids("key segment_index tensor_layout")
"""Only a tensor in a `.ptd` has a layout."""
TENSOR_LAYOUT = field_ids("scalar_type sizes")

# A method, and its values.
EXECUTION_PLAN = field_ids(
    "name container_meta_type values inputs outputs chains operators delegates non_const_buffer_sizes"
)
CONTAINER_METADATA = field_ids("encoded_inp_str encoded_out_str")
"""How a method's inputs and outputs nest in Python, each as a pytree in JSON."""
UNION = field_ids("type value")
"""`EValue` and `Instruction`, which each hold nothing but a union."""
TENSOR = field_ids(
    "scalar_type storage_offset sizes dim_order requires_grad data_buffer_idx allocation_info layout shape_dynamism"
    " extra_tensor_info"
)
EXTRA_TENSOR_INFO = field_ids("mutable_data_segments_idx fully_qualified_name location")
ALLOCATION_DETAILS = field_ids("memory_id memory_offset_low memory_offset_high")
"""A planned tensor's place. Memory 0 is kept for constants."""
SHARED_MEMORY_ID = 2
"""Where `share_mutable_buffers` puts the buffers that all methods see."""

# Its instructions, and what they call.
CHAIN = field_ids("inputs outputs instructions")
CALL = field_ids("callee_index args")
"""`KernelCall` and `DelegateCall`."""
MOVE_CALL = field_ids("move_from move_to")
JUMP_FALSE_CALL = field_ids("cond_value_index destination_instruction")
OPERATOR = field_ids("name overload")
BACKEND_DELEGATE = field_ids("id processed compile_specs")
DELEGATE_DATA_REFERENCE = field_ids("location index")
COMPILE_SPEC = field_ids("key value")

INLINE, SEGMENT = 0, 1
"""`DataLocation`, of a delegate's data."""
STATIC, DYNAMIC_BOUND = 0, 1
"""`TensorShapeDynamism`. With the second, a tensor's sizes are upper bounds."""
EXTERNAL = 1
"""The `TensorDataLocation` of a tensor whose data is in a `.ptd`."""


class KernelTypes:
    """The types of an `EValue`. Each but `NULL` and `TENSOR` is a table with the one field `CONTENT`."""

    NULL, INT, BOOL, DOUBLE, TENSOR, STRING = range(1, 7)
    INT_LIST, DOUBLE_LIST, BOOL_LIST, TENSOR_LIST, OPTIONAL_TENSOR_LIST = range(7, 12)
    CONTENT = 0


class InstructionArguments:
    """The types of an `Instruction`."""

    KERNEL_CALL, DELEGATE_CALL, MOVE_CALL, JUMP_FALSE_CALL, FREE_CALL = range(1, 6)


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
