"""Says where there are too few rows for the weights, so that the formulas' p-values come out too small."""

from __future__ import annotations

import numpy as np

from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.estimation import Estimate, Uncertainty

# Rows for each weight in one variable's conditional. At 8, a test of level 5% rejects about 7% of the time.
_FEWEST_ROWS = 8.0
# Under a prior an interval is still the posterior's, so a remark will do until the tests are far off.
_FEWEST_ROWS_WITH_PRIOR = 4.0


def with_few_rows(fitted: Estimate, uncertainty: Uncertainty) -> tuple[str, tuple[LpsdslWarning, ...]]:
    """The note on the standard errors, and any warning."""
    sample, kernels, penalty = fitted.sample, fitted.sample.kernels, fitted.penalty
    if uncertainty.covariance is None:
        return uncertainty.note, ()
    # A weight that its prior holds in place uses up less than one degree of freedom.
    spent = np.nan_to_num(1 - sample.n * penalty.precision * uncertainty.covariance.diagonal()).clip(0, 1)
    # A weight enters the conditional of each of its variables.
    per_variable = float(spent @ kernels.statistics.orders) / max(1, (kernels.sizes[kernels.visible] - 1).sum())
    if sample.effective_rows >= _FEWEST_ROWS * per_variable:
        return uncertainty.note, ()
    rows = f"only {sample.effective_rows / per_variable:.1f} rows for each weight of a variable"
    interactions = kernels.statistics.orders > 1
    if penalty.covers[interactions].all() and sample.effective_rows >= _FEWEST_ROWS_WITH_PRIOR * per_variable:
        return f"{uncertainty.note}; with {rows}, the p-values are somewhat too small", ()
    mend = "Write fewer terms"
    if interactions.any() and not sample.is_markov:
        mend = "To find which interactions are there, use --select ebic"
        mend += " --method auto" * (fitted.method.options.method == "mcmle")
    message = f"There are {rows}, so the p-values are too small and the intervals too narrow. {mend}."
    return uncertainty.note, (LpsdslWarning("few-rows", message),)
