"""What becomes of rows with missing cells."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import DataError, LpsdslWarning, some_of
from lpsdsl.inference.markov import answered
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.schema import with_role

_SUMMING = "--missing marginalize --method auto"


def amount(rows: float) -> str:
    """A number of rows, which fractional counts can make fractional."""
    return f"{rows:,.0f}" if rows == round(rows) else f"{rows:,.6g}"


def rows_counted(rows: float) -> str:
    return f"{amount(rows)} row{'s' * (rows != 1)}"


@dataclass(frozen=True, eq=False)
class Kept:
    patterns: Patterns
    rows_dropped: float = 0.0
    warnings: tuple[LpsdslWarning, ...] = ()


def keep_rows(kernels: Kernels, patterns: Patterns, missing: str) -> Kept:
    """Apply `drop`, `marginalize` or `error`. The model says nothing of given variables, so none can be summed out."""
    if kernels.structure.hidden_lag is not None and missing != "error":
        if missing == "drop":
            raise DataError(
                "--missing drop would cut the series of a hidden Markov model, which sums out missing cells"
            )
        return Kept(patterns)
    observed = with_role(kernels.variables, "visible", "given")
    if not patterns.may_lack(observed):
        return Kept(patterns)
    needed = kernels.given if missing == "marginalize" else observed
    blank, rows, by_column, all_rows = patterns.summed(_losses, kernels.visible, needed)
    # A row without any answer adds nothing to the likelihood, and must not count in n.
    if missing == "marginalize" and blank:
        if blank == all_rows:
            raise DataError("no row has a value in any visible column")
        kept = keep_rows(kernels, patterns.where(partial(_shows, np.any, kernels.visible)), missing)
        message = (
            f"{amount(blank)} of {amount(patterns.total)} rows have no value in any visible column, and are left out."
        )
        return Kept(kept.patterns, kept.rows_dropped + blank, (LpsdslWarning("rows-dropped", message), *kept.warnings))
    if not rows:
        return Kept(patterns)
    worst = np.argsort(-by_column, kind="stable")[: np.count_nonzero(by_column)]
    columns = some_of((f"{kernels.variables[needed[c]].label} ({amount(by_column[c])})" for c in worst), 5)
    count = f"{amount(rows)} of {amount(patterns.total)} rows"
    if missing == "error":
        raise DataError(f"{count} have missing cells, in {columns}. Use --missing drop, or {_SUMMING}")
    if rows == all_rows:
        mend = "Leave those columns out" + ("" if missing == "marginalize" else f", or use {_SUMMING}")
        raise DataError(f"no complete row is left: every row has a missing cell, in {columns}. {mend}")
    message = f"{count} were dropped for missing cells, in {columns}."
    if missing == "marginalize":
        message += " A given variable cannot be summed out."
    return Kept(patterns.where(partial(_shows, np.all, needed)), rows, (LpsdslWarning("rows-dropped", message),))


def rows_answered(kernels: Kernels, patterns: Patterns) -> float:
    """n. Only a hidden Markov model keeps rows without any answer, to carry its state on."""
    if kernels.structure.hidden_lag is None:
        return patterns.total
    return round(float(patterns.counts @ answered(kernels, patterns.rows)), 6)


def _shows(any_or_all: Callable[..., Flags], variables: Ints, rows: Rows) -> Flags:
    return any_or_all(rows.states[:, variables] != MISSING, axis=1)


def _losses(patterns: Patterns, visible: Ints, needed: Ints) -> tuple[float, float, Floats, float]:
    """The rows without any visible cell; those that lack a needed one, in all and by variable; and all rows."""
    repeats, absent = patterns.repeats, patterns.rows.states[:, needed] == MISSING
    blank, lost = repeats[~_shows(np.any, visible, patterns.rows)], repeats[absent.any(axis=1)]
    return float(blank.sum()), float(lost.sum()), repeats @ absent, float(repeats.sum())
