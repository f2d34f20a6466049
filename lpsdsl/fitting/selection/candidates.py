"""Which weights a selection may set to zero, which go together, and coordinates for them that no coding changes.

In those coordinates, η, each statistic's variables are centred at their means, and a group's norm is the
standard deviation of its term if the variables were independent with their observed margins.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, did_you_mean, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.solvers.groups import Groups
from lpsdsl.symbolic.ragged import fan_out

# Beyond this many pairs of weights within groups, each weight is scaled on its own.
_MOST_GRAM_ENTRIES = 2e7


def restricted(kernels: Kernels, kept: Flags) -> Kernels:
    """The model with the other entries of θ fixed at zero."""
    fixed = kernels.structure.fixed.copy()
    fixed[kernels.structure.free[~kept]] = 0.0
    return Kernels(replace(kernels.structure, fixed=fixed))


def orders(kernels: Kernels) -> Ints:
    """For each entry of θ, the most visible or hidden variables that one of its products has."""
    modelled = np.append(~np.isin(kernels.columns.owners, kernels.given), False)[kernels.columns.monomials]
    result = np.zeros(kernels.size, np.intp)
    np.maximum.at(result, kernels.weights.weight, modelled.sum(axis=1)[kernels.weights.monomial])
    return result


def _in_families(kernels: Kernels, names: Sequence[str]) -> Flags:
    """The entries of θ that belong to these families, each of which must have some."""
    structure, flags = kernels.structure, np.zeros(kernels.size, bool)
    families = {family.name: family for family in structure.families}
    for name in names:
        if name not in families:
            hint = did_you_mean(name, families) or f"the terms are {some_of(families)}"
            raise FitError(f"--penalize names `{name}`, which is no term of the model; {hint}")
        start, stop = np.searchsorted(structure.free, [families[name].start, families[name].stop])
        if start == stop:
            raise FitError(f"--penalize names `{name}`, all of whose weights are fixed")
        flags[start:stop] = True
    return flags


def _penalised(kernels: Kernels, names: Sequence[str] | None) -> Flags:
    flags = _in_families(kernels, names) if names else orders(kernels) >= 2
    if not flags.any():
        raise FitError(
            "--select has nothing to choose from: no free weight involves two visible or hidden variables. "
            "Add a term such as `pairs(…)`, or name terms with --penalize"
        )
    return flags


class Candidates:
    """θ = `to_theta` @ η. `flags` marks the candidates in both, and `groups` joins those of one set of variables.

    Group `upper[k]` is an interaction that needs the smaller one `lower[k]`. `mean_orders` is by group.
    """

    def __init__(self, sample: Sample, names: Sequence[str] | None) -> None:
        kernels = sample.kernels
        self.flags = _penalised(kernels, names)
        tops, margins = _Tops(kernels), _Margins(sample)
        self.groups = tops.groups(self.flags)
        self.mean_orders = self.groups.sums(orders(kernels).astype(float)) / np.maximum(self.groups.sizes, 1)
        # A main effect that may itself be zeroed cannot absorb what centring moves into it.
        owners = tops.owners(~self.flags | (tops.order > 1))
        self._centring, parts = tops.centring(margins.means, owners)
        # Weights that always stay are whitened too. Were t and t² only scaled, both η could be huge, and the
        # path's wide prior would shrink their effect and leave edges to stand in for it.
        blocks = _blocks(self.groups, tops.groups(~self.flags, tied_apart=False))
        whitening, self._colouring = tops.whitening(margins, blocks)
        self.to_theta = (whitening + self._centring @ whitening).tocsr()
        self.from_gradient = self.to_theta.T.tocsr()
        pairs = self.groups.of[np.column_stack(parts.nonzero())]
        pairs = pairs[(pairs < self.groups.count).all(axis=1) & (pairs[:, 0] != pairs[:, 1])]
        self.upper, self.lower = pairs[distinct_rows(pairs)[0]].T
        self._depth = int(tops.order.max())

    def to_eta(self, theta: Floats) -> Floats:
        centred = theta
        for _ in range(self._depth):
            centred = theta - self._centring @ centred
        return self._colouring @ centred

    def closure(self, kept: Flags) -> Flags:
        """These groups, the unpenalised weights, and the smaller interactions that they need."""
        closed = kept.copy()
        closed[-1] = True
        while (lacking := self.lower[closed[self.upper] & ~closed[self.lower]]).size:
            closed[lacking] = True
        return closed

    def support(self, eta: Floats) -> Flags:
        return self.closure(self.groups.norms(eta) > 0)

    def movable(self, kept: Flags) -> Flags:
        """The groups that can enter or leave alone, and leave the hierarchy whole."""
        free = np.ones(len(kept), bool)
        free[-1] = free[self.lower[kept[self.upper]]] = free[self.upper[~kept[self.lower]]] = False
        return free


def _blocks(*partitions: Groups) -> Groups:
    """The groups of partitions that complement each other; or single weights, where the groups are too large."""
    size = len(partitions[0].of)
    of, count = np.arange(size), size
    for groups in partitions:
        if (groups.sizes[:-1].astype(float) ** 2).sum() <= _MOST_GRAM_ENTRIES:
            of, count = np.where(groups.of < groups.count, count + groups.of, of), count + groups.count
    return Groups(of, count)


def _sparse(values: Floats, rows: Ints, columns: Ints, shape: tuple[int, int]) -> Any:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)


class _Margins:
    """Each basis column's mean, and the covariances of one variable's columns. Hidden states are equally likely."""

    def __init__(self, sample: Sample) -> None:
        columns, rows = sample.kernels.columns, sample.patterns.rows
        self.means = np.zeros(columns.count + 1)
        # The last entries serve the -1 that pads a monomial.
        self._row, self._place = np.zeros((2, columns.count + 1), np.intp)
        blocks, used = [np.ones(1)], 1
        for variable in np.unique(columns.owners).tolist():
            own = np.flatnonzero(columns.owners == variable)
            size = sample.kernels.sizes[variable] or len(rows.reals[variable])
            states = rows.states[:, variable].astype(np.intp)
            shares: Floats = np.bincount(states + 1, sample.shares, size + 1)[1:].astype(float)
            if own[0] < columns.discrete_count:
                table = np.column_stack([columns.tables[column] for column in own.tolist()])
                shares = shares + 0.5 / size / sample.resolution
            else:
                reals = (columns.basis.real_columns[i - columns.basis.offsets[-1]] for i in columns.ids[own])
                table = np.column_stack([real.evaluate(rows.reals[variable]) for real in reals])
            shares = shares / shares.sum()
            self.means[own] = shares @ table
            centred = table - self.means[own]
            covariance = (centred.T * shares) @ centred
            constant = np.flatnonzero(np.ptp(table[shares > 0], axis=0) == 0)
            covariance[constant, constant] = np.where(self.means[own] == 0, 1.0, self.means[own] ** 2)[constant]
            self._row[own], self._place[own] = used + len(own) * np.arange(len(own)), np.arange(len(own))
            blocks.append(covariance.ravel())
            used += covariance.size
        self._covariances = np.concatenate(blocks)

    def covariances(self, first: Ints, second: Ints) -> Floats:
        """Between centred monomials of the same variables."""
        return self._covariances[self._row[first] + self._place[second]].prod(axis=1)


class _Tops:
    """Each weight's products of the highest order, as entries (`weight`, `monomial`, `coefficient`)."""

    def __init__(self, kernels: Kernels) -> None:
        weights, columns = kernels.weights, kernels.columns
        self._all, self._monomials = weights.matrix.tocsr(), columns.monomials
        modelled = np.append(~np.isin(columns.owners, kernels.given), False)[columns.monomials].any(axis=1)
        self._lengths = (columns.monomials >= 0).sum(axis=1)
        order = (self._lengths * modelled)[weights.monomial]
        self.order = np.zeros(kernels.size, np.intp)
        np.maximum.at(self.order, weights.weight, order)
        top = order == self.order[weights.weight]
        self.weight, self.monomial, self.coefficient = (
            array[top] for array in (weights.weight, weights.monomial, weights.coefficient)
        )
        self.scope = distinct_rows(columns.scopes)[1][self.monomial]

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

    def whitening(self, margins: _Margins, blocks: Groups) -> tuple[Any, Any]:
        """W such that Wᵀ · covariance · W is the identity in each block, and its inverse."""
        size = len(blocks.of)
        keys = distinct_rows(np.column_stack([blocks.of[self.weight], self.scope]))[1]
        order, lengths = np.argsort(keys, kind="stable"), np.bincount(keys)
        first, offset = fan_out(lengths[keys])
        second = order[(np.cumsum(lengths) - lengths)[keys[first]] + offset]
        terms = self.coefficient[first] * self.coefficient[second]
        terms *= margins.covariances(self._monomials[self.monomial[first]], self._monomials[self.monomial[second]])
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
