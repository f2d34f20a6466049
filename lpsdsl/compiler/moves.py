"""Moves: one visible variable of a row takes another state.

A variable of K states has K - 1 moves. Move j leads to state j, or to j + 1 from state j
and below, so no entry is spent on staying put. Arrays are (moves, rows).
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.compiler.columns import SharedCoding, as_slice
from lpsdsl.compiler.hidden import SumOut
from lpsdsl.compiler.marginal import Batch
from lpsdsl.compiler.shifts import Shifts
from lpsdsl.patterns import Rows
from lpsdsl.schema import with_role

_ALL = slice(None)


class MoveGroup:
    """The moves of the variables of one coding: `span` of all moves, variable by variable."""

    def __init__(self, coding: SharedCoding, states: Ints, first: int) -> None:
        self.coding = coding
        self.states = np.ascontiguousarray(states[:, coding.variables].T)
        self.count, self.each = len(coding.variables), len(coding.table) - 1
        self.span = slice(first, first + self.count * self.each)
        self.columns = as_slice(coding.columns.ravel())
        self.flips = coding.flips

    @cached_property
    def steps(self) -> Ints:
        """How a flip changes its variable's column. It is a small whole number, so a byte holds it."""
        return (1 - 2 * self.states).astype(np.int8) * np.int8(self.coding.table[1, 0] - self.coding.table[0, 0])

    @cached_property
    def upward(self) -> np.ndarray:
        return np.arange(self.each)[:, None] >= self.states[:, None]

    def targets(self) -> Ints:
        """(variables, moves of one, rows)."""
        return np.arange(self.each, dtype=np.int16)[:, None] + self.upward

    def split(self, by_move: Floats) -> Floats:
        """This group's moves, with an axis for the variable and one for its moves."""
        return by_move[..., self.span, :].reshape(*by_move.shape[:-2], self.count, self.each, by_move.shape[-1])

    def write_changes(self, fields: Floats, part: slice, out: Floats) -> None:
        of_group = fields[..., self.columns, :]
        if self.flips:
            np.multiply(of_group, self.steps[:, part], out=out[..., self.span, :])
            return
        of_group = of_group.reshape(*of_group.shape[:-2], *self.coding.columns.shape, of_group.shape[-1])
        energies = self.coding.table.astype(of_group.dtype) @ of_group
        states = self.states[:, None, part].reshape(*(1,) * (of_group.ndim - 3), self.count, 1, -1)
        changes = self.split(out)
        changes[:] = energies[..., :-1, :]
        np.copyto(changes, energies[..., 1:, :], where=self.upward[..., part])
        changes -= np.take_along_axis(energies, states, axis=-2)

    def write_spread(self, by_move: Floats, part: slice, out: Floats) -> None:
        if self.flips:
            out[..., self.columns, :] = by_move[..., self.span, :] * self.steps[:, part]
            return
        of_group = self.split(by_move)
        by_column = self.coding.table.T.astype(of_group.dtype) @ self.by_state(of_group, -1, part)
        out[..., self.columns, :] = by_column.reshape(*of_group.shape[:-3], -1, of_group.shape[-1])

    def by_state(self, by_move: Floats, staying: int, part: slice = _ALL) -> Floats:
        """Each move's number at its target state, and at the row's own state `staying` times their sum."""
        by_state = np.zeros((*by_move.shape[:-2], self.each + 1, by_move.shape[-1]), by_move.dtype)
        by_state[..., :-1, :] = by_move
        np.copyto(by_state[..., 1:, :], by_move, where=self.upward[..., part])
        states = self.states[:, None, part].reshape(*(1,) * (by_move.ndim - 3), self.count, 1, -1)
        np.put_along_axis(by_state, states, staying * by_move.sum(axis=-2, keepdims=True), axis=-2)
        return by_state


