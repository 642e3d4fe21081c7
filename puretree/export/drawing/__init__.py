"""A tree as text or a picture."""
