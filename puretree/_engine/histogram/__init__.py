"""Growing the trees of gradient boosting from histograms, on one shard of rows or many."""
