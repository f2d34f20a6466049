"""The rows that `--where` keeps, with the cells that `--na COLUMN=VALUE` names made missing."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from lpsdsl.arrays import Flags
from lpsdsl.data.blocks import Block, Legend
from lpsdsl.data.cells import Key, is_among, is_number, key, marked, shown, tidy
from lpsdsl.data.request import Request
from lpsdsl.data.table import Places, Remarks
from lpsdsl.errors import DataError, some_of


def selected(request: Request, columns: Sequence[int]) -> Iterator[tuple[Block, Places, Flags | None]]:
    """These columns of the rows that `where` keeps, and which rows of each block those are."""
    for block, places in request.table.blocks([*columns, *(column for column, _ in request.where)]):
        kept = None
        if request.where:
            kept = np.ones(len(block), bool)
            for j, (_, wanted) in enumerate(request.where, len(columns)):
                kept &= np.isin(block.codes[:, j], _matching(block.legends[j], wanted, request.table.remarks))
            block, places = block.first_columns(len(columns)).take(kept), np.asarray(places)[kept]
        if request.missing_in:
            pairs_of = zip(block.legends, map(request.missing_in.get, columns), strict=True)
            block = Block(block.codes, [_marked(legend, keys) if keys else legend for legend, keys in pairs_of])
        yield block, places, kept


def _marked(legend: Legend, missing: Collection[Key]) -> Legend:
    return {code: marked(cell or "") if is_among(cell, missing) else cell for code, cell in legend.items()}


def _matching(legend: Legend, wanted: Sequence[str], remarks: Remarks) -> list[int]:
    keys = {key(text) for text in wanted}
    matched_cells = {code: tidy(cell or "") for code, cell in legend.items() if is_among(cell, keys)}
    words = sorted({cell for cell in matched_cells.values() if not is_number(cell)})
    if len(words) > len(set(map(key, words))) and not set(words) <= set(wanted):
        remarks.warn("similar-levels", f"--where ignores letter case, and selected {some_of(map(shown, words))}")
    return list(matched_cells)


def nothing_selected(requests: Sequence[Request]) -> DataError:
    request = requests[0]
    table = request.table
    lines = [f"no row of {some_of((each.table.name for each in requests), 3)} is selected by --where"]
    for column, wanted in request.where:
        cells = {cell or "" for block, _ in table.blocks([column]) for cell in list(block.legends[0].values())[:50]}
        asked, held = (some_of(map(shown, values)) for values in (wanted, sorted(cells)))
        lines.append(f"  {shown(table.header.names[column])} should be {asked}, and holds {held}")
    return DataError("\n".join(lines))
