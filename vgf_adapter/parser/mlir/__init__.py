"""MLIR text, read in process.

    text -> scanner -> attribute_parser -> operation_parser -> a `syntax` tree -> reader -> graphs -> the IR

The parser is our own because tree-sitter-mlir, the only library that takes every spelling of TOSA, makes a node of
each number in a constant. `docs/developing/performance.md` has the measurements.
"""
