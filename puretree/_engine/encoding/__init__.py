"""Quick ways, in plain NumPy, to find the distinct values of a column."""
