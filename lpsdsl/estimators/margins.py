"""The one- and two-way margins of the visible variables, and how tables over them map to weights."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, Refusal
from lpsdsl.estimators.objective import Sample
from lpsdsl.inference.evidence import blank
from lpsdsl.patterns import MISSING, Patterns
from lpsdsl.symbolic.basis import canonical_basis

MAX_CATEGORIES = 5_000
_MOST_DENSE_CATEGORIES = 400


def has_small_margins(kernels: Kernels) -> bool:
    return bool(kernels.sizes[kernels.visible].sum() <= MAX_CATEGORIES)


class Margins:
    """A category is one state of one visible variable. Terms are the discrete basis columns, then the constant."""

    def __init__(self, sample: Sample) -> None:
        self.sample, self.kernels = sample, sample.kernels
        sizes = self.kernels.sizes[self.kernels.visible]
        self.starts = np.cumsum([0, *sizes])
        self.variable: Ints = np.repeat(self.kernels.visible, sizes)
        self._terms = int(self.kernels.structure.basis.offsets[-1]) + 1

    @cached_property
    def joint(self) -> Floats:
        """The share of the rows that are in both of two categories. Its diagonal holds the one-way margins."""
        return self.sample.summed(_joint_counts, self.starts) / self.sample.n

    def by_variable(self, table: Floats) -> Floats:
        """Each row of a (categories, any) table becomes the sum of those of its variable."""
        return np.add.reduceat(table, self.starts[:-1]).repeat(np.diff(self.starts), axis=0)

    @property
    def has_empty_cells(self) -> bool:
        sizes = np.diff(self.starts)
        return bool(np.count_nonzero(self.joint == 0) > sizes @ (sizes - 1))

    @cached_property
    def _indicators(self) -> Any:
        """Each category's indicator as a combination of terms: a (terms, categories) matrix."""
        basis, matrix = self.kernels.structure.basis, np.zeros((self._terms, len(self.variable)))
        for variable, start in zip(self.kernels.visible, self.starts, strict=False):
            table = canonical_basis(basis.variables[variable].domain)
            # A `potts` variable has a column for every state, and needs no constant.
            terms = [*range(basis.offsets[variable], basis.offsets[variable + 1]), -1][: len(table)]
            square = np.c_[table, np.ones(len(table))][:, : len(table)]
            matrix[terms, start : start + len(table)] = np.linalg.inv(square).round(12)
        if len(self.variable) <= _MOST_DENSE_CATEGORIES:
            return matrix
        from scipy.sparse import csr_array

        return csr_array(matrix)

    @cached_property
    def _places(self) -> tuple[Ints, Ints, Ints]:
        """The monomials of one or two discrete columns, and the two terms of each."""
        monomials = np.pad(self.kernels.structure.expansion.monomials, ((0, 0), (0, 3)), constant_values=-1)
        plain = np.flatnonzero((monomials[:, 0] >= 0) & (monomials[:, 2] < 0) & (monomials.max(1) < self._terms - 1))
        return plain, monomials[plain, 0], monomials[plain, 1]

    def empty_cells(self, unpenalised: Flags) -> tuple[Flags, Floats]:
        """The weights that run to infinity, and a direction in which they do.

        That happens where the indicator of an empty cell is a sum of `unpenalised` statistics:
        lowering it without end harms no row.
        """
        plain, first, second = self._places
        owner, coefficient = self.kernels.weights.sole_weight
        owner, coefficient = owner[plain], coefficient[plain]
        usable = (owner >= 0) & np.append(unpenalised, False)[owner]
        lacking = np.ones((self._terms, self._terms), np.float32)
        lacking[first[usable], second[usable]] = lacking[second[usable], first[usable]] = lacking[-1, -1] = 0
        reach = abs(self._indicators).astype(np.float32)
        empty = self.joint == 0
        if self.sample.has_gaps:
            # A cell is not empty just because one of its variables is never answered beside the other's state.
            telling = (self.by_variable(self.joint) > 0) | empty.diagonal()
            empty &= telling & telling.T
        singles = empty.diagonal() & (reach.T @ lacking[:, -1] == 0)
        pairs = empty & (self.variable[:, None] < self.variable) & (reach.T @ (reach.T @ lacking).T == 0)
        if self.kernels.space.restricted:
            # A cell that the rules keep empty holds no mass to be rid of.
            singles[singles] = self._can_occur(np.argwhere(singles).repeat(2, axis=1))
            pairs[pairs] = self._can_occur(np.argwhere(pairs))
        flags, direction = np.zeros(len(unpenalised), bool), np.zeros(len(unpenalised))
        flags[owner[usable & (self._by_monomial(reach, singles, pairs) > 0)]] = True
        lowered = self._by_monomial(self._indicators, singles, pairs & ~singles & ~singles[:, None])
        direction[owner[usable]] = -lowered[usable] / coefficient[usable]
        return flags, direction

    def _can_occur(self, categories: Ints) -> Flags:
        """For each pair of categories, whether some possible row is in both."""
        state = np.arange(len(self.variable)) - np.repeat(self.starts[:-1], np.diff(self.starts))
        possible = np.empty(len(categories), bool)
        for part in chunks(len(categories), len(self.kernels.variables), 1 << 22):
            rows = blank(self.kernels, part.stop - part.start)
            np.put_along_axis(rows.states, self.variable[categories[part]], state[categories[part]], axis=1)
            possible[part] = self.kernels.space.can_fill(rows)
        return possible

    def _by_monomial(self, indicators: Any, singles: np.ndarray, pairs: np.ndarray) -> Floats:
        """Σ singles[a] + Σ pairs[a, b] over categories a < b, as coefficients of the monomials in `_places`."""
        by_terms = (indicators @ (indicators @ pairs.astype(indicators.dtype)).T).T
        by_terms[:, -1] += by_terms[-1] + indicators @ singles.astype(indicators.dtype)
        return by_terms[self._places[1:]]

    def linked(self, method: str) -> Flags:
        """Which pairs of categories the model couples. Each coupled pair and variable must have a whole table."""
        kernels, structure = self.kernels, self.kernels.structure
        scopes = np.append(structure.basis.owners, -1)[structure.expansion.monomials]
        orders = (scopes >= 0).sum(axis=1)
        obstacles = {
            "hidden variables": len(kernels.hidden) > 0,
            "given variables": len(kernels.given) > 0,
            "functions of a total": len(structure.tables) > 0,
            "impossible rows": kernels.space.restricted,
            "terms of three or more variables": orders.max(initial=0) > 2,
            "fixed weights": kernels.size < len(structure.fixed),
            "priors": any(family.prior for family in structure.families),
            f"more than {MAX_CATEGORIES:,} states over all its variables": len(self.variable) > MAX_CATEGORIES,
        }
        for obstacle, present in obstacles.items():
            if present:
                raise self.refusal(method, f"is a closed form for plain pairwise models, and this one has {obstacle}")
        coupled = np.zeros((len(kernels.variables),) * 2, bool)
        coupled[tuple(scopes[orders == 2, :2].reshape(-1, 2).T)] = True
        widths = kernels.sizes - 1
        needed = int(widths.sum() + widths @ coupled @ widths)
        if not needed == kernels.size == np.count_nonzero(orders):
            cause = "needs one untied weight for each level of each variable and of each coupled pair"
            raise self.refusal(method, f"{cause}: {needed:,} here, where the model has {kernels.size:,}")
        return coupled[self.variable][:, self.variable]

    def refusal(self, method: str, cause: str) -> Refusal:
        serving = "pl" if self.kernels.space.connected and self.kernels.has_psi else "auto"
        return Refusal(method, cause, f"Use `--method {serving}`")

    def weights_for(self, singles: Floats, pairs: Floats) -> Floats:
        """The θ whose log q is Σ singles[a] + Σ pairs[a, b] over categories a < b, up to a constant."""
        plain, by_monomial = self._places[0], self._by_monomial(self._indicators, singles, pairs)
        weights = self.kernels.weights
        if weights.plain:
            owner, coefficient = weights.sole_weight
            return (by_monomial / coefficient[plain])[np.argsort(owner[plain])]
        from scipy.sparse.linalg import splu

        try:
            return splu(weights.matrix[:, plain].T.tocsc()).solve(by_monomial)
        except RuntimeError:
            raise FitError(
                "some statistics are sums of others, so no closed form gives their weights. Use `pl`"
            ) from None