class Moves:
    """All moves from the rows of a batch."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        columns = batch.marginal.columns
        self.groups: list[MoveGroup] = []
        self.count = 0
        for coding in columns.codings_of(with_role(columns.basis.variables, "visible")):
            if len(coding.table) > 1:
                self.groups.append(MoveGroup(coding, batch.rows.states, self.count))
                self.count = self.groups[-1].span.stop
        self.two_state = all(group.each == 1 for group in self.groups)
        # As a FieldSource, layer 0 is the row itself and the other layers are its moves.
        self.shape = (self.count + 1, len(batch.rows))

    @cached_property
    def variables(self) -> Ints:
        """The variable of each move."""
        return np.concatenate([np.zeros(0, np.intp), *(np.repeat(g.coding.variables, g.each) for g in self.groups)])

    def targets(self) -> Ints:
        """The state that each move leads to."""
        none = np.zeros((0, self.shape[1]), np.int16)
        return np.concatenate([none, *(group.targets().reshape(-1, self.shape[1]) for group in self.groups)])

    @cached_property
    def shifts(self) -> list[Shifts]:
        """One for each of the marginal's total factors."""
        total_factors, states = self.batch.marginal.total_factors, self.batch.rows.states
        targets = self.targets() if total_factors else states
        pairs = zip(total_factors, self.batch.positions, strict=True)
        return [Shifts(factor, before, self.variables, targets, states) for factor, before in pairs]

    @cached_property
    def tabled(self) -> list[Shifts]:
        """The shifts of the totals that have tables, and no summed variable."""
        return [self.shifts[number] for number in self.batch.marginal.outer if self.shifts[number].factor.tables]

    @cached_property
    def kinds_of_rows(self) -> tuple[Ints, Ints]:
        """`distinct_rows` by what the tables see of a row: its totals, and the variables of their cofactors."""
        columns = np.concatenate([table.cofactor for shifts in self.tabled for table in shifts.factor.tables])
        given = self.batch.rows.states[:, np.unique(self.batch.marginal.columns.owners[columns])]
        return distinct_rows(np.column_stack([*(shifts.before for shifts in self.tabled), given]))

    @cached_property
    def possible(self) -> Flags | None:
        """Which moves lead to a possible row; None if there are no rules."""
        if all(factor.allowed is None for factor in self.batch.marginal.total_factors):
            return None
        possible = np.ones((self.count, self.shape[1]), bool)
        for shifts in self.shifts:
            shifts.forbid(possible)
        return possible

    def destinations(self, move: Ints, row: Ints) -> Rows:
        """The rows that these moves from these rows lead to."""
        rows = self.batch.rows
        states = rows.take(row).widened(np.array([group.each + 1 for group in self.groups] or [1]))
        states[np.arange(len(row)), self.variables[move]] = self.targets()[move, row]
        return Rows(states, rows.reals)

    @cached_property
    def listed(self) -> Batch:
        """Where every move from every row leads, written out."""
        return self.batch.marginal.on(self.destinations(*np.indices((self.count, self.shape[1])).reshape(2, -1)))

    def changes(self, fields: Floats, part: slice = _ALL) -> Floats:
        """Derivatives by column (…, columns, rows) → the change under each move."""
        rows = len(range(self.shape[1])[part])
        changes = np.empty((*fields.shape[:-2], self.count, rows), fields.dtype)
        for group in self.groups:
            group.write_changes(fields, part, changes)
        return changes

    def spread(self, by_move: Floats, part: slice = _ALL) -> Floats:
        """The transpose of `changes`."""
        by_column = np.zeros((*by_move.shape[:-2], len(self.batch.values), by_move.shape[-1]), by_move.dtype)
        for group in self.groups:
            group.write_spread(by_move, part, by_column)
        return by_column

    def variable_sums(self, by_move: Floats) -> Floats:
        """For each move, the sum over all moves of its variable."""
        sums = np.empty_like(by_move)
        for group in self.groups:
            group.split(sums)[:] = group.split(by_move).sum(axis=1, keepdims=True)
        return sums

    def fields(self, coefficients: Floats, part: slice) -> Floats:
        field_map, values = self.batch.marginal.field_map, self.batch.values[:, part]
        fields = np.empty((field_map.count, self.count + 1, values.shape[1]))
        fields[:, 0] = field_map.value(values, coefficients)
        np.add(fields[:, :1], self.changes(field_map.derivatives(values, coefficients), part), out=fields[:, 1:])
        return fields.reshape(field_map.count, (self.count + 1) * values.shape[1])

    def add_moments(self, by_field: Floats, part: slice, total: Floats) -> None:
        field_map, values = self.batch.marginal.field_map, self.batch.values[:, part]
        by_field = by_field.reshape(field_map.count, self.count + 1, values.shape[1])
        field_map.add_moments(values, by_field.sum(axis=1), total)
        field_map.add_derivative_moments(values, self.spread(by_field[:, 1:], part), total)

    def offsets(self, part: slice) -> Ints | None:
        if (present := self.batch.offsets(part)) is None:
            return None
        offsets = np.repeat(present[:, None], self.count + 1, axis=1)
        for layers, number in zip(offsets, self.batch.marginal.inner, strict=True):
            layers[1:][self.shifts[number].moves] = self.shifts[number].reached(slice(0, self.count), part)
        return offsets.reshape(len(present), -1)

    def at(self, theta: Floats) -> Changes:
        return Changes(self, self.batch.marginal.weights.coefficients(theta))


