"""Statistics with their variables centred and scaled, which no coding of the variables changes.

Each row of a table counts as a further column, of a variable of its own. It is scaled, but has no parts to centre.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import combinations
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.compiler.columns import left_packed
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.patterns import Rows
from lpsdsl.solvers.groups import Groups
from lpsdsl.symbolic.ragged import fan_out, stacked


def _sparse(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)


def _table_variances(kernels: Kernels, rows: Rows, row_shares: Floats, smoothing: float) -> Iterator[Floats]:
    tabled = [factor for factor in kernels.total_factors if factor.tables]
    rows = kernels.unrestricted.space.filled(rows, np.random.default_rng(0)) if tabled else rows
    for factor in tabled:
        total = factor.total
        shares = np.bincount(total.positions(rows), row_shares, total.size) / row_shares.sum()
        variances = (factor.values - (factor.values @ shares)[:, None]) ** 2 @ shares + smoothing * factor.ranges**2
        yield np.where(variances > 0, variances, 1.0)


class ColumnMoments:
    """Each basis column's mean, and the covariances of one variable's columns. Hidden states are equally likely.

    Rows count by their `row_shares`, and each variable's states share a further `smoothing` equally.
    """

    def __init__(self, kernels: Kernels, rows: Rows, row_shares: Floats, smoothing: float) -> None:
        columns = kernels.columns
        count = columns.count + sum(len(factor.terms) for factor in kernels.total_factors)
        self.means = np.zeros(count + 1)
        # The last entries serve the -1 that pads a monomial.
        self._row, self._place = np.zeros((2, count + 1), np.intp)
        blocks, used = [np.ones(1)], 1
        for variable in np.unique(columns.owners).tolist():
            its_columns = np.flatnonzero(columns.owners == variable)
            size = kernels.sizes[variable] or len(rows.reals[variable])
            states = rows.states[:, variable].astype(np.intp)
            shares: Floats = np.bincount(states + 1, row_shares, size + 1)[1:].astype(float)
            if its_columns[0] < columns.discrete_count:
                table = np.column_stack([columns.tables[column] for column in its_columns.tolist()])
                shares = shares + smoothing / size
            else:
                reals = (columns.reals[i] for i in its_columns - columns.discrete_count)
                table = np.column_stack([real.evaluate(rows.reals[variable]) for real in reals])
            shares = shares / shares.sum()
            self.means[its_columns] = shares @ table
            centred = table - self.means[its_columns]
            covariance = (centred.T * shares) @ centred
            constant = np.flatnonzero(np.ptp(table[shares > 0], axis=0) == 0)
            constant_values = self.means[its_columns[constant]]
            covariance[constant, constant] = np.where(constant_values == 0, 1.0, constant_values**2)
            self._row[its_columns] = used + len(its_columns) * np.arange(len(its_columns))
            self._place[its_columns] = np.arange(len(its_columns))
            blocks.append(covariance.ravel())
            used += covariance.size
        self._row[columns.count : count] = used + np.arange(count - columns.count)
        self._covariances = np.concatenate([*blocks, *_table_variances(kernels, rows, row_shares, smoothing)])

    def covariances(self, first: Ints, second: Ints) -> Floats:
        """Between centred monomials of the same variables."""
        return self._covariances[self._row[first] + self._place[second]].prod(axis=1)


class LeadingTerms:
    """Each weight's products of the highest order, as entries (`weight`, `monomial`, `coefficient`)."""

    def __init__(self, kernels: Kernels) -> None:
        weights, columns = kernels.weights, kernels.columns
        self._all, self._monomials = weights.matrix.tocsr(), columns.monomials
        further = np.arange(weights.monomial_count - len(columns.monomials))
        if len(further):
            tabled = np.c_[stacked([factor.cofactors for factor in kernels.total_factors]), columns.count + further]
            self._monomials = stacked([columns.monomials, left_packed(tabled, tabled >= 0)])
        scopes = np.concatenate([columns.owners, len(kernels.variables) + further, [-1]])[self._monomials]
        modelled = ((scopes >= 0) & ~np.isin(scopes, kernels.given)).any(axis=1)
        self._lengths = (self._monomials >= 0).sum(axis=1)
        order = (self._lengths * modelled)[weights.monomial]
        self.order = np.zeros(kernels.size, np.intp)
        np.maximum.at(self.order, weights.weight, order)
        top = order == self.order[weights.weight]
        self.weight, self.monomial, self.coefficient = (
            array[top] for array in (weights.weight, weights.monomial, weights.coefficient)
        )
        self.variables: Ints = scopes[self.monomial]
        self.scope = distinct_rows(scopes)[1][self.monomial]

    def groups(self, flags: Flags, tied_apart: bool = True) -> Groups:
        """One group for each set of variables. Weights that are tied across several sets get one each, or share one."""
        key = np.zeros(len(flags), np.intp)
        key[self.weight] = self.scope
        tied = np.unique(self.weight[key[self.weight] != self.scope])
        key[tied] = len(self._monomials) + tied * tied_apart
        distinct, rank = np.unique(key[flags], return_inverse=True)
        of = np.full(len(flags), len(distinct))
        of[flags] = rank
        return Groups(of, len(distinct))

    def owners(self, allowed: Flags) -> Any:
        """(monomials, θ): how much of a weight adds one unit of a monomial, and else only lower ones."""
        alone = np.flatnonzero((np.bincount(self.weight)[self.weight] == 1) & allowed[self.weight])
        alone = alone[np.unique(self.monomial[alone], return_index=True)[1]]
        return _sparse(1 / self.coefficient[alone], self.monomial[alone], self.weight[alone], self._all.shape[::-1])

    def _parts(self, means: Floats) -> tuple[Floats, Ints, Ints]:
        """Π(column - mean) of each monomial, in those of the model's monomials that it contains."""
        monomials, count = self._monomials, len(self._monomials)
        wholes, parts, factors = [np.arange(count)], [monomials], [np.ones(count)]
        sizes = np.unique(self._lengths[self._lengths > 0]).tolist()
        for length in sizes:
            whole = np.flatnonzero(self._lengths == length)
            for kept in (list(kept) for size in sizes if size < length for kept in combinations(range(length), size)):
                part = np.full((len(whole), monomials.shape[1]), -1, monomials.dtype)
                part[:, : len(kept)] = monomials[whole][:, kept]
                wholes.append(whole)
                parts.append(part)
                factors.append(np.delete(-means[monomials[whole, :length]], kept, axis=1).prod(axis=1))
        first, rank = distinct_rows(np.concatenate(parts))
        known = first[rank] < count
        return np.concatenate(factors)[known], np.concatenate(wholes)[known], first[rank][known]

    def centring(self, means: Floats, owners: Any) -> tuple[Any, Any]:
        """N such that (I + N) maps centred weights to θ; and which weights (columns) each weight (row) contains."""
        square = (len(self._monomials), len(self._monomials))
        factors, wholes, parts = self._parts(means)
        top = _sparse(self.coefficient, self.weight, self.monomial, self._all.shape)
        lacking = top @ _sparse(factors, wholes, parts, square) - self._all
        total = step = lacking @ owners
        for _ in range(int(self.order.max()) - 2):
            lacking = lacking - step @ self._all
            step = lacking @ owners
            total = total + step
        proper = wholes != parts
        contains = _sparse(np.ones(int(proper.sum())), wholes[proper], parts[proper], square)
        return total.T.tocsr(), abs(top) @ contains @ abs(owners)

    def whitening(self, moments: ColumnMoments, blocks: Groups) -> tuple[Any, Any]:
        """W such that Wᵀ · covariance · W is the identity in each block, and its inverse."""
        size = len(blocks.of)
        keys = distinct_rows(np.column_stack([blocks.of[self.weight], self.scope]))[1]
        order, lengths = np.argsort(keys, kind="stable"), np.bincount(keys)
        first, offset = fan_out(lengths[keys])
        second = order[(np.cumsum(lengths) - lengths)[keys[first]] + offset]
        terms = self.coefficient[first] * self.coefficient[second]
        terms *= moments.covariances(self._monomials[self.monomial[first]], self._monomials[self.monomial[second]])
        gram = _sparse(terms, self.weight[first], self.weight[second], (size, size))
        entries = []
        for _, at in blocks.by_size:
            rows, columns = (side.ravel() for side in np.broadcast_arrays(at[:, :, None], at[:, None]))
            covariances = gram[rows, columns].reshape(*at.shape, -1)
            # By way of the correlations, so that the floor does not depend on a covariate's units.
            spreads = np.sqrt(covariances.diagonal(axis1=1, axis2=2))[:, None]
            values, vectors = np.linalg.eigh(covariances / spreads / spreads.mT)
            roots = np.sqrt(np.maximum(values, 1e-10))[:, None]
            inverse, root = ((vectors * roots**power) @ vectors.mT for power in (-1, 1))
            entries.append(((inverse / spreads.mT).ravel(), (root * spreads).ravel(), rows, columns))
        inverse, root, rows, columns = map(np.concatenate, zip(*entries, strict=True))
        return _sparse(inverse, rows, columns, (size, size)), _sparse(root, rows, columns, (size, size))
