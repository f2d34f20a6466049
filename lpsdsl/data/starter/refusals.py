"""Tables that hold results, and not observations or their counts."""

from __future__ import annotations

from lpsdsl.data.amounts import Shape, has_telling_name
from lpsdsl.data.cells import fold, key, shown
from lpsdsl.errors import DataError, some_of

_STATISTICS = frozenset("count n mean std sd se min max median variance 25% 50% 75%".split())  # noqa: SIM905
_OBSERVATIONS = "a model is fitted to one row per observation, or to one row per cell of a table with its count"


def refuse_summaries(shape: Shape) -> None:
    if kind := _matrix(shape) or _statistics(shape) or _cross_table(shape):
        raise DataError(f"{shape.table.name} is not raw data: it looks like {kind}\n  {_OBSERVATIONS}")


def _matrix(shape: Shape) -> str | None:
    """A square table of numbers whose rows stand for its columns."""
    names, first = shape.table.header.names, shape.cells[0]
    labelled = shape.table.header.named and [fold(cell or "") for cell in first] == list(map(fold, names[1:]))[:200]
    start = int(labelled or 0 not in shape.numbers or 0 in shape.table.header.row_numbers)
    if len(first) != len(names) - start or len(first) < 2 + (not labelled):
        return None
    columns = [j for j in shape.columns if j >= start]
    if sum(j in shape.numbers for j in columns) < len(columns) - 1:
        return None
    entry = {(i, j): key(shape.cells[j][i - start] or "") for i in columns for j in columns}
    symmetric = all(value == entry[j, i] or "" in (value, entry[j, i]) for (i, j), value in entry.items())
    fractional = any(value % 1 for j in columns for value in shape.numbers.get(j, ()))
    if symmetric and (labelled or fractional or len(first) > 5):
        return "a matrix of correlations, covariances, distances or links between the variables"
    return "a square table with the same names along both sides" if labelled else None


def _statistics(shape: Shape) -> str | None:
    labels = {fold(cell or "") for cell in shape.cells[0]}
    if len(labels) == len(shape.cells[0]) and len(labels & _STATISTICS) >= max(2, len(labels) / 2):
        return "summary statistics, with one to a row"
    if {"mean"} < (names := set(map(fold, shape.table.header.names))) and names & {"sd", "std", "se"}:
        return "summary statistics, with one to a column"
    return None


def _cross_table(shape: Shape) -> str | None:
    """Counts that are spread over several columns, as a pivot table has them."""
    amounts = [j for j in shape.columns if shape.is_amount(j)]
    if len(amounts) < 2 or any(has_telling_name(shape.table, j) for j in shape.columns):
        return None
    if any(value % 1 or value < 0 for j in amounts for value in shape.numbers[j]):
        return None
    if shape.is_table_for(amounts[0]) or {*shape.columns} - {*amounts} == {0} == shape.table.header.row_numbers:
        listed = some_of((shown(shape.table.header.names[j], 20) for j in amounts), 4)
        return f"a cross table, with counts or measurements spread over the columns {listed}"
    return None
