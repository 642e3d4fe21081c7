"""Scoring a model on a data set, here or in partitions."""
