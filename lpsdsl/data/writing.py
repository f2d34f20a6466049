"""Results as polars frames."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lpsdsl.patterns import MISSING, Rows
from lpsdsl.schema import Variable

if TYPE_CHECKING:
    import polars as pl

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def to_frame(columns: Mapping[str, NDArray[Any] | Sequence[Any]]) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(dict(columns), strict=False)


def beside(columns: Mapping[str, Sequence[str | None]], frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with these cells on its left. They keep their names, and are numbers only if no spelling is lost."""
    import polars as pl

    left = [pl.Series(name, cells, pl.String) for name, cells in columns.items()]
    left = [cells.cast(pl.Int64) if cells.str.contains(f"^(?:{_INTEGER.pattern})$").all() else cells for cells in left]
    return frame.rename({name: f"{name}_" for name in frame.columns if name in columns}).select(*left, pl.all())


def rows_to_frame(rows: Rows, variables: Sequence[Variable], which: Sequence[int]) -> pl.DataFrame:
    """The variables at these positions, spelt so that reading the frame gives the same states."""
    import polars as pl

    columns: dict[str, pl.Series] = {}
    for i in map(int, which):
        variable, states = variables[i], rows.states[:, i].astype(np.int64)
        if variable.domain.kind == "real":
            values = pl.Series(rows.reals[i], dtype=pl.Float64)
        elif all(map(_INTEGER.fullmatch, variable.state_names)):
            values = pl.Series([int(name) for name in variable.state_names], dtype=pl.Int64)
        else:
            values = pl.Series(variable.state_names, dtype=pl.String)
        name = variable.column_name
        while name in columns:
            name += "_"
        columns[name] = values.extend_constant(None, 1).gather(np.where(states == MISSING, len(values), states))
    return pl.DataFrame(columns)
