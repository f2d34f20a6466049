"""Files, frames and arrays, read into the distinct rows of a model's states."""

from lpsdsl.data.options import ReadOptions
from lpsdsl.data.reading import Dataset, read_data, read_in_order, reread_data
from lpsdsl.data.starter import starter_model
from lpsdsl.data.writing import rows_to_frame, to_frame

__all__ = [
    "Dataset",
    "ReadOptions",
    "read_data",
    "read_in_order",
    "reread_data",
    "rows_to_frame",
    "starter_model",
    "to_frame",
]
