"""Marginal and conditional probabilities: one joint table, or each variable's own on many rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows, sums_by
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Marginal
from lpsdsl.elimination import Summation
from lpsdsl.errors import FitError, LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference.completions import completion_counts
from lpsdsl.inference.expectation import Conditioned, Weighted
from lpsdsl.inference.strata import add_segment_sums
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.progress import task
from lpsdsl.sampling.chains import Chains
from lpsdsl.symbolic.basis import canonical_basis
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
    cells = known.cell_count(kernels, variables)
    kernels.space.require_possible(evidence)
    rest = known.summing(kernels, np.setdiff1d(evidence.open_variables, variables))
    exact = cells <= MAX_CELLS and known.is_exact(rest, cells)
    if not exact and cells > MAX_SAMPLED_CELLS:
        raise FitError(
            f"that table is over the limit of {MAX_CELLS:,} cells, or of {MAX_SAMPLED_CELLS:,} where it must be "
            "sampled; ask for fewer variables"
        )
    rows = known.table_rows(kernels, evidence, variables)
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
    se = np.maximum(expected.se, 1 / expected.draws if expected.draws else 0.0) * kernels.space.can_fill(rows)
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
    slots = _Slots(kernels, variables)
    chances, se = np.zeros((slots.count, len(rows))), np.zeros(len(rows))
    missing = rows.states[:, kernels.visible] == MISSING
    listed = (completion_counts(kernels, rows) <= budget().completions) & kernels.has_psi

    def sum_where_cheap(rest: Ints, surcharge: int) -> Ints:
        """Returns the rows that are left."""
        left = np.zeros(len(rest), bool)
        with task("summing over missing cells", len(rest)) as advance:
            for group, marginal in known.by_open_cells(kernels, rows.take(rest)):
                if not known.is_exact(marginal, surcharge * len(rest)):
                    left[group] = True
                    continue
                for part, part_chances in _Margins(marginal, slots).on(rows.take(rest[group]), theta):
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
            for part, expected in conditioned.expect_each(_Chances(kernels, theta, slots, rng), draws, slots.count):
                piece = rows.take(group[part])
                is_open = piece.states.T[slots.owners] == MISSING
                chances[:, group[part]] = np.where(is_open, expected.mean, slots.indicators(piece))
                warnings = expected.warnings
                if expected.draws:
                    se[group[part]] = np.maximum((expected.se * is_open).max(axis=0), len(piece) / expected.draws)
    return Posteriors(variables, chances.clip(0, 1)[:, rank], se[rank], warnings)


class _Slots:
    """Numbers the states of some variables, one variable after another."""

    def __init__(self, kernels: Kernels, variables: Ints) -> None:
        sizes = kernels.sizes[variables]
        self.count, self.owners = int(sizes.sum()), np.repeat(variables, sizes)
        self._states = fan_out(sizes)[1]

    def indicators(self, rows: Rows) -> Floats:
        return (rows.states.T[self.owners] == self._states[:, None]).astype(float)


@dataclass(frozen=True, eq=False)
class _Chances:
    """The question of each variable's distribution, as (slots, rows of evidence)."""

    kernels: Kernels
    theta: Floats
    slots: _Slots
    rng: np.random.Generator

    def __call__(self, draws: Weighted) -> Floats:
        total = np.zeros((self.slots.count, draws.sources))
        ways = _Margins(self.kernels.psi, self.slots).on if draws.listed else self._conditionals
        for part, chances in ways(draws.rows, self.theta):
            add_segment_sums(chances, draws.weights[part], draws.source[part], total)
        return total

    def _conditionals(self, rows: Rows, theta: Floats) -> Iterator[tuple[slice, Floats]]:
        """Each variable's distribution given all others. It has the mean of the drawn states, with less noise."""
        owners = self.slots.owners
        for part in chunks(len(rows), len(owners)):
            piece = rows.take(part)
            chains = Chains(self.kernels, theta, known.opened(self.kernels, piece, np.unique(owners)), self.rng, piece)
            yield part, chains.gibbs.conditionals(chains)


class _Margins:
    """A sum that also holds every basis column of every summed variable, whose means give its distribution."""

    def __init__(self, marginal: Marginal, slots: _Slots) -> None:
        basis, summed = marginal.columns.basis, marginal.field_map.summed_monomials
        columns = [c for v in marginal.summed.tolist() for c in range(basis.offsets[v], basis.offsets[v + 1])]
        singles = np.full((len(columns), summed.shape[1]), -1)
        singles[:, 0] = columns
        monomials = np.concatenate([np.append(marginal.columns.ids, -1)[summed], singles])
        first, rank = distinct_rows(monomials)
        tables = {column: basis.table(column) for column in columns}
        problem = replace(marginal.summation.problem, owners=basis.owners, tables=tables, monomials=monomials[first])
        self._marginal, self._slots, self._summation = marginal, slots, Summation(problem)
        self._model_fields = np.concatenate([rank[: len(summed)], np.arange(len(first), problem.field_starts[-1])])
        self._singles = rank[len(summed) :]

    def on(self, rows: Rows, theta: Floats) -> Iterator[tuple[slice, Floats]]:
        marginal, summation = self._marginal, self._summation
        coefficients = marginal.weights.coefficients(theta)
        for part in chunks(len(rows), int(summation.width) + self._slots.count, 1 << 21):
            piece = rows.take(part)
            chances = self._slots.indicators(piece)
            batch, fields = marginal.on(piece), np.zeros((summation.problem.field_starts[-1], len(piece)))
            fields[self._model_fields] = batch.fields(coefficients, slice(None))
            means, start = summation.solve(fields, batch.offsets(slice(None))).means[self._singles], 0
            for variable in marginal.summed.tolist():
                table = canonical_basis(marginal.columns.basis.variables[variable].domain)
                moments = np.vstack([np.ones(len(piece)), means[start : start + table.shape[1]]])
                # A variable with a column for every level has no need of the constant.
                design = np.vstack([np.ones(len(table)), table.T])[-len(table) :]
                chances[self._slots.owners == variable] = np.linalg.solve(design, moments[-len(table) :])
                start += table.shape[1]
            yield part, chances
