"""Running a criterion inside a kernel.

``tracing`` records its arithmetic, ``machine`` compiles that, and ``programs`` checks the result.
"""
