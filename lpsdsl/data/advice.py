"""Remarks on columns that were left out or taken in, where the user may have meant otherwise."""

from __future__ import annotations

import math
from collections.abc import Sequence

from lpsdsl.data.amounts import caveat_about_counts, judge_by_name
from lpsdsl.data.cells import fold, shown
from lpsdsl.data.column_names import COUNTS, IDENTIFIER, TOTAL, WEIGHTS
from lpsdsl.data.numbers import BadCell, WrongDomain
from lpsdsl.data.request import Request
from lpsdsl.data.table import Remarks
from lpsdsl.errors import some_of
from lpsdsl.parallel.long_patterns import LongPatterns
from lpsdsl.patterns import MISSING, Patterns
from lpsdsl.schema import Variable
from lpsdsl.symbolic.names import quoted


def mistaken_columns(request: Request, columns: Sequence[int]) -> dict[int, str]:
    """Those of the columns that may be meant for an option which is not given, each with "counts" or "weights"."""
    if request.counts is not None:
        return {}
    mistaken = {}
    for j, verdict in judge_by_name(request.table, columns).items():
        kind: str = verdict.kind
        if kind == "measurement" and not verdict.sure:
            name = fold(request.table.header.names[j])
            kind = "counts" if COUNTS.fullmatch(name) else "weights" if WEIGHTS.fullmatch(name) else kind
        # A row in time is one occasion, which takes no --counts.
        kind = "weights" if kind == "counts" and request.in_time else kind
        # Rows that keep their order get one answer each, so weights have nothing to do there.
        if kind == "counts" or (kind == "weights" and request.weights is None and request.compact):
            mistaken[j] = kind
    return mistaken


def how_to_leave_out(request: Request, column: int) -> str:
    """`except` serves only a `[*]` group, and needs the column's name."""
    header = request.table.header
    if column not in request.grouped:
        return "take it out of the model" if header.named else "take it out of the model and the data"
    return f"leave it out with `except {quoted(header.names[column])}`" if header.named else "take it out of the data"


def mend_for(bad: BadCell, request: Request, column: int, is_declared: bool) -> str | None:
    """The whole column may be no variable. But one that the model names is meant as one, whatever it is called."""
    leave_out = how_to_leave_out(request, column)
    if column in request.grouped and (kind := mistaken_columns(request, [column]).get(column)):
        return f"if the column holds {kind}, name it with --{kind}; otherwise {leave_out}"
    if column in request.grouped and IDENTIFIER.fullmatch(fold(request.table.header.names[column])):
        return f"the column looks like an identifier; {leave_out}"
    return f"{bad.mend}, or {leave_out}" if isinstance(bad, WrongDomain) and is_declared else bad.mend


def remark_on_counts(request: Request, patterns: Patterns, remarks: Remarks) -> None:
    if isinstance(request.counts, int):
        patterns = patterns.some if isinstance(patterns, LongPatterns) else patterns
        counts = patterns.design.rows if patterns.design else patterns.counts
        if caveat := caveat_about_counts(request.table, request.counts, counts):
            remarks.warn("not-counts", f"column {shown(request.table.header.names[request.counts])} {caveat}")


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
        for j, kind in list(mistaken_columns(request, unread).items())[:1]:
            remarks.warn(
                "unread-counts" if kind == "counts" else "unread-weights",
                _option_advice(names[j], kind, "is not read, so every row counts once"),
            )


def remark_on_taken(request: Request, variables: Sequence[Variable], patterns: Patterns, remarks: Remarks) -> None:
    patterns = patterns.pilot
    observed = [i for i, variable in enumerate(variables) if variable.role != "hidden" and not variable.lag]
    if repeated := [request.table.header.names[j] for j, _ in request.table.header.repeated if j in request.columns]:
        remarks.note(f"columns that share a name are numbered: {some_of(map(shown, repeated), 4)}")
    pairs = zip(observed, request.columns, strict=True)
    columns = {i: column for i, column in pairs if not variables[i].domain.is_two_state}
    mistaken = mistaken_columns(request, [column for column in columns.values() if column in request.grouped])
    for i, column in columns.items():
        variable = variables[i]
        name, levels = shown(variable.label), variable.domain.levels
        if totals := [level for level in levels if TOTAL.fullmatch(fold(level))]:
            message = f"column {name} has the level {shown(totals[0])}. If that row sums the others, delete it."
            remarks.warn("total-row", message)
        if column not in request.grouped:
            continue
        values = len(patterns.rows.reals.get(i, levels))
        by_name = IDENTIFIER.fullmatch(fold(variable.label)) and values > 2
        by_values = variable.domain.kind == "categorical" and values >= max(10, 0.8 * patterns.total)
        if column in mistaken:
            remarks.warn(
                "counts-as-variable", _option_advice(variable.label, mistaken[column], "was read as a variable")
            )
        elif by_name or by_values:
            remarks.warn(
                "identifier-column",
                f"`{variable.group}[*]` takes the column {name}, which looks like an identifier "
                f"({values:,} different values). If it is one, {how_to_leave_out(request, column)}.",
            )
    largest = int(patterns.counts.argmax())
    unlabelled = (patterns.rows.states[largest, observed] == MISSING).all()
    if request.counts is not None and unlabelled and math.isclose(2 * patterns.counts[largest], patterns.total):
        remarks.warn("total-row", "a row without values counts as much as all others. If it is their sum, delete it.")
    names = [(variables[i].column, variables[i].domain.levels) for i in observed]
    has_header = request.table.unit == "line" and request.table.header.named
    if has_header and len(names) > 1 and all(name in levels for name, levels in names):
        message = "every column holds its own name as a level. If a line repeats the header, delete it."
        remarks.warn("repeated-header", message)


def _option_advice(name: str, kind: str, fate: str) -> str:
    what = "sampling weights" if kind == "weights" else kind
    return f"column {shown(name)} looks like {what}, but {fate}. If it holds {what}, name it with --{kind}."
