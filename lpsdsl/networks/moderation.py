"""The network of a moderated model at chosen values of its given variables."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, distinct_rows, sums_by
from lpsdsl.errors import FitError
from lpsdsl.fitting.record import ALIASED, ESTIMATED, INFINITE, ZEROED, Bootstrap, FitRecord, Selection
from lpsdsl.fitting.uncertainty.intervals import covariance_of, spread_of
from lpsdsl.networks.strength import with_strengths
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.symbolic.basis import Basis
from lpsdsl.symbolic.ragged import PAD, ascending
from lpsdsl.symbolic.structure import Expansion, Structure


def at_given(structure: Structure, record: FitRecord, row: Rows) -> tuple[Structure, FitRecord]:
    """The fit without the given variables that `row` holds, whose values are put in.

    Weights whose statistics then agree become one, under the first one's name: J + K · g is called J. Errors,
    replicates and subsamples are carried along. The result is for drawing and measuring; it cannot be saved.
    """
    if structure.tables or structure.rules:
        raise FitError("--given cannot give the network of a model with `require` or a function of a total")
    basis, expansion = _substituted(structure, row)
    leaders, leader, factor = _merged(expansion, len(structure.fixed))
    counted = np.flatnonzero(factor)
    free = np.isnan(structure.fixed)
    constants = sums_by(leader[counted], (factor * np.nan_to_num(structure.fixed))[counted], len(leaders))
    is_free = np.bincount(leader[counted], free[counted], len(leaders)) > 0
    leading = np.isin(expansion.weight, leaders)
    families = []
    for family in structure.families:
        start, stop = np.searchsorted(leaders, [family.start, family.stop]).tolist()
        names = [family.names[weight - family.start] for weight in leaders[start:stop].tolist()]
        families += [replace(family, start=start, stop=stop, names=names)] * (stop > start)
    products = expansion.monomials[expansion.monomial[leading]]
    statistics = collected(leader[expansion.weight[leading]], products, expansion.coefficient[leading])
    folded = Structure(basis, tuple(families), statistics, np.where(is_free, np.nan, constants))
    source = np.flatnonzero(factor[free])
    target = np.searchsorted(folded.free, leader[free][source])
    fold = _Fold(source, target, factor[free][source], constants[is_free])
    return folded, with_strengths(folded, _folded_record(record, fold))


def rows_at(patterns: Patterns, row: Rows) -> Patterns:
    """The patterns that have the values that `row` holds, without those variables."""
    states, reals, held = patterns.rows.states, patterns.rows.reals, row.states[0] != MISSING
    agrees = np.ones(len(states), bool)
    for v in np.flatnonzero(held).tolist():
        wanted = np.flatnonzero(reals[v] == row.reals[v][row.states[0, v]]) if v in reals else row.states[0, v]
        agrees &= np.isin(states[:, v], wanted)
    matching, place = patterns.take(agrees), np.cumsum(~held) - 1
    others = {int(place[v]): values for v, values in reals.items() if not held[v]}
    return replace(matching, rows=Rows(np.ascontiguousarray(matching.rows.states[:, ~held]), others))


def _substituted(structure: Structure, row: Rows) -> tuple[Basis, Expansion]:
    """The basis without the held variables, and the statistics at their values. A weight may be left without any."""
    basis, expansion, states = structure.basis, structure.expansion, row.states[0]
    held = states != MISSING
    values = np.ones(len(basis.owners) + 1)
    for column in np.flatnonzero(held[basis.owners]).tolist():
        v, real = basis.owners[column], column - basis.offsets[-1]
        by_state = basis.real_columns[real].evaluate(row.reals[v]) if real >= 0 else basis.table(column)
        values[column] = by_state[states[v]]
    products, staying = expansion.monomials[expansion.monomial], np.append(~held[basis.owners], False)
    coefficient = expansion.coefficient * values[products].prod(axis=1)
    # A product of given variables alone cancels against Z.
    modelled = np.array([variable.role != "given" for variable in basis.variables])
    coefficient *= np.append(modelled[basis.owners], False)[products].any(axis=1)
    renumbered = np.where(staying, np.cumsum(staying) - 1, PAD)
    place = np.cumsum(~held) - 1
    reals = tuple(
        replace(real, variable=int(place[real.variable])) for real in basis.real_columns if not held[real.variable]
    )
    variables = tuple(variable for variable, gone in zip(basis.variables, held, strict=True) if not gone)
    return Basis(variables, reals), collected(expansion.weight, renumbered[products], coefficient)


def collected(weight: Ints, products: Ints, coefficient: Floats) -> Expansion:
    """Like terms are added up. Term k is `coefficient[k]` times the columns `products[k]`, in ϕ of `weight[k]`."""
    products = ascending(products)
    first, entry = distinct_rows(np.column_stack([weight, products]))
    sums = sums_by(entry, coefficient, len(first))
    kept = first[sums != 0]
    distinct, monomial = distinct_rows(products[kept])
    return Expansion(products[kept[distinct]], weight[kept], monomial, sums[sums != 0])


def _merged(expansion: Expansion, count: int) -> tuple[Ints, Ints, Floats]:
    """The weights that stay; and for every weight the position of its leader among those, and its factor (or 0)."""
    statistics: dict[int, list[tuple[int, float]]] = defaultdict(list)
    for weight, *entry in zip(
        *(a.tolist() for a in (expansion.weight, expansion.monomial, expansion.coefficient)), strict=True
    ):
        statistics[weight].append(tuple(entry))
    leaders: dict[Any, tuple[int, int]] = {}
    leader, factor = np.zeros(count, np.intp), np.zeros(count)
    for weight, entries in statistics.items():
        shape = tuple((monomial, round(coefficient / entries[0][1], 12)) for monomial, coefficient in entries)
        leader[weight], first = leaders.setdefault(shape, (len(leaders), weight))
        factor[weight] = entries[0][1] / statistics[first][0][1]
    return np.array([weight for _, weight in leaders.values()], np.intp), leader, factor


@dataclass(frozen=True, eq=False)
class _Fold:
    """The new θ is `constants`, plus `factor` times entry `source` of the old θ at entry `target`."""

    source: Ints
    target: Ints
    factor: Floats
    constants: Floats

    def linear(self, thetas: Floats) -> Floats:
        """Along the last axis. Unlike a matrix product, it keeps an infinite entry from spoiling the others."""
        folded = np.zeros((len(self.constants), *thetas.shape[:-1]))
        with np.errstate(invalid="ignore"):
            np.add.at(folded, self.target, (thetas[..., self.source] * self.factor).T)
        return folded.T

    def __call__(self, thetas: Floats) -> Floats:
        return self.linear(thetas) + self.constants

    def any(self, flags: np.ndarray) -> np.ndarray:
        return np.bincount(self.target, flags[self.source], len(self.constants)) > 0


def _folded_record(record: FitRecord, fold: _Fold) -> FitRecord:
    theta = fold(record.theta)
    status = np.where(fold.any(record.status != ZEROED) | (theta != 0), ESTIMATED, ZEROED).astype(np.int8)
    for odd in (INFINITE, ALIASED):
        status[fold.any(record.status == odd)] = odd
    covariance = None if record.covariance is None else fold.linear(fold.linear(record.covariance).T)
    se = np.full(len(theta), np.nan) if covariance is None else np.sqrt(np.abs(covariance.diagonal()))
    bootstrap = record.bootstrap and _folded_bootstrap(record.bootstrap, fold)
    if bootstrap and covariance is None:
        se = np.where(fold.any(np.isnan(record.se)), np.nan, spread_of(bootstrap.replicates))
        covariance = covariance_of(bootstrap.replicates, se) if np.isfinite(se).any() else None
    stability = record.stability and replace(record.stability, refits=fold(record.stability.refits))
    selection = record.selection and _folded_selection(record.selection, fold)
    changed: dict[str, Any] = {"theta": theta, "status": status, "se": se, "covariance": covariance}
    return replace(
        record,
        **changed,
        classes=None,
        undetermined=None,
        selection=selection,
        bootstrap=bootstrap,
        stability=stability,
    )


def _folded_selection(selection: Selection, fold: _Fold) -> Selection:
    weights, unshrunken = (
        None if thetas is None else fold(thetas) for thetas in (selection.weights, selection.unshrunken)
    )
    return replace(selection, candidates=fold.any(selection.candidates), weights=weights, unshrunken=unshrunken)


def _folded_bootstrap(bootstrap: Bootstrap, fold: _Fold) -> Bootstrap:
    draws, inclusion = fold(bootstrap.replicates), bootstrap.inclusion
    if inclusion is not None:
        inclusion = np.where(fold.any(np.isnan(inclusion)), np.nan, (draws != 0).mean(axis=0))
    return replace(
        bootstrap,
        replicates=draws,
        with_interval=~fold.any(~bootstrap.with_interval),
        inclusion=inclusion,
        stopped_at=None,
    )
