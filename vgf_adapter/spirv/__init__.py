"""SPIR-V: words to instructions, and instructions to operators."""
