"""Questions put to a model with known weights."""