def _joint_counts(block: Sample, starts: Ints) -> Floats:
    patterns, joint = block.patterns, np.zeros((starts[-1], starts[-1]))
    for part in chunks(len(patterns), starts[-1], 1 << 20):
        states = patterns.rows.states[part, block.kernels.visible]
        present = np.zeros((len(states), starts[-1]))
        roots = np.sqrt(patterns.counts[part, None]) * (states != MISSING)
        np.put_along_axis(present, starts[:-1] + np.maximum(states, 0), roots, axis=1)
        joint += present.T @ present
    return joint


def _rows_by_total(block: Sample, number: int) -> Ints:
    total = block.kernels.total_factors[number].total
    return np.bincount(total.positions(block.patterns.rows), minlength=total.size)


def _rows_lacking(patterns: Patterns, variables: Ints) -> int:
    return int((patterns.rows.states[:, variables] == MISSING).any(axis=1).sum())


def empty_cells(sample: Sample, unpenalised: Flags) -> tuple[Flags, Floats]:
    """The `unpenalised` weights that run to infinity for want of rows, and a direction in which they do."""
    (in_margins, lowering), (in_tables, more) = _empty_margins(sample, unpenalised), _empty_totals(sample, unpenalised)
    return in_margins | in_tables, lowering + more


def unseen_cells(sample: Sample, unpenalised: Flags) -> Flags:
    """As `empty_cells`, for data with missing cells. An incomplete row may yet fill a cell, though it rarely does."""
    affordable = unpenalised.any() and has_small_margins(sample.kernels)
    return Margins(sample).empty_cells(unpenalised)[0] if affordable else np.zeros(len(unpenalised), bool)


