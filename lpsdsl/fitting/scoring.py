"""How well known weights account for some data."""

from __future__ import annotations

from dataclasses import dataclass

from lpsdsl.arrays import Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.risk import pseudo_likelihood
from lpsdsl.fitting.missing import rows_answered
from lpsdsl.patterns import Patterns


@dataclass(frozen=True)
class Score:
    """`pseudo` is the mean log-pseudo-likelihood of the `complete` rows, if there are any."""

    n: float
    complete: float
    pseudo: float | None


def score(kernels: Kernels, theta: Floats, patterns: Patterns) -> Score:
    if kernels.structure.hidden_lag is not None:
        complete = float(patterns.counts @ ~kernels.incomplete(patterns.rows))
        return Score(rows_answered(kernels, patterns), complete, None)
    loss, complete = Sample(kernels, patterns).summed(_pseudo_loss, theta)
    return Score(patterns.total, round(complete, 6), -loss / complete if complete else None)


def _pseudo_loss(block: Sample, theta: Floats) -> tuple[float, float]:
    """The total over the complete rows, and their number."""
    kernels, loss = block.kernels, 0.0
    rows, counts = block.patterns.rows.take(~block.incomplete), block.patterns.counts[~block.incomplete]
    for part in chunks(len(rows), int(kernels.sizes[kernels.visible].sum())):
        piece = Sample.of_block(kernels, Patterns(rows.take(part), counts[part]))
        loss += piece.n * pseudo_likelihood(piece).at(theta).value
    return loss, float(counts.sum())
