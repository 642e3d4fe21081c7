"""Growing one tree from every cut of every column, for any criterion."""
