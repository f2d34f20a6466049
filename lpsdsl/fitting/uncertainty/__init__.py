"""Which weights the data determines, and how well: covariances, the bootstrap and intervals."""
