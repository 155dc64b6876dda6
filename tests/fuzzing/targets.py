"""What can be fuzzed."""

from functools import partial

from tests.fuzzing import model_files, other_files

TARGETS = {
    **{extension: partial(model_files.model_target, extension) for extension in ("vgf", "tosa", "spv", "pte", "mlir")},
    "kernels": model_files.kernels_target,
    "tool-output": model_files.tool_output_target,
    "overlay": other_files.overlay_target,
    "arrays": other_files.arrays_target,
    "samples": other_files.samples_target,
    "labels": other_files.labels_target,
    "target-file": other_files.target_file_target,
    "records": other_files.records_target,
}
"""Each is given a folder for its scratch files, and makes a `Target`."""
