"""What every part needs to run: files, compiled kernels and threads."""
