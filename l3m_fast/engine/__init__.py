"""Numba kernels over arrays: no strings, files or options."""
