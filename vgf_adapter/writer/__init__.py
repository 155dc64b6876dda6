"""IR to files: the mirror of `parser/`."""
