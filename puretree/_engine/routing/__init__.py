"""Sending many rows down many trees."""