class Changes:
    """Δ = ψ(after a move) - ψ(before) at one θ, with the same derivatives as LogWeights.

    Δ and the `weights` of each method are (moves, rows); a direction is (θ,).
    """

    def __init__(self, moves: Moves, coefficients: Floats) -> None:
        self._moves, self._marginal = moves, moves.batch.marginal
        self._weights, self._coefficients = self._marginal.weights, coefficients
        self._sum = None if self._marginal.linear else SumOut(self._marginal.summation, moves, coefficients)

    def _visible_part(self, coefficients: Floats, dtype: Any) -> Floats:
        values = self._moves.batch.values_as(dtype)
        changes = self._moves.changes(self._marginal.base.fields(values, coefficients))
        for shifts in self._moves.tabled:
            shifts.add_changes(coefficients, values, changes)
        return changes

    def compute(self) -> Floats:
        """Δ, as a new array that the caller may overwrite. It is -∞ for a move to an impossible row."""
        changes = self._visible_part(self._coefficients, np.float64)
        if self._sum:
            changes += self._sum.log_z[1:] - self._sum.log_z[0]
        if self._moves.possible is not None:
            np.copyto(changes, -np.inf, where=~self._moves.possible)
        return changes

    def push(self, direction: Floats) -> Floats:
        along = self._weights.push(direction)
        changes = self._visible_part(along, direction.dtype)
        if self._sum:
            hidden = self._sum.push(along)
            changes += hidden[1:] - hidden[0]
        return changes

    def pull(self, weights: Floats) -> Floats:
        total = np.zeros(self._weights.monomial_count)
        values = self._moves.batch.values_as(weights.dtype)
        self._marginal.base.add_field_moments(values, self._moves.spread(weights), total)
        for shifts in self._moves.tabled:
            shifts.add_moments(weights, values, total)
        if self._sum:
            self._sum.add_gradient(_with_origin(weights), total)
        return self._weights.pull(total)

    def curvature(self, weights: Floats, direction: Floats) -> Floats | float:
        if not self._sum:
            return 0.0
        total = np.zeros(self._weights.monomial_count)
        self._sum.add_curvature(_with_origin(weights), self._weights.push(direction), total)
        return self._weights.pull(total)


def _with_origin(weights: Floats) -> Floats:
    return np.concatenate([-weights.sum(axis=0, keepdims=True), weights])
