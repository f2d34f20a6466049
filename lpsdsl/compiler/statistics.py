"""Which variables each weight's statistic is made of, for callers that need not know how terms are stored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.compiler.columns import Columns, left_packed
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.compiler.weights import WeightMap
from lpsdsl.elimination.ordering import connected_groups, edges_of, graph_of
from lpsdsl.schema import with_role
from lpsdsl.symbolic.ragged import stacked


class Statistics:
    """Arrays are by entry of θ, unless they say otherwise. A table's row counts as a product of all its variables."""

    def __init__(self, columns: Columns, weights: WeightMap, total_factors: Sequence[TotalFactor]) -> None:
        self._total_factors = total_factors
        self._columns, self._weights, self._variables = columns, weights, columns.basis.variables
        self._hidden = with_role(self._variables, "hidden")
        self._modelled = with_role(self._variables, "visible", "hidden")

    def _factors_of(self, variables: Ints) -> Flags:
        return self._columns.of(variables)[self._columns.monomials]

    def _counts(self, variables: Ints) -> Ints:
        """How many of these variables each monomial holds, and then each row of a table."""
        is_theirs = self._columns.of(variables)
        tabled = (
            is_theirs[t.cofactors].sum(axis=1) + np.isin(t.total.variables, variables).sum()
            for t in self._total_factors
        )
        return np.concatenate([is_theirs[self._columns.monomials].sum(axis=1), *tabled])

    def _most(self, by_monomial: Ints) -> Ints:
        most = np.zeros(self._weights.size, np.intp)
        np.maximum.at(most, self._weights.weight, by_monomial[self._weights.monomial])
        return most

    def degrees(self, variables: Ints) -> Ints:
        """The most of these variables that one product of the statistic has."""
        return self._most(self._counts(variables))

    @cached_property
    def orders(self) -> Ints:
        """The degree in the visible and hidden variables: 1 for a main effect, 2 for a coupling."""
        return self.degrees(self._modelled)

    def scopes(self, flagged: Flags) -> Ints:
        """The distinct sets of variables that the flagged statistics multiply, totals aside, as rows padded with -1."""
        monomials = stacked([self._columns.monomials, *(factor.cofactors for factor in self._total_factors)])
        scopes = np.append(self._columns.owners, -1)[monomials[self._weights.monomial[flagged[self._weights.weight]]]]
        return scopes[distinct_rows(scopes)[0]]

    def every_product(self, holds: Callable[[Ints], Flags]) -> Flags:
        """The weights whose products all pass a test, which takes their variables as rows padded with -1."""
        scopes, tabled = self._columns.scopes, (0, self._weights.monomial_count - len(self._columns.scopes))
        passed = holds(scopes)
        passed, failed = np.pad(passed, tabled), np.pad((scopes[:, 0] >= 0) & ~passed, tabled, constant_values=True)
        return (self._most(passed.astype(np.intp)) > 0) & (self._most(failed.astype(np.intp)) == 0)

    def tabulated(self, variables: Ints) -> Flags:
        """By listed variable: whether statistics can tell all its states apart, as a score's value alone cannot."""
        return np.diff(self._columns.starts)[variables] >= [self._variables[v].domain.size - 1 for v in variables]

    @cached_property
    def is_forest(self) -> bool:
        """Whether the graph that joins the variables of each product has no cycle."""
        edges = edges_of(self._columns.scopes)
        graph = graph_of(range(len(self._variables)), edges)
        return not self._total_factors and len(edges) + len(list(connected_groups(graph))) == len(graph)

    @cached_property
    def main_effects(self) -> tuple[Ints, Floats]:
        """By basis column: the weight whose statistic is a multiple of it alone (or -1), and that multiple."""
        monomials = self._columns.monomials
        single = np.flatnonzero((monomials[:, 0] >= 0) & (monomials[:, 1:] < 0).all(axis=1))
        owner, multiple = np.full(self._columns.count + 1, -1), np.ones(self._columns.count + 1)
        owner[monomials[single, 0]], multiple[monomials[single, 0]] = (a[single] for a in self._weights.sole_weight)
        return owner, np.where(owner < 0, 1.0, multiple)

    def redundant(self, among: Flags) -> Flags:
        """The weights whose statistics are sums of those of others `among` them, whatever the data."""
        flags = np.zeros(len(among), bool)
        if self._weights.plain or not among.any():
            return flags
        from scipy.sparse.linalg import lsqr

        varying = np.flatnonzero(self._counts(self._modelled))
        matrix = self._weights.matrix[:, varying].tocsr()[np.flatnonzero(among)]
        probe = np.random.default_rng(0).standard_normal(matrix.shape[0])
        solution, stop = lsqr(matrix, probe, atol=1e-13, btol=1e-13, iter_lim=2_000)[:2]
        if stop < 3:
            flags[among] = np.abs(probe - matrix @ solution) > 1e-7
        return flags

    @cached_property
    def label_free_weights(self) -> Flags:
        """The weights that no relabelling of hidden states can change.

        Flipping a spin only changes signs, but any other relabelling moves part of w · x · h into x's own weight.
        """
        monomials, hidden = self._columns.monomials, self._factors_of(self._hidden)
        not_spins = np.array([v for v in self._hidden if self._variables[v].domain.kind != "spin"], np.intp)
        shifting, moved = self._factors_of(not_spins).any(axis=1), hidden.sum(axis=1) > 0
        if shifting.any():
            rests = np.full_like(monomials[shifting], -1)
            packed = left_packed(monomials[shifting], ~hidden[shifting] & (monomials[shifting] >= 0))
            rests[:, : packed.shape[1]] = packed
            rank = distinct_rows(np.concatenate([monomials, rests]))[1]
            moved |= np.isin(rank[: len(monomials)], rank[len(monomials) :]) & (monomials[:, 0] >= 0)
        # A relabelling can move any part of a table over a hidden total into the weights of its other variables.
        tabled = self._counts(self._hidden)[len(monomials) :] > 0
        moved |= self._factors_of(self._mixed_by_totals).any(axis=1)
        return self._most(np.append(moved, tabled).astype(np.intp)) == 0

    @property
    def _mixed_by_totals(self) -> Ints:
        mixed = (t.total.variables for t in self._total_factors if np.isin(t.total.variables, self._hidden).any())
        return np.concatenate([np.zeros(0, np.intp), *mixed])

    @cached_property
    def label_free_nodes(self) -> Flags:
        """By variable: whether its strength is free of hidden labels, as it is unless a larger product mixes in."""
        monomials = self._columns.monomials
        mixing = monomials[self._factors_of(self._hidden).any(axis=1) & ((monomials >= 0).sum(axis=1) > 2)]
        free = np.ones(len(self._variables), bool)
        free[self._mixed_by_totals] = False
        free[self._hidden] = free[self._columns.owners[mixing[mixing >= 0]]] = False
        return free
