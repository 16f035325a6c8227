"""Ahead-of-time compilation of the kernels into the on-disk cache, in parallel processes."""
