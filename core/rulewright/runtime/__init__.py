"""What every part needs in order to run: files, pickles, compiled kernels and threads."""
