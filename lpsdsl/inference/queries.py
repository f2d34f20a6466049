"""Marginal and conditional probabilities: one joint table, or each variable's own on many rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows, sums_by
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Marginal
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.inference.evidence import by_open_cells, cell_count, completion_counts, is_exact, opened, table_rows
from lpsdsl.inference.expectation import Conditioned, Weighted
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.progress import task
from lpsdsl.sampling.chains import Chains
from lpsdsl.symbolic.ragged import fan_out

MAX_CELLS, MAX_SAMPLED_CELLS = 1 << 20, 1 << 12
_DRAWS, _FEWEST_DRAWS_EACH = 64_000, 400
# Each row may need a sum of its own, with its moments, so posteriors get a smaller budget of exact terms.
_COST_OF_MARGINS = 16


@dataclass(frozen=True, eq=False)
class ProbabilityTable:
    """The probability of each of `rows`, which run through the states of `variables`."""

    variables: Ints
    rows: Rows
    probability: Floats
    se: Floats
    warnings: tuple[LpsdslWarning, ...] = ()

    @property
    def exact(self) -> bool:
        return not self.se.any()


@dataclass(frozen=True, eq=False)
class Posteriors:
    """`chances` is (the states of each of `variables` in turn, rows); `se` is each row's largest error."""

    variables: Ints
    chances: Floats
    se: Floats
    warnings: tuple[LpsdslWarning, ...] = ()


def query(
    kernels: Kernels, theta: Floats, variables: Ints, evidence: Rows, rng: np.random.Generator
) -> ProbabilityTable:
    """The joint table of `variables`, given one row of evidence that leaves them open."""
    cells = cell_count(kernels, variables)
    kernels.space.require_possible(evidence)
    rest = kernels.summing(np.setdiff1d(evidence.open_variables, variables))
    exact = cells <= MAX_CELLS and is_exact(rest, cells)
    if not exact and cells > MAX_SAMPLED_CELLS:
        raise FitError(
            f"that table is over the limit of {MAX_CELLS:,} cells, or of {MAX_SAMPLED_CELLS:,} where it must be "
            "sampled; ask for fewer variables"
        )
    rows = table_rows(kernels, evidence, variables)
    if exact:
        parts = chunks(cells, len(kernels.variables), 1 << 22)
        logs = np.concatenate([rest.on(rows.take(part)).at(theta).values for part in parts])
        weights = np.exp(logs - logs.max())
        return ProbabilityTable(variables, rows, weights / weights.sum(), np.zeros(cells))

    def table(draws: Weighted) -> Floats:
        cell = np.ravel_multi_index(tuple(draws.rows.states[:, variables].T), tuple(kernels.sizes[variables]))
        return sums_by(cell, draws.weights, cells)

    expected = Conditioned(kernels, theta, evidence, rng, variables).expect(table, _DRAWS)
    # A cell that no draw fell in is not known to be empty, unless it is impossible.
    se = np.maximum(expected.se, expected.resolution) * kernels.space.can_fill(rows)
    return ProbabilityTable(variables, rows, expected.mean, se, expected.warnings)


def posteriors(
    kernels: Kernels, theta: Floats, rows: Rows, rng: np.random.Generator, wanted: Ints | None = None
) -> Posteriors:
    """Each row's distribution of the `wanted` variables, by default those that some row leaves open.

    Rows must hold the given variables.
    """
    first, rank = distinct_rows(rows.states)
    rows, variables = rows.take(first), rows.open_variables if wanted is None else wanted
    kernels.space.require_possible(rows)
    question = _Marginals(kernels, theta, variables, rng)
    chances, se = np.zeros((len(question.owners), len(rows))), np.zeros(len(rows))
    missing = rows.states[:, kernels.visible] == MISSING
    listed = (completion_counts(kernels, rows) <= budget().completions) & kernels.has_psi

    def sum_where_cheap(rest: Ints, surcharge: int) -> Ints:
        """Returns the rows that are left."""
        left = np.zeros(len(rest), bool)
        with task("summing over missing cells", len(rest)) as advance:
            for group, marginal in by_open_cells(kernels, rows.take(rest)):
                if not is_exact(marginal, surcharge * len(rest)):
                    left[group] = True
                    continue
                for part, part_chances in question.summed(marginal, rows.take(rest[group])):
                    chances[:, rest[group[part]]] = part_chances
                    advance(part_chances.shape[1])
        return rest[left]

    which = sum_where_cheap(np.flatnonzero(~listed), _COST_OF_MARGINS)
    if len(which) and (missing[which] == missing[which[0]]).all():
        # For rows with the same gaps, the sampler would take this very sum to draw from.
        which = sum_where_cheap(which, 1)
    warnings: tuple[LpsdslWarning, ...] = ()
    for group, watched in ((np.flatnonzero(listed), None), (which, variables)):
        if len(group):
            conditioned = Conditioned(kernels, theta, rows.take(group), rng, watched)
            draws = max(_DRAWS, _FEWEST_DRAWS_EACH * len(group))
            for part, expected in conditioned.expect_each(question, draws, len(chances)):
                piece = rows.take(group[part])
                is_open = piece.states.T[question.owners] == MISSING
                chances[:, group[part]] = np.where(is_open, expected.mean, question.indicators(piece))
                se[group[part]] = np.maximum((expected.se * is_open).max(axis=0), len(piece) * expected.resolution)
                warnings = expected.warnings
    return Posteriors(variables, chances.clip(0, 1)[:, rank], se[rank], warnings)


class _Marginals:
    """The question of each variable's distribution. Arrays are (the states of each of `variables` in turn, rows)."""

    def __init__(self, kernels: Kernels, theta: Floats, variables: Ints, rng: np.random.Generator) -> None:
        self._kernels, self._theta, self._variables, self._rng = kernels, theta, variables, rng
        places, self._states = fan_out(kernels.sizes[variables])
        self.owners = variables[places]

    def __call__(self, draws: Weighted) -> Floats:
        total = np.zeros((len(self.owners), draws.sources))
        parts = self.summed(self._kernels.psi, draws.rows) if draws.listed else self._conditionals(draws.rows)
        for part, chances in parts:
            add_segment_sums(chances, draws.weights[part], draws.source[part], total)
        return total

    def indicators(self, rows: Rows) -> Floats:
        return (rows.states.T[self.owners] == self._states[:, None]).astype(float)

    def summed(self, marginal: Marginal, rows: Rows) -> Iterator[tuple[slice, Floats]]:
        """Exactly, for rows that leave open what the marginal sums."""
        for part in chunks(len(rows), int(marginal.summation.width) + len(self.owners), 1 << 21):
            chances = self.indicators(piece := rows.take(part))
            for inner, posterior in marginal.on(piece).at(self._theta).posteriors():
                for variable, table in posterior.marginals().items():
                    chances[self.owners == variable, inner] = table
            yield part, chances

    def _conditionals(self, rows: Rows) -> Iterator[tuple[slice, Floats]]:
        """Given all other cells of each draw. That has the mean of the drawn states, with less noise."""
        for part in chunks(len(rows), len(self.owners)):
            piece = rows.take(part)
            chains = Chains(self._kernels, self._theta, opened(self._kernels, piece, self._variables), self._rng, piece)
            yield part, chains.gibbs.conditionals(chains)
