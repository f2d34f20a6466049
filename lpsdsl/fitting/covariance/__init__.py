"""Standard errors by formula, and the weights that have none."""
