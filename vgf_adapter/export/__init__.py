"""Writers, and the batch runner."""
