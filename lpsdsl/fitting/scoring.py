"""How well known weights account for some data."""

from __future__ import annotations

from dataclasses import dataclass

from lpsdsl.arrays import Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.moves import Moves
from lpsdsl.estimators.local import conditionals
from lpsdsl.fitting.missing import rows_answered
from lpsdsl.inference.likelihood import Likelihood
from lpsdsl.inference.log_sums import LogSums
from lpsdsl.schema import Patterns


@dataclass(frozen=True)
class Score:
    """`pseudo` is the mean log-pseudo-likelihood of the `complete` rows, if there are any.

    `bounds` are the lower and the upper one on log Z, if they were asked for.
    """

    n: float
    complete: float
    rows_dropped: float
    likelihood: Likelihood
    pseudo: float | None
    bounds: LogSums | None = None


def score(kernels: Kernels, theta: Floats, patterns: Patterns, rows_dropped: float, likelihood: Likelihood) -> Score:
    whole = patterns.take(~kernels.incomplete(patterns.rows))
    if kernels.structure.hidden_lag is not None:
        return Score(rows_answered(kernels, patterns), whole.total, rows_dropped, likelihood, None)
    loss = 0.0
    for part in chunks(len(whole), int(kernels.sizes[kernels.visible].sum())):
        moves = Moves(kernels.psi.on(whole.rows.take(part)))
        loss += float(whole.counts[part] @ conditionals(moves, moves.at(theta).compute())[0])
    pseudo = -loss / whole.total if len(whole) else None
    return Score(patterns.total, whole.total, rows_dropped, likelihood, pseudo)
