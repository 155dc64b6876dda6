"""Files to the IR."""
