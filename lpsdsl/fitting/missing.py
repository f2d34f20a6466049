"""What becomes of rows with missing cells."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import DataError, LpsdslWarning, some_of
from lpsdsl.inference.markov import answered
from lpsdsl.schema import MISSING, Patterns, with_role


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
    if len(observed) == len(kernels.variables) and patterns.rows.states.min(initial=0) >= 0:
        return Kept(patterns)
    needed = kernels.given if missing == "marginalize" else observed
    # A row without any answer adds nothing to the likelihood, and must not count in n.
    blank = (patterns.rows.states[:, kernels.visible] == MISSING).all(axis=1)
    if missing == "marginalize" and blank.any():
        if blank.all():
            raise DataError("no row has a value in any visible column")
        kept, rows = keep_rows(kernels, _without(patterns, blank), missing), float(patterns.repeats @ blank)
        message = (
            f"{amount(rows)} of {amount(patterns.total)} rows have no value in any visible column, and are left out."
        )
        return Kept(kept.patterns, kept.rows_dropped + rows, (LpsdslWarning("rows-dropped", message), *kept.warnings))
    absent = patterns.rows.states[:, needed] == MISSING
    lost = absent.any(axis=1)
    if not lost.any():
        return Kept(patterns)
    rows, by_column = float(patterns.repeats @ lost), patterns.repeats @ absent
    worst = np.argsort(-by_column, kind="stable")[: np.count_nonzero(by_column)]
    columns = some_of((f"{kernels.variables[needed[c]].label} ({amount(by_column[c])})" for c in worst), 5)
    count = f"{amount(rows)} of {amount(patterns.total)} rows"
    if missing == "error":
        raise DataError(f"{count} have missing cells, in {columns}. Use --missing drop or --missing marginalize")
    if lost.all():
        mend = "Leave those columns out" + ("" if missing == "marginalize" else ", or use --missing marginalize")
        raise DataError(f"no complete row is left: every row has a missing cell, in {columns}. {mend}")
    message = f"{count} were dropped for missing cells, in {columns}."
    if missing == "marginalize":
        message += " A given variable cannot be summed out."
    return Kept(_without(patterns, lost), rows, (LpsdslWarning("rows-dropped", message),))


def rows_answered(kernels: Kernels, patterns: Patterns) -> float:
    """n. Only a hidden Markov model keeps rows without any answer, to carry its state on."""
    if kernels.structure.hidden_lag is None:
        return patterns.total
    return round(float(patterns.counts @ answered(kernels, patterns.rows)), 6)


def _without(patterns: Patterns, lost: Flags) -> Patterns:
    """Sampling weights are scaled anew, so that n stays the number of rows."""
    kept = patterns.take(~lost)
    return Patterns.surveyed(kept.rows, kept.design) if kept.design else kept
