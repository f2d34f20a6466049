"""The network of a model: which sets of variables interact, and how strongly."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.schema import Domain, Variable
from lpsdsl.symbolic.basis import Basis, canonical_basis
from lpsdsl.symbolic.powers import multiplied_out
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Structure

_MOST_FROM_POWERS = 600_000


def coefficients(structure: Structure, weights: Floats) -> Floats:
    """The coefficient of each monomial in log q, from all weights, fixed ones included."""
    expansion = structure.expansion
    terms = expansion.coefficient * weights[expansion.weight]
    return np.bincount(expansion.monomial, terms, len(expansion.monomials)).astype(float, copy=False)


def constant(structure: Structure, weights: Floats) -> float:
    """The part of log q that depends on no variable."""
    return float(coefficients(structure, weights)[(structure.expansion.monomials == PAD).all(axis=1)].sum())


def lag_origins(variables: Sequence[Variable]) -> Ints:
    """For each lag of a visible or hidden variable, the position of that; for any other variable, -1."""
    modelled = {variable.label: v for v, variable in enumerate(variables) if variable.role != "given"}
    return np.array([modelled.get(variable.lag.of, -1) if variable.lag else -1 for variable in variables])


@dataclass(frozen=True, eq=False)
class Arrows:
    """The directed edges: `links[k]` leads from `sources[k]` to `targets[k]`, `steps[k]` occasions later."""

    links: Ints
    sources: Ints
    targets: Ints
    steps: Ints


class Network:
    """The links of a model, found once and then weighed at any θ.

    A link is a set of variables that some monomial multiplies: one variable for a bias, two
    for an edge, more for a factor. Row k of `scopes` lists link k's `order[k]` variables in
    ascending order, padded with -1; the rows are sorted.

    A `signed` link is one product of numbers or two-state variables, and weighs that product's
    coefficient. Any other link has only a magnitude: the root mean square of the log odds
    ratios of all its 2 × 2 (× 2 …) subtables, which no choice of reference levels changes.

    A power of a total counts through the monomials that it multiplies out to, unless those are very many.
    What is no part of any link is left in `structure.tables`.
    """

    def __init__(self, structure: Structure) -> None:
        self.structure = structure = multiplied_out(structure, _MOST_FROM_POWERS)
        basis, monomials = structure.basis, structure.expansion.monomials
        if monomials.shape[1] < 2:
            monomials = np.pad(monomials, [(0, 0), (0, 2 - monomials.shape[1])], constant_values=PAD)
        owners = np.append(basis.owners, len(basis.variables))[monomials]
        # Real columns are numbered last, so their variables may stand out of order.
        by_variable = np.argsort(owners, axis=1, kind="stable")
        self._columns = np.take_along_axis(monomials, by_variable, axis=1)
        owners = np.append(basis.owners, -1)[self._columns]
        random = np.array([variable.role != "given" for variable in basis.variables] + [False])
        self._linked = np.flatnonzero(random[owners].any(axis=1))
        first, self._link = distinct_rows(owners[self._linked])
        self._first = self._linked[first]
        self.scopes: Ints = owners[self._first]
        self.order: Ints = (self.scopes >= 0).sum(axis=1)
        alone = np.bincount(self._link, minlength=len(first)) == 1
        self.signed: Flags = alone & np.append(_has_direction(basis), True)[self._columns[self._first]].all(axis=1)

    @cached_property
    def edges(self) -> Ints:
        """The links of exactly two variables, which are `scopes[edges, :2]`."""
        return np.flatnonzero(self.order == 2)

    @cached_property
    def arrows(self) -> Arrows:
        origins = np.append(lag_origins(self.structure.variables), -1)
        targets, lags = self.scopes[self.edges, :2].T
        chosen = origins[lags] >= 0
        steps = [lag.steps for v in lags[chosen].tolist() if (lag := self.structure.variables[v].lag)]
        return Arrows(self.edges[chosen], origins[lags[chosen]], targets[chosen], np.array(steps, np.intp))

    @property
    def shown(self) -> Ints:
        """The variables that are nodes of a drawing. A lag is one only where it is more than the tail of arrows."""
        linked = np.isin(np.arange(len(self.structure.variables)), np.delete(self.scopes, self.arrows.links, axis=0))
        return np.flatnonzero(linked | (lag_origins(self.structure.variables) < 0))

    @cached_property
    def _couplings(self) -> Ints:
        """The edges without a given variable, whose weight would depend on its units."""
        given = np.array([variable.role == "given" for variable in self.structure.variables])
        return self.edges[~given[self.scopes[self.edges, :2]].any(axis=1)]

    @property
    def coupled(self) -> Ints:
        """The variables that have a strength."""
        return np.unique(self.scopes[self._couplings, :2])

    def labels(self, link: int) -> list[str]:
        return [self.structure.variables[v].label for v in self.scopes[link, : self.order[link]]]

    def weigh(self, weights: Floats) -> Floats:
        """Each link's signed weight or magnitude, from all weights, fixed ones included."""
        by_monomial = coefficients(self.structure, weights)
        result = by_monomial[self._first]
        for group in self._unsigned:
            result[group.links] = group.magnitudes(by_monomial)
        return result

    def strengths(self, link_weights: Floats) -> Floats:
        """For each variable, the sum of the absolute weights of its edges, but for those to given variables."""
        ends, sizes = self.scopes[self._couplings, :2], np.abs(link_weights[self._couplings])
        return np.bincount(ends.ravel(), sizes.repeat(2), len(self.structure.variables)).astype(float)

    def touched_by(self, weights: Flags) -> Flags:
        """The links that depend on any of these weights."""
        expansion = self.structure.expansion
        moved = np.zeros(len(expansion.monomials), bool)
        moved[expansion.monomial[weights[expansion.weight]]] = True
        return np.bincount(self._link, moved[self._linked], len(self.scopes)) > 0

    def tables(self, weights: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Groups of links, with what each adds to log q in every state of its variables, which must be discrete."""
        by_monomial, variables = coefficients(self.structure, weights), self.structure.variables
        for group in self._grouped(np.arange(len(self.scopes))):
            table = group.dense(by_monomial)
            for variable in self.scopes[group.links[0], : len(group.grams)]:
                table = np.tensordot(table, canonical_basis(variables[variable].domain), (1, 1))
            yield group.links, table

    @cached_property
    def _unsigned(self) -> list[_Alike]:
        return self._grouped(np.flatnonzero(~self.signed))

    def _grouped(self, chosen: Ints) -> list[_Alike]:
        """These links, grouped by the kinds of their variables."""
        if not len(chosen):
            return []
        basis = self.structure.basis
        kind, grams = _kinds(basis)
        shapes = np.append(kind, -1)[self.scopes[chosen]]
        first, rank = distinct_rows(shapes)
        shape_of = np.full(len(self.scopes), -1)
        shape_of[chosen] = rank
        by_shape = np.argsort(shape_of[self._link], kind="stable")
        bounds = np.searchsorted(shape_of[self._link][by_shape], np.arange(len(first) + 1))
        places, groups = _places(basis), []
        for shape, start, stop in zip(shapes[first], bounds, bounds[1:], strict=False):
            alike = by_shape[start:stop]
            factors = [grams[k] for k in shape[shape >= 0]]
            links, link = np.unique(self._link[alike], return_inverse=True)
            local = places[self._columns[self._linked[alike], : len(factors)]]
            groups.append(_Alike(links, self._linked[alike], link, local, factors))
        return groups


@dataclass(frozen=True, eq=False)
class _Alike:
    """Links whose squared magnitude is cᵀ(⊗ grams)c. `places` holds each monomial's index on each axis."""

    links: Ints
    monomials: Ints
    link: Ints
    places: Ints
    grams: list[Floats]

    @cached_property
    def _used(self) -> tuple[Ints, Ints]:
        first, rank = distinct_rows(self.places)
        return self.places[first], rank

    def dense(self, by_monomial: Floats) -> Floats:
        table = np.zeros((len(self.links), *map(len, self.grams)))
        table[(self.link, *self.places.T)] = by_monomial[self.monomials]
        return table

    def magnitudes(self, by_monomial: Floats) -> Floats:
        shape, (used, rank) = [len(gram) for gram in self.grams], self._used
        if math.prod(shape) <= len(used) ** 2:
            image = table = self.dense(by_monomial)
            for gram in self.grams:
                image = np.tensordot(image, gram, (1, 0))
        else:
            # A few products of many variables: the whole table would be mostly empty, and may be huge.
            table = np.zeros((len(self.links), len(used)))
            table[self.link, rank] = by_monomial[self.monomials]
            image = table @ math.prod(gram[np.ix_(axis, axis)] for gram, axis in zip(self.grams, used.T, strict=True))
        return np.sqrt(np.maximum((image * table).reshape(len(self.links), -1).sum(axis=1), 0.0))


def _places(basis: Basis) -> Ints:
    """The position of each column among those of its variable."""
    by_owner = np.argsort(basis.owners, kind="stable")
    ordered = basis.owners[by_owner]
    places = np.empty(len(by_owner), np.intp)
    places[by_owner] = np.arange(len(ordered)) - np.searchsorted(ordered, ordered)
    return places


def _has_direction(basis: Basis) -> Flags:
    """The columns that are their variable's number, or the second of its two states."""
    ordered = np.array([v.domain.kind != "categorical" for v in basis.variables]) | (np.diff(basis.offsets) == 1)
    result = ordered[basis.owners] & (_places(basis) == 0)
    result[basis.offsets[-1] :] = [real.power == 1 and real.threshold is None for real in basis.real_columns]
    return result


def _kinds(basis: Basis) -> tuple[Ints, list[Floats]]:
    """A kind for each variable, and for each kind the mean product of its columns' differences."""
    widths = np.bincount(basis.owners, minlength=len(basis.variables)).tolist()
    kinds: dict[tuple[Domain, int], int] = {}
    kind = [
        kinds.setdefault((variable.domain, width), len(kinds))
        for variable, width in zip(basis.variables, widths, strict=True)
    ]
    grams: list[Floats] = []
    for domain, width in kinds:
        if domain.kind == "real" or width == 0:
            grams.append(np.eye(width))
        else:
            centred = canonical_basis(domain) - canonical_basis(domain).mean(axis=0)
            grams.append(2 / (domain.size - 1) * centred.T @ centred)
    return np.array(kind), grams
