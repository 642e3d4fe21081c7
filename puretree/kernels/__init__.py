"""The few array-in, array-out functions where the time goes.

``plain`` has them in NumPy, and ``compiled`` has numba twins that return the same bits.
"""
