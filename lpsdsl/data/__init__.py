"""Files, frames and arrays, read into the distinct rows of a model's states.

A source becomes a `Table` (`sources`), which yields its cells as `Block`s of small codes. `columns` finds each
variable's column, `counting` makes a frequency table, and `states` turns each distinct cell into a state, so that the
cost of interpreting text does not grow with the rows. `reading` runs these stages.
"""

from lpsdsl.data.opening import short_table
from lpsdsl.data.reading import Dataset, kept_columns, read_data, read_in_order, reread_data
from lpsdsl.data.sources.memory import library_of
from lpsdsl.data.starter.model import starter_model
from lpsdsl.data.writing import rows_to_frame, to_frame
from lpsdsl.read_options import ReadOptions

__all__ = [
    "Dataset",
    "ReadOptions",
    "kept_columns",
    "library_of",
    "read_data",
    "read_in_order",
    "reread_data",
    "rows_to_frame",
    "short_table",
    "starter_model",
    "to_frame",
]
