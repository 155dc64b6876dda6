"""What the TOSA specification says of operators and their operands."""
