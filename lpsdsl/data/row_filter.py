"""The options that weigh and select rows, checked against a table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data.cells import cell_of, missing_keys, shown
from lpsdsl.data.columns import Names
from lpsdsl.data.counting import Request
from lpsdsl.data.options import ReadOptions
from lpsdsl.data.table import Table
from lpsdsl.errors import DataError, some_of


def base_requests(tables: Sequence[Table], options: ReadOptions) -> list[Request]:
    """A request for each table, for no columns yet."""
    if len(tables) > 1 and not (options.counts is None or isinstance(options.counts, str)):
        raise DataError("with several files, `counts` must name a column")
    first = _base_request(tables[0], options)
    return [
        first,
        *(replace(first, table=t) if continues(t, tables[0]) else _base_request(t, options) for t in tables[1:]),
    ]


def continues(table: Table, first: Table) -> bool:
    """Whether a further file has no header and the columns of the first, as after `split`."""
    return not table.header.named and len(table.header.names) == len(first.header.names)


def _base_request(table: Table, options: ReadOptions) -> Request:
    counts: int | Floats | None = None
    if isinstance(options.counts, str):
        counts = Names(table).one(options.counts, purpose=" to take the counts from")
    elif options.counts is not None:
        counts = _checked_counts(options.counts)
    where = tuple(
        (Names(table).one(str(name), purpose=" to select rows by"), _texts(wanted))
        for name, wanted in (options.where or {}).items()
    )
    return Request(table, (), missing_keys(options.na or ()), counts, where)


def reserved_columns(request: Request) -> set[int]:
    """The columns that the options claim, which no `[*]` group takes."""
    counts = [request.counts] if isinstance(request.counts, int) else []
    return {*counts, *(column for column, _ in request.where)}


def _texts(wanted: object) -> tuple[str, ...]:
    values = wanted if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
    return tuple(cell_of(value) or "" for value in values)


def _checked_counts(given: object) -> Floats:
    try:
        counts = np.asarray(given, float)
    except (TypeError, ValueError):
        counts = np.zeros(())
    if counts.ndim != 1:
        raise DataError("`counts` must be a column's name, or one number for each row")
    if not (good := np.isfinite(counts) & (counts >= 0)).all():
        row = int(good.argmin())
        raise DataError(f"`counts` has {counts[row]:g} for row {row + 1}; expected a number that is 0 or more")
    return counts


def nothing_selected(requests: Sequence[Request]) -> DataError:
    request = requests[0]
    table = request.table
    lines = [f"no row of {some_of((each.table.name for each in requests), 3)} is selected by --where"]
    for column, wanted in request.where:
        cells = {cell or "" for block, _ in table.blocks([column]) for cell in list(block.legends[0].values())[:50]}
        asked, held = (some_of(map(shown, values)) for values in (wanted, sorted(cells)))
        lines.append(f"  {shown(table.header.names[column])} should be {asked}, and holds {held}")
    return DataError("\n".join(lines))
