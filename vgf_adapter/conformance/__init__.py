"""Pure functions from the IR to findings and the smallest target.

Where the specification is unclear, we read it as follows.

- The pseudocode of 1.0.2 forbids MATMUL zero points for int8, and only for it. Its argument table, the 1.1 draft and
  Arm's tools say the opposite, and so do we.
- MAX_RANK applies wherever an argument's range of ranks names it, also to the reductions, CONST and IDENTITY.
- MLIR's -1 in a shape operand is an error if all the operator's shapes are static, and otherwise is not checked.
- An unranked tensor hides only the rules that need its rank, where the operator's other tensors do not give that.
- An output that is an input is judged as an IDENTITY. In SPIR-V, so is an output that is a constant.
- An input that nothing reads, or only CUSTOM, must have a type of TOSA's and fit the level. It needs no profile.
- A REQUIRE condition is an error if the constants break it whatever the inputs are. An int16 TABLE with too steep a
  step breaks one only for some inputs, so that is a warning.
- Overflow among constant operands is found only where their least and greatest values prove it.
- An unsigned type is judged as its signless twin, with a warning where the sign changes the result.
- A claim of 2:4 sparsity holds if the spare values are all 0, or all the weight's zero point.
- A shape that the draft's operators compute is a value that is not known, until given sizes make it a constant.
"""
