"""Models that other libraries fitted, as puretree values."""
