"""Minimisers of smooth functions, with an optional L1 term. They know no models, and use numpy's BLAS alone."""
