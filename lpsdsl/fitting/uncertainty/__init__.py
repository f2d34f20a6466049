"""Refits to resampled rows, and the errors of figures that follow from the weights."""
