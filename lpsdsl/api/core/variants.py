"""`score --variants`: substitutions of an alignment's focus, written as mutational scans list them."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np

from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.data import short_table, to_frame
from lpsdsl.data.cells import shown
from lpsdsl.errors import DataError, FitError, LpsdslWarning, printable, some_of
from lpsdsl.inference.sequences import focus_row, row_log_weights
from lpsdsl.patterns import Rows

_CHANGE = re.compile(r"([A-Z])(-?[0-9]{1,9})([A-Z*=-])")
_WILD_TYPE = re.compile(r"_?WT|WILD[ _-]?TYPE")


def variant_scores(model: ModelAt, variants: Any) -> tuple[Any, tuple[LpsdslWarning, ...]]:
    """The frame, and any warnings. `variants` is a file or a list of names."""
    kernels, variables = model.compiled.kernels, model.compiled.variables
    if (focus := focus_row(variables)) is None:
        raise FitError("variants are changes of a focus sequence; fit the model to an alignment with --focus")
    sites = {variable.site.number: v for v, variable in enumerate(variables) if variable.site}
    listed = _listed(variants)
    states, unseen = focus.states.repeat(len(listed), axis=0), np.zeros(len(listed), bool)
    for row, (place, name) in enumerate(listed):
        for old, number, new in _changes(place, name):
            if (v := sites.get(number)) is None:
                unseen[row] = True
                continue
            levels = variables[v].domain.levels
            old, new = (
                "U" if letter == "T" and "T" not in levels else letter for letter in (old, new.replace("=", old))
            )
            if old != levels[focus.states[0, v]]:
                raise DataError(
                    f"{place}: {shown(name)} has {old} at {number}, where the focus has {levels[focus.states[0, v]]}\n"
                    f"  the model's sites are numbered {min(sites)} to {max(sites)}, by the focus's `/start-end`"
                )
            unseen[row] |= new not in levels
            states[row, v] = levels.index(new if new in levels else old)
    values = row_log_weights(kernels, model.theta, Rows(np.vstack([states, focus.states])))
    names, warnings = [name for _, name in listed], model.fit_warnings(beyond_data=True)
    if unseen.any():
        message = (
            f"No effect is given for {some_of(printable(names[row]) for row in np.flatnonzero(unseen))}: each changes "
            "a site that the model lacks, or to a letter that it lacks, such as a stop."
        )
        warnings += (LpsdslWarning("rows-unanswered", message),)
    effects = np.where(unseen, np.nan, values[:-1] - values[-1])
    return to_frame({"name": names, "effect": effects}).fill_nan(None), warnings


def _parts(name: str) -> list[str]:
    return [] if _WILD_TYPE.fullmatch(name.upper()) else re.split(r"\s*[:,;/+ ]\s*", name.upper().strip())


def _changes(place: str, name: str) -> list[tuple[str, int, str]]:
    changes = [(match[1], int(match[2]), match[3]) for part in _parts(name) if (match := _CHANGE.fullmatch(part))]
    if len(changes) < len(_parts(name)):
        raise DataError(f"{place}: {shown(name)} is no variant; write it as V29A, or as V29A:K30D")
    if len({number for _, number, _ in changes}) < len(changes):
        raise DataError(f"{place}: {shown(name)} changes one site twice")
    return changes


def _listed(variants: Any) -> list[tuple[str, str]]:
    """Each variant's place, for messages, and its name. In a table they are in the column that has the most of them."""
    if not (isinstance(variants, str | os.PathLike) or hasattr(variants, "readline")):
        return [(f"variant {place}", str(name)) for place, name in enumerate(variants, 1)]
    rows = short_table(variants)
    if not rows:
        raise DataError("the file of variants has no rows")
    hits = np.array([[bool(_CHANGE.match(cell.upper())) for cell in cells] for _, cells in rows[:200]])
    if hits.sum(axis=1).max() > 1 and hits[0].any():
        # Without a header, a line such as V29A,K30D is one variant.
        rows = [(line, [":".join(cell for cell in cells if _CHANGE.match(cell.upper()))]) for line, cells in rows]
        hits = hits[:, :1]
    column = hits.sum(axis=0).argmax()
    file = printable(os.fsdecode(variants) if not hasattr(variants, "readline") else "the stream")
    first = rows[0][1][column]
    has_header = len(rows) > 1 and bool(_parts(first)) and not re.match(r"[A-Za-z]{1,3}-?[0-9]", first)
    return [(f"{file}, line {line}", cells[column]) for line, cells in rows[has_header:]]
