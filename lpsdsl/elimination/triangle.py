"""Enumeration of a pairwise problem by matrix products, without a table of all its states (Williams 2005).

With the variables in three groups, every monomial lies within two of them: on one side of a triangle. A state's weight
is then X[a, b] · Y[b, c] · Z[c, a], so the sum over all states is the trace of X·Y·Z. That takes one multiplication for
each state, at the speed of BLAS, and an exponential only for each cell of the three sides.

Side g is the one opposite group g. Its rows are the states of group g + 1, and its columns those of group g + 2.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property, reduce

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows
from lpsdsl.elimination.problem import Posterior, Problem
from lpsdsl.elimination.transform import Stages, Transform, axis_sums, draw_cells

# Three factors above this floor make no denormal number. What it adds is negligible beside the least total.
_FLOOR, _LEAST_TOTAL = -230.0, math.exp(-170.0)


class _Moments:
    """How to find the means of some monomials, given as (variables, monomials) columns of `tables`.

    Each is taken on the side opposite the group in which it has fewest factors. Those factors, which for a pair are
    none and for a product of two pairs at most one, weigh that group's states as they are summed out.
    """

    def __init__(self, groups: list[Ints], tables: list[Floats], digits: Ints) -> None:
        self.count, self.parts = digits.shape[1], list[tuple[int, Floats | None, Ints, Stages]]()
        opposite = np.argmin([np.count_nonzero(digits[group], axis=0) for group in groups], axis=0)
        for g, group in enumerate(groups):
            side, facing = np.concatenate([groups[g - 2], groups[g - 1]]), np.flatnonzero(opposite == g)
            on_side = [tables[v] for v in side]
            first, kind = distinct_rows(digits[group][:, facing].T) if len(facing) else (facing, facing)
            for number, example in enumerate(digits[group][:, facing[first]].T):
                factor = reduce(np.kron, (tables[v][:, digit] for v, digit in zip(group, example, strict=True)))
                which = facing[kind == number]
                codes = np.ravel_multi_index(tuple(digits[side][:, which]), [table.shape[1] for table in on_side])
                self.parts.append((g, factor if example.any() else None, which, Stages(on_side, np.asarray(codes))))


class Triangle:
    """For a Problem of three or more variables, whose monomials are at most pairs, and which has no lookups."""

    def __init__(self, problem: Problem) -> None:
        self.whole = whole = Transform(problem)
        members: list[list[int]] = [[], [], []]
        self.states = [1, 1, 1]
        for variable in np.argsort(-np.array(whole.sizes), kind="stable").tolist():
            smallest = self.states.index(min(self.states))
            members[smallest].append(variable)
            self.states[smallest] *= whole.sizes[variable]
        self.groups: list[Ints] = [np.array(group, np.intp) for group in members]
        self.monomials = _Moments(self.groups, whole.tables, whole.digits)

    @cached_property
    def products(self) -> tuple[_Moments, Ints, Floats]:
        """As `Transform.products`."""
        tables, codes, places, multiples = self.whole.product_codes
        digits = np.array(np.unravel_index(codes, [table.shape[1] for table in tables]))
        return _Moments(self.groups, tables, digits), places, multiples

    def energies(self, fields: Floats) -> list[Floats]:
        """Each side's, as (rows, states, states)."""
        shapes = [(fields.shape[1], self.states[g - 2], self.states[g - 1]) for g in range(3)]
        by_group = {g: stages.to_states(fields[which]) for g, _, which, stages in self.monomials.parts}
        return [by_group[g].reshape(shape) if g in by_group else np.zeros(shape) for g, shape in enumerate(shapes)]

    def solve(self, fields: Floats, offsets: Ints) -> Posterior:
        posterior = _TrianglePosterior(self, fields)
        # The sides can favour such different states that all their products underflow.
        return posterior if posterior.total.min() > _LEAST_TOTAL else self.whole.solve(fields, offsets)


