"""TOSA flatbuffers, 1.0 and the 1.1 draft."""
