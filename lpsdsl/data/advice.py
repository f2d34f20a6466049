"""Remarks on columns that were left out or taken in, where the user may have meant otherwise."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence

from lpsdsl.data.cells import fold, is_number, key, shown
from lpsdsl.data.request import Request
from lpsdsl.data.table import IDENTIFIER_NAME, Remarks, Table
from lpsdsl.errors import some_of
from lpsdsl.schema import MISSING, Patterns, Variable

_COUNTS_NAME = re.compile(
    r"n|nn|(.*[ ._])?(counts?|cnt|freq|frequency|frequencies|weights?|wt|wgt)"
    r"|num|number|anzahl|häufigkeit|effectifs?|frecuencia"
)
_TOTAL_NAME = re.compile(r"(grand |sub)?totals?:?|sum|summe|gesamt")


def looks_like_counts(table: Table, column: int) -> bool:
    if not (table.header.named and _COUNTS_NAME.fullmatch(fold(table.header.names[column]))):
        return False
    cells = {cell for cell in table.first_cells(column) if cell and cell.strip()}
    numbers = all(is_number(cell.replace(" ", "")) and not cell.strip().startswith("-") for cell in cells)
    return numbers and not {key(cell) for cell in cells} <= {0, 1}


def remark_on_unread(requests: Sequence[Request], remarks: Remarks) -> None:
    for request in requests:
        table = request.table
        used = {*request.columns, *request.reserved}
        unread = [j for j in range(len(table.header.names)) if j not in used]
        if not unread:
            continue
        names = table.header.names
        listed = (
            shown(names[j], 30) if table.header.named and names[j] else f"column {j + 1} (no name)" for j in unread
        )
        remarks.note(f"not read: {some_of(listed, 6)}")
        if request.counts is None and (found := next((j for j in unread if looks_like_counts(table, j)), -1)) >= 0:
            remarks.warn("unread-counts", _counts_advice(names[found], "is not read, so every row counts once"))


def remark_on_taken(
    request: Request, variables: Sequence[Variable], grouped: Collection[int], patterns: Patterns, remarks: Remarks
) -> None:
    """`grouped` are the positions of the variables that a `[*]` group took."""
    observed = [i for i, variable in enumerate(variables) if variable.role != "hidden"]
    for i, column in zip(observed, request.columns, strict=True):
        variable = variables[i]
        if variable.domain.kind in ("spin", "binary"):
            continue
        name, levels = shown(variable.label), variable.domain.levels
        if totals := [level for level in levels if _TOTAL_NAME.fullmatch(fold(level))]:
            message = f"column {name} has the level {shown(totals[0])}. If that row sums the others, delete it."
            remarks.warn("total-row", message)
        if i not in grouped:
            continue
        values = len(patterns.rows.reals.get(i, levels))
        by_name = IDENTIFIER_NAME.fullmatch(fold(variable.label)) and values > 2
        by_values = variable.domain.kind == "categorical" and values >= max(10, 0.8 * patterns.total)
        if request.counts is None and looks_like_counts(request.table, column):
            remarks.warn("counts-as-variable", _counts_advice(variable.label, "was read as a variable"))
        elif by_name or by_values:
            remarks.warn(
                "identifier-column",
                f"`{variable.group}[*]` takes the column {name}, which looks like an identifier "
                f"({values:,} different values). Leave it out with `except`.",
            )
    largest = int(patterns.counts.argmax())
    unlabelled = (patterns.rows.states[largest, observed] == MISSING).all()
    if request.counts is not None and unlabelled and math.isclose(2 * patterns.counts[largest], patterns.total):
        remarks.warn("total-row", "a row without values counts as much as all others. If it is their sum, delete it.")
    names = [(variables[i].column, variables[i].domain.levels) for i in observed]
    if request.table.unit == "line" and len(names) > 1 and all(name in levels for name, levels in names):
        message = "every column holds its own name as a level. If a line repeats the header, delete it."
        remarks.warn("repeated-header", message)


def _counts_advice(name: str, fate: str) -> str:
    return f"column {shown(name)} looks like counts, but {fate}. If it holds counts, name it with --counts."
