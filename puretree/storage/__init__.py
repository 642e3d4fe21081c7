"""Models as plain data and as JSON files."""
