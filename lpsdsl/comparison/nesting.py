"""Whether one model can state another's distribution, and with which weights."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.inference.evidence import blank, can_list_table, cell_count, table_rows
from lpsdsl.inference.matching import Matching
from lpsdsl.patterns import Rows
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.polynomials import Polynomials
from lpsdsl.symbolic.powers import linear_polynomial
from lpsdsl.symbolic.totals import ScaledTotal, Total

_MOST_LISTED_ENTRIES = 1 << 23
_MOST_MONOMIALS_OF_A_POWER = 100_000
_RESOLUTION = 1e-7

# A function of a row, by its coefficient on each monomial and on each position of a total.
Coordinates = dict[Hashable, float]


def is_nested(small: Kernels, large: Kernels) -> bool:
    """Whether `large` can state every distribution that `small` can: it states a random one only if it states all."""
    return restated(small, large, np.random.default_rng(0).uniform(1, 2, small.size)) is not None


def restated(small: Kernels, large: Kernels, theta: Floats) -> Floats | None:
    """The weights at which `large` is `small` at θ, or None. Neither may have hidden variables.

    Models with totals or rules are compared row by row where their table is small. In a large one a likeness
    may be missed, if it rests on a rule or on a high power of a total.
    """
    try:
        matching = Matching(large, small, lambda variable: variable.column_name)
    except FitError:
        return None
    if any(k.structure.tables or k.structure.rules for k in (small, large)) and _is_listable(matching):
        return _row_by_row(matching, theta)
    return _by_coordinates(matching, theta)


def _is_listable(matching: Matching) -> bool:
    large = matching.ours
    strata = cell_count(large, large.given)
    same_variables = len(matching.partner) == len(matching.other.variables)
    small_enough = budget().can_keep(large.cells * strata * large.size, _MOST_LISTED_ENTRIES)
    return same_variables and strata > 0 and small_enough and can_list_table(large, strata)


def _row_by_row(matching: Matching, theta: Floats) -> Floats | None:
    large, small = matching.ours, matching.other
    rows = table_rows(large, blank(large), np.concatenate([large.given, large.visible]))
    theirs = Rows(np.column_stack([matching.states[v][rows.states[:, p]] for v, p in matching.partner.items()]))
    possible = large.possible(rows)
    if (possible != small.possible(theirs)).any():
        return None
    at_zero = large.psi.on(rows.take(possible)).at(np.zeros(large.size))
    target = small.psi.on(theirs.take(possible)).at(theta).values - at_zero.values
    both = np.vstack([at_zero.whole_jacobian(), target])
    # What is constant within a stratum cancels against its log Z.
    _, first, stratum = np.unique(np.flatnonzero(possible) // int(large.cells), return_index=True, return_inverse=True)
    both = both - both[:, first[stratum]]
    scale = np.maximum(np.abs(both[:-1]).max(axis=1), 1e-300)
    solution = np.linalg.lstsq(both[:-1].T / scale, both[-1])[0] / scale
    return solution if _agree(solution @ both[:-1], both[-1]) else None


def _agree(values: Floats, target: Floats) -> bool:
    return bool(np.abs(values - target).max(initial=0) <= _RESOLUTION * max(1, np.abs(target).max(initial=0)))


def _by_coordinates(matching: Matching, theta: Floats) -> Floats | None:
    from scipy.sparse import coo_array
    from scipy.sparse.linalg import lsqr

    large, small = matching.ours, matching.other
    itself = Matching(large, large, lambda variable: variable.label)
    if _rules(matching) != _rules(itself):
        return None
    wanted, held = small.structure.all_weights(theta), np.nan_to_num(large.structure.fixed)
    place_in_theta = {weight: place for place, weight in enumerate(large.structure.free.tolist())}
    target: Coordinates = defaultdict(float)
    entries = []
    for weight, key, value in _coordinates(matching):
        target[key] += wanted[weight] * value
    for weight, key, value in _coordinates(itself):
        target[key] -= held[weight] * value
        if weight in place_in_theta:
            entries.append((key, place_in_theta[weight], value))
    tabled = {key[:2] for key in target if isinstance(key, tuple) and key and isinstance(key[0], Total)}
    zeros = [zero for total, cofactor in tabled for zero in _zeros(large, total, cofactor)]
    entries += [(key, place, value) for place, zero in enumerate(zeros, large.size) for key, value in zero.items()]

    # What depends on no visible variable cancels against log Z.
    visible = set(np.flatnonzero(np.isin(large.structure.basis.owners, large.visible)).tolist())
    keys: list[Any] = [*target, *(key for key, _, _ in entries)]
    matter = (key for key in dict.fromkeys(keys) if any(isinstance(x, Total) or x in visible for x in key))
    line = {key: number for number, key in enumerate(matter)}
    lines, places, values = np.array([(line[k], *rest) for k, *rest in entries if k in line]).reshape(-1, 3).T
    shape = len(line), large.size + len(zeros)
    scale = np.sqrt(np.maximum(np.bincount(places.astype(int), values**2, shape[1]), 1e-300))
    design = coo_array((values / scale[places.astype(int)], (lines.astype(int), places.astype(int))), shape).tocsr()
    goal = np.array([target[key] for key in line])
    solution = lsqr(design, goal, atol=1e-13, btol=1e-13, conlim=0, iter_lim=20 * shape[1] + 100)[0]
    return (solution / scale)[: large.size] if _agree(design @ solution, goal) else None


def _rules(matching: Matching) -> set[tuple[Total, bytes]]:
    conditions = set()
    for rule in matching.other.structure.rules:
        total, positions = matching.total(rule.total)
        conditions.add((total, (rule.allowed & rule.total.reachable)[positions].tobytes()))
    return conditions


def _coordinates(matching: Matching) -> Iterator[tuple[int, Hashable, float]]:
    """Each weight's statistic in `other`, in the terms of `ours`: a monomial, or (total, cofactor, position)."""
    structure = matching.other.structure
    expansion = structure.expansion
    monomials = [list(matching.monomial(columns)) for columns in expansion.monomials.tolist()]
    entries = (x.tolist() for x in (expansion.weight, expansion.monomial, expansion.coefficient))
    for weight, monomial, coefficient in zip(*entries, strict=True):
        yield from ((weight, key, coefficient * factor) for key, factor in monomials[monomial])
    for table in structure.tables:
        total, positions = matching.total(table.total)
        values = (table.values * table.total.reachable)[:, positions]
        for cofactor, factor in matching.monomial(table.cofactor.tolist()):
            for row, position in np.argwhere(values).tolist():
                yield int(table.weights[row]), (total, cofactor, position), factor * values[row, position]


def _zeros(kernels: Kernels, total: Total, cofactor: tuple[int, ...]) -> Iterator[Coordinates]:
    """Functions that are 0 on every row: a low power of the total as a table, less the same as monomials."""
    if total.variables.max() >= len(kernels.variables):
        return
    algebra, reached = Algebra(kernels.variables), np.flatnonzero(total.reachable)
    linear = linear_polynomial(algebra, ScaledTotal(total, 0.0, 1.0))
    raised = Polynomials.numbers(np.ones(1))
    for power in range(4):
        if power and math.comb(len(linear.row), power) > _MOST_MONOMIALS_OF_A_POWER:
            return
        raised = algebra.product([raised, linear]) if power else raised
        zero: Coordinates = {(total, cofactor, position): float(position) ** power for position in reached.tolist()}
        for columns, coefficient in zip(raised.columns.tolist(), raised.coefficient.tolist(), strict=True):
            zero[tuple(sorted([*cofactor, *(column for column in columns if column >= 0)]))] = -coefficient
        yield zero
