"""The saved fit: one document that stands without the model file or the data. See docs/saved-fit.md."""

from lpsdsl.outputs.saved.layout import ModelEntry
from lpsdsl.outputs.saved.opening import damage_reported, model_of, read_document, record_of
from lpsdsl.outputs.saved.writing import MAX_SAVED_COVARIANCE, dumps, save, to_document

__all__ = [
    "MAX_SAVED_COVARIANCE", "ModelEntry", "damage_reported", "dumps", "model_of", "read_document",
    "record_of", "save", "to_document",
]  # fmt: skip