def _across(one: Floats, other: Floats) -> Floats:
    """From sides g + 2 and g + 1, their product summed over group g, laid out as side g."""
    return one.swapaxes(1, 2) @ other.swapaxes(1, 2)


class _TrianglePosterior(Posterior):
    def __init__(self, triangle: Triangle, fields: Floats) -> None:
        self._triangle, self._sides, self._rests = triangle, triangle.energies(fields), dict[int, Floats]()
        self.log_z = np.zeros(fields.shape[1])
        for side in self._sides:
            top = side.max(axis=(1, 2))
            side -= top[:, None, None]
            np.exp(np.maximum(side, _FLOOR, out=side), out=side)
            self.log_z += top
        self.total = np.einsum("rij,rij->r", self._sides[0], self._rest(0))
        self.log_z += np.log(self.total)

    def _rest(self, g: int, factor: Floats | None = None) -> Floats:
        """The weight that the other two sides give to each cell of side g."""
        if factor is not None:
            return _across(self._sides[g - 1] * factor[:, None], self._sides[g - 2])
        if g not in self._rests:
            self._rests[g] = _across(self._sides[g - 1], self._sides[g - 2])
        return self._rests[g]

    def _means_of(self, plan: _Moments, tables: Iterator[Floats] | None = None) -> Floats:
        """`tables` stand in for the weights of the plan's parts."""
        tables = tables or (self._sides[g] * self._rest(g, factor) for g, factor, _, _ in plan.parts)
        moments = [part[3].to_moments(table) for part, table in zip(plan.parts, tables, strict=True)]
        means = np.empty((plan.count, moments[0].shape[1]))
        means[np.concatenate([which for _, _, which, _ in plan.parts])] = np.concatenate(moments)
        return means / self.total

    @cached_property
    def means(self) -> Floats:
        return self._means_of(self._triangle.monomials)

    def marginals(self) -> list[Floats]:
        by_variable, sizes = dict[int, Floats](), np.array(self._triangle.whole.sizes)
        for g, side in enumerate(self._sides):
            group, chances = self._triangle.groups[g - 2], (side * self._rest(g)).sum(axis=2) / self.total[:, None]
            by_variable.update(zip(group.tolist(), axis_sums(chances, sizes[group]), strict=True))
        return [by_variable[variable] for variable in range(len(sizes))]

    def covariance_product(self, directions: Floats) -> Floats:
        sides, plan, changes = self._sides, self._triangle.monomials, self._triangle.energies(directions)
        changes[0] -= (self.means * directions).sum(axis=0)[:, None, None]
        for change, side in zip(changes, sides, strict=True):
            change *= side
        by_product_rule = (
            changes[g] * self._rest(g)
            + sides[g] * (_across(changes[g - 1], sides[g - 2]) + _across(sides[g - 1], changes[g - 2]))
            for g, _, _, _ in plan.parts
        )
        return self._means_of(plan, by_product_rule)

    def covariance(self, cost: float) -> Floats:
        plan, places, multiples = self._triangle.products
        return self._means_of(plan)[places] * multiples[:, :, None] - self.means[:, None] * self.means

    def sample(self, rng: np.random.Generator, rows: Ints) -> Ints:
        """A cell of side 0, and then a state of group 0 given that."""
        triangle, sides = self._triangle, self._sides
        cells = draw_cells((sides[0] * self._rest(0)).reshape(len(self.total), -1), self.total, rng, rows)
        drawn = [np.empty(len(rows), np.intp), *np.divmod(cells, triangle.states[2])]
        for part in chunks(len(rows), triangle.states[0]):
            weights = sides[2][rows[part], :, drawn[1][part]] * sides[1][rows[part], drawn[2][part]]
            drawn[0][part] = draw_cells(weights, weights.sum(axis=1), rng, np.arange(len(weights)))
        states = np.empty((len(triangle.whole.sizes), len(rows)), np.int16)
        for group, group_states in zip(triangle.groups, drawn, strict=True):
            states[group] = np.unravel_index(group_states, np.take(triangle.whole.sizes, group))
        return states
