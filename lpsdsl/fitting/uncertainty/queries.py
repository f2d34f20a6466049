"""`query --intervals`: the sampling error of each probability in a table."""

from __future__ import annotations

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.fitting.derived import Probabilities
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.uncertainty.probabilities import with_errors
from lpsdsl.inference.expectation import Conditioned, Weighted
from lpsdsl.inference.queries import ProbabilityTable
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.patterns import Rows

MOST_GRADIENT_ENTRIES = 1 << 25
_DRAWS = 32_000


def query_intervals(
    kernels: Kernels, record: FitRecord, table: ProbabilityTable, evidence: Rows, rng: np.random.Generator
) -> Probabilities:
    """For the table that `query` gave on this row of evidence."""
    chances, cells = table.probability, len(table.probability)
    if cells * kernels.size > MOST_GRADIENT_ENTRIES:
        most = MOST_GRADIENT_ENTRIES // kernels.size
        raise FitError(f"with {kernels.size:,} weights, --intervals takes up to {most:,} cells; ask for fewer")
    if not table.exact:
        conditioned = Conditioned(kernels, record.theta, evidence, rng, kernels.modelled)
        first, second = (_sampled_gradient(conditioned, table) for _ in range(2))
        return with_errors(record, chances, first, second_draw=second)
    rest = kernels.summing(np.setdiff1d(evidence.open_variables, table.variables))
    parts = list(chunks(cells, len(kernels.variables), 1 << 22))
    slopes = np.hstack([rest.on(table.rows.take(part)).at(record.theta).whole_jacobian() for part in parts])

    def at(thetas: Floats) -> Floats:
        batch, answers = rest.on(table.rows), np.empty((len(thetas), cells))
        for row, theta in zip(answers, progress.track("Summing the replicates", thetas), strict=True):
            logs = batch.at(theta).values
            row[:] = np.exp(logs - np.logaddexp.reduce(logs))
        return answers

    replicates = record.bootstrap.requested if record.bootstrap else 100 * bool(record.survey and record.survey.scale)
    terms = (rest.summation.cost + len(kernels.variables)) * cells * replicates
    gradient = chances * (slopes - (slopes @ chances)[:, None])
    # Too many replicates go through the gradient, instead of being summed one by one.
    return with_errors(record, chances, gradient, at if terms <= budget().most_terms_in_all else None)


def _sampled_gradient(conditioned: Conditioned, table: ProbabilityTable) -> Floats:
    """The covariance of ϕ with each cell's indicator."""
    kernels, theta, cells = conditioned.kernels, conditioned.theta, len(table.probability)

    def question(draws: Weighted) -> Floats:
        """Σ weight · ϕ in each cell, and last Σ weight."""
        cell = np.ravel_multi_index(
            tuple(draws.rows.states[:, table.variables].T), tuple(kernels.sizes[table.variables])
        )
        sums = np.zeros((kernels.size, cells))
        for part, jacobian in kernels.joint.on(draws.rows).at(theta).jacobian():
            add_segment_sums(jacobian, draws.weights[part], cell[part], sums)
        return np.vstack([sums, np.bincount(cell, draws.weights, cells)])

    expected = conditioned.expect(question, _DRAWS).mean
    sums, shares = expected[:-1], expected[-1]
    # A cell that no draw fell in has a gradient, but nothing is known of it.
    return np.where(shares > 0, sums - np.outer(sums.sum(axis=1), shares), np.nan)
