"""The kernels in numba. Nothing outside this package imports it."""
