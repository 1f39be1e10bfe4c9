"""What every part needs in order to run: files, compiled kernels and threads."""
