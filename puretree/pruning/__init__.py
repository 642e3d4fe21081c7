"""Smaller trees from larger ones."""
