"""The kernels in NumPy: the definitions that their compiled twins are tested against."""
