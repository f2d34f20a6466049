"""Sums over hidden variables, in sympy.

A lone unit has a closed form. A coupled group is summed over the states of its most
connected unit, and what that cuts loose is summed piece by piece in the same way.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import sympy

from lpsdsl.elimination.ordering import connected_groups
from lpsdsl.errors import Mistake, ModelError
from lpsdsl.symbolic.basis import Basis, canonical_basis
from lpsdsl.symbolic.limits import MAX_SUMMED_PRODUCTS

# What multiplies each product of hidden columns.
Fields = Mapping[tuple[int, ...], sympy.Expr]


@dataclass(frozen=True)
class _Step:
    """Sum over `unit`; given its state, the `pieces` are independent. `units` has it and theirs."""

    unit: int
    units: frozenset[int]
    pieces: tuple[_Step, ...]


def summed_out(basis: Basis, fields: Fields) -> sympy.Expr:
    """log Σ_h exp(Σ field · its hidden columns)."""
    planner = _Planner(basis, fields)
    hidden = [at for at, variable in enumerate(basis.variables) if variable.role == "hidden"]
    steps = [planner.plan(group, 1) for group in planner.connected(hidden)]
    free, shares = _shared_out(basis, fields, steps)
    sums = (_total(basis, step, share) for step, share in zip(steps, shares, strict=True))
    return sympy.Add(free, *(sympy.log(total, evaluate=total.is_Number) for total in sums))


class _Planner:
    """Chooses the order of summing, and gives up as soon as the formula is known to be too large."""

    def __init__(self, basis: Basis, fields: Fields) -> None:
        self._variables = basis.variables
        self._neighbours: dict[int, set[int]] = defaultdict(set)
        self._products: dict[int, int] = defaultdict(int)
        self._cost = 0
        for columns, field in fields.items():
            units = basis.owners[list(columns)].tolist()
            for unit in units:
                self._neighbours[unit].update(units)
                self._products[unit] += len(sympy.Add.make_args(field))

    def connected(self, units: Iterable[int]) -> list[frozenset[int]]:
        among = set(units)
        graph = {unit: self._neighbours[unit] & among for unit in sorted(among)}
        return [frozenset(group) for group in connected_groups(graph)]

    def plan(self, group: frozenset[int], copies: int) -> _Step:
        degrees = {unit: len(self._neighbours[unit] & group) for unit in sorted(group)}
        most = max(degrees.values())
        ties = [unit for unit, degree in degrees.items() if degree == most]
        # The middle one halves a chain.
        unit = ties[(len(ties) - 1) // 2]
        size = self._variables[unit].domain.size
        self._cost += copies * (size - 1) * (self._products[unit] + 1)
        if self._cost > MAX_SUMMED_PRODUCTS:
            cause = (
                f"with the hidden variables summed out, ψ has at least {self._cost:,} products, "
                f"and a sympy formula of that kind may have {MAX_SUMMED_PRODUCTS:,}"
            )
            mend = "couple fewer hidden variables; `lpsdsl show` prints the sum without writing it out"
            raise ModelError(Mistake(cause, self._variables[unit].span, mend))
        return _Step(unit, group, tuple(self.plan(part, copies * size) for part in self.connected(group - {unit})))


def _shared_out(basis: Basis, fields: Fields, steps: Iterable[_Step]) -> tuple[sympy.Expr, list[Fields]]:
    """The field that has no hidden column, and the fields of each step."""
    shares: list[dict[tuple[int, ...], sympy.Expr]] = []
    share_of = {}
    for step in steps:
        shares.append({})
        share_of.update(dict.fromkeys(step.units, shares[-1]))
    for columns, field in fields.items():
        if columns:
            share_of[basis.owners[columns[0]]][columns] = field
    return fields.get((), sympy.S.Zero), list(shares)


def _total(basis: Basis, step: _Step, fields: Fields) -> sympy.Expr:
    domain, first = basis.variables[step.unit].domain, int(basis.offsets[step.unit])
    if domain.kind == "spin" and not step.pieces:
        return 2 * _unevaluated(sympy.cosh, fields.get((first,), sympy.S.Zero))
    terms = []
    for values in canonical_basis(domain).astype(np.int64).tolist():
        free, shares = _shared_out(basis, _given(fields, first, values), step.pieces)
        pieces = (_total(basis, piece, share) for piece, share in zip(step.pieces, shares, strict=True))
        terms.append(sympy.Mul(_unevaluated(sympy.exp, free), *pieces, evaluate=free == 0))
    return sympy.Add(*terms, evaluate=False)


def _given(fields: Fields, first: int, values: list[int]) -> Fields:
    """The fields once the columns from `first` on have these values."""
    merged = defaultdict(list)
    for columns, field in fields.items():
        variable_column = next((column for column in columns if 0 <= column - first < len(values)), None)
        factor = 1 if variable_column is None else values[variable_column - first]
        if factor:
            merged[tuple(column for column in columns if column != variable_column)].append(factor * field)
    return {columns: sympy.Add(*parts) for columns, parts in merged.items()}


def _unevaluated(function: type[sympy.Function], argument: sympy.Expr) -> sympy.Expr:
    # sympy's search for special values takes long on a long sum, and finds none.
    return function(argument, evaluate=argument == 0)
