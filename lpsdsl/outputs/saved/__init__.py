"""The saved fit: one document that stands without the model file or the data. See docs/saved-fit.md."""
