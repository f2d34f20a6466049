"""Fitting with hidden variables: their order, what the data can identify, and the warnings of a class model."""
