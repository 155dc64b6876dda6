"""The second decoder: Arm's `vgf_dump`, `mlir-translate` and `tosa-translate`, read into the same IR."""
