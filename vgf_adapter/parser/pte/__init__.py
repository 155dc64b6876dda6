"""ExecuTorch programs. Field ids are those of ExecuTorch's `schema/program.fbs`."""
