"""Learning from, and predicting for, tables that Dask holds in partitions."""