def _empty_totals(sample: Sample, unpenalised: Flags) -> tuple[Flags, Floats]:
    """The weights of tables whose statistic is at its least on every row, or at its greatest."""
    kernels, direction = sample.kernels, np.zeros(len(unpenalised))
    for number, factor in enumerate(kernels.total_factors):
        if factor.tables and not sample.patterns.summed(_rows_lacking, factor.total.variables):
            owners, coefficients = kernels.weights.sole_weight
            owner, coefficient = owners[factor.terms], coefficients[factor.terms]
            can_occur = factor.total.reachable & (True if factor.allowed is None else factor.allowed)
            values, seen = factor.values[:, can_occur], factor.values[:, sample.summed(_rows_by_total, number) > 0]
            side = (seen.min(axis=1) == values.max(axis=1)) * 1.0 - (seen.max(axis=1) == values.min(axis=1))
            lone = np.append(unpenalised, False)[owner] & (factor.cofactors < 0).all(axis=1) & (side != 0)
            direction[owner[lone]] = side[lone] / (coefficient[lone] * np.ptp(values[lone], axis=1))
    return direction != 0, direction


def _empty_margins(sample: Sample, unpenalised: Flags) -> tuple[Flags, Floats]:
    """`Margins.empty_cells`, skipped where it can find nothing or would not fit in memory."""
    if unpenalised.any() and has_small_margins(sample.kernels) and not sample.has_gaps:
        coupled = (sample.kernels.statistics.degrees(sample.kernels.visible)[unpenalised] > 1).any()
        if coupled or not sample.pilot.has_every_state:
            # A cell that a subsample fills is not empty.
            margins = Margins(sample)
            if (not sample.is_long or Margins(sample.pilot).has_empty_cells) and margins.has_empty_cells:
                return margins.empty_cells(unpenalised)
    return np.zeros(len(unpenalised), bool), np.zeros(len(unpenalised))
