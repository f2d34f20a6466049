"""Where in a table a bad cell is. The table is read again to find it, so that counting need not keep places."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from lpsdsl.data.cells import Marked, shown, tidy
from lpsdsl.data.numbers import BadCell
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import selected
from lpsdsl.errors import DataError


def located(bad: BadCell, columns: Iterable[tuple[Request, int]], declared: str | None = None) -> DataError:
    """An error that starts at the first place of a bad cell."""
    mend = bad.mend and f"  {bad.mend}"
    return DataError("\n".join(filter(None, [_first_place(bad, columns) + bad.problem, declared, mend])))


def _first_place(bad: BadCell, columns: Iterable[tuple[Request, int]]) -> str:
    # An empty cell is "" or None, as the way of splitting has it, and one column alone may be split in another way.
    wanted = {cell or "" for cell in bad.cells}
    for request, column in columns:
        table = request.table
        name = shown(table.header.names[column]) if table.header.named else column + 1
        for block, places, _ in selected(request, [column]):
            legend = block.legends[0]
            if codes := [code for code, cell in legend.items() if (cell or "") in wanted]:
                row = int(np.isin(block.codes[:, 0], codes).argmax())
                cell = legend[int(block.codes[row, 0])]
                value = shown(cell) if tidy(cell or "") else "an empty cell"
                value = f"{shown(cell.text)}, which is named as missing," if isinstance(cell, Marked) else value
                return f"{table.name}, {table.unit} {places[row]}, column {name}: {value} "
    return f"{shown(next(iter(bad.cells)))} "
