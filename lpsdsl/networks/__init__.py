"""What a study of a network reports beyond the fit: centralities, their stability, and contrasts of two groups."""
