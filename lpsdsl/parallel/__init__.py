"""Runs independent tasks here, in several processes or on a Dask cluster, with the same results."""
