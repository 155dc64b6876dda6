"""What `check`, `inspect`, `diff` and a batch report, in each format."""
