"""The steps of growth, in plain NumPy. They define the tree that the engine has to find."""
