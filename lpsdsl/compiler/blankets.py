"""Markov blankets: the monomials that touch one variable.

Without hidden variables a move's gradient lives on its variable's blanket. That makes the
Hessian of a sum over moves a sum of small blocks, far cheaper than one large product.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.budget import budget
from lpsdsl.compiler.columns import Columns, products
from lpsdsl.compiler.moves import MoveGroup, Moves
from lpsdsl.compiler.pair_sums import pair_places, pair_sums
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.compiler.weights import Restriction, WeightMap

# With fewer rows to each kind, summing them first saves nothing.
_ROWS_PER_KIND = 8
_MOST_SUMS_IF_TIED = 1 << 26


@dataclass(frozen=True, eq=False)
class Partials:
    """The partial derivatives that are not 0: ∂ monomial / ∂ column = cofactor. They are sorted by column."""

    monomial: Ints
    column: Ints
    cofactor: Ints

    @classmethod
    def of(cls, monomials: Ints) -> Partials:
        monomial, place = np.nonzero(monomials >= 0)
        column = monomials[monomial, place]
        order = np.argsort(column, kind="stable")
        monomial, place = monomial[order], place[order]
        others = np.arange(max(1, monomials.shape[1] - 1))
        padded = np.pad(monomials, ((0, 0), (0, 1)), constant_values=-1)
        return cls(monomial, column[order], padded[monomial[:, None], others + (others >= place[:, None])])


class Blanket:
    """The monomials that free weights move, and after them such terms of the tables over the variable's totals.

    `tabled` lists each such factor's number, with the places of those terms among its own.
    """

    def __init__(
        self, variable: int, columns: Columns, partials: Partials, weights: WeightMap, factors: Sequence[TotalFactor]
    ) -> None:
        first = columns.starts[variable]
        start, stop = np.searchsorted(partials.column, [first, columns.starts[variable + 1]])
        tabled = {i: each.terms for i, each in enumerate(factors) if each.tables and variable in each.total.addends}
        self.restriction = Restriction(weights, np.concatenate([partials.monomial[start:stop], *tabled.values()]))
        self.weights, kept = self.restriction.weights, start + self.restriction.kept
        kept = kept[kept < stop]
        self.local_column, self.cofactors = partials.column[kept] - first, partials.cofactor[kept]
        moved = (
            (number, np.flatnonzero(np.isin(terms, self.restriction.monomials))) for number, terms in tabled.items()
        )
        self.tabled = [(number, places) for number, places in moved if len(places)]


@dataclass(frozen=True, eq=False)
class MoveCurvature:
    """Second derivatives of a loss in Δ, within one variable and row.

    With `chances` p and `partner` e they are diag(diagonal) - e·pᵀ - p·eᵀ. Without a partner,
    e is diagonal / 2 and parallel to p, as for a softmax; without chances, only the diagonal is left.
    """

    diagonal: Floats
    chances: Floats | None = None
    partner: Floats | None = None

    def apply(self, moves: Moves, changes: Floats) -> Floats:
        """The matrix times `changes`, which it overwrites."""
        if self.chances is None:
            changes *= self.diagonal
            return changes
        for group in moves.groups:
            of_group, chances = group.split(changes), group.split(self.chances)
            mean = np.einsum("vjr,...vjr->...vr", chances, of_group)[..., None, :]
            if self.partner is None:
                of_group -= mean
                of_group *= group.split(self.diagonal)
            else:
                partner = group.split(self.partner)
                along_partner = np.einsum("vjr,...vjr->...vr", partner, of_group)[..., None, :]
                of_group *= group.split(self.diagonal)
                of_group -= partner * mean + chances * along_partner
        return changes


def blanket_blocks(
    moves: Moves, blankets: dict[int, Blanket], curvature: MoveCurvature
) -> Iterator[tuple[int, Floats]]:
    """For each variable, Σ over rows of ∇Δᵀ · curvature · ∇Δ on its blanket's weights."""
    values = moves.batch.values_as(curvature.diagonal.dtype)
    for group in moves.groups:
        of_group = [blankets[variable] for variable in group.coding.variables.tolist()]
        if _pair_sums_pay(moves, group, of_group, curvature):
            blocks = _pairwise_blocks(group, of_group, values, curvature)
            blocks = _with_tables(moves, group, of_group, values, curvature, blocks) if moves.tabled else blocks
            for variable, blanket, block in zip(group.coding.variables.tolist(), of_group, blocks, strict=True):
                yield variable, blanket.restriction.pull_symmetric(block)
            continue
        for member, variable in enumerate(group.coding.variables.tolist()):
            blanket = blankets[variable]
            block = np.zeros((len(blanket.weights), len(blanket.weights)))
            width = len(blanket.restriction.kept) * group.each
            for part in chunks(values.shape[1], width, max(1 << 18, 256 * width)) if width else ():
                by_term = _jacobian(moves, group, member, blanket, values, part)
                block += _block(group, member, blanket, by_term, curvature, part)
            yield variable, block


def _pair_sums_pay(moves: Moves, group: MoveGroup, blankets: list[Blanket], curvature: MoveCurvature) -> bool:
    columns, rows = moves.batch.values.shape
    if moves.tabled:
        diagonal = group.flips and curvature.chances is None
        if not (diagonal and budget().pays(rows, _ROWS_PER_KIND * len(moves.kinds_of_rows[0]))):
            return False
    sums = group.coding.columns.size * group.coding.table.shape[1] * columns**2
    # Tied weights have small blocks, however many monomials they tie.
    most = max(_MOST_SUMS_IF_TIED, 4 * sum(len(blanket.weights) ** 2 for blanket in blankets))
    most = min(most, 4 * sum(len(blanket.cofactors) ** 2 for blanket in blankets))
    return blankets[0].cofactors.shape[1] == 1 and 0 < sums <= most


def _pairwise_blocks(
    group: MoveGroup, blankets: list[Blanket], values: Floats, curvature: MoveCurvature
) -> Iterator[Floats]:
    """Where the blankets share their cofactors, all blocks are one product with the pairs of columns."""
    place, local_place = pair_places(len(values)), pair_places(group.coding.table.shape[1])
    bends = _bends(group, curvature)
    sums = pair_sums(values, bends.reshape(-1, values.shape[1])).reshape(*bends.shape[:2], -1)
    for blanket, blanket_sums in zip(blankets, sums, strict=True):
        pairs = place[blanket.cofactors, blanket.cofactors.T]
        yield (
            blanket_sums[0][pairs]
            if group.flips
            else blanket_sums[local_place[blanket.local_column[:, None], blanket.local_column], pairs]
        )


def _bends(group: MoveGroup, curvature: MoveCurvature) -> Floats:
    """The second derivatives by the fields on a variable's own columns, as (variables, pairs of those, rows)."""
    diagonal = group.split(curvature.diagonal)
    table = group.coding.table.astype(diagonal.dtype)
    if curvature.chances is None and group.flips:
        return diagonal * (table[1, 0] - table[0, 0]) ** 2
    first, second = np.triu_indices(table.shape[1])
    bends = (table[:, first] * table[:, second]).T @ group.by_state(diagonal, 1)
    # A move's step is its target's columns less the row's own.
    crossed: list[tuple[Floats, Floats]] = [(table[group.states].mT, table.T @ group.by_state(diagonal, 0))]
    if curvature.chances is not None:
        partner = diagonal / 2 if curvature.partner is None else group.split(curvature.partner)
        chances = group.split(curvature.chances)
        crossed.append((table.T @ group.by_state(partner, -1), table.T @ group.by_state(chances, -1)))
    for left, right in crossed:
        bends -= left[:, first] * right[:, second] + left[:, second] * right[:, first]
    return bends


def _with_tables(
    moves: Moves,
    group: MoveGroup,
    blankets: list[Blanket],
    values: Floats,
    curvature: MoveCurvature,
    blocks: Iterator[Floats],
) -> Iterator[Floats]:
    """The blocks, bordered by the tables' terms. Those change alike in all rows of a kind, which are summed first."""
    first, kind = moves.kinds_of_rows
    sums = np.empty((2, len(first), len(blankets), len(values)))
    for number, rows in enumerate(np.split(np.argsort(kind, kind="stable"), np.cumsum(np.bincount(kind))[:-1])):
        bends, columns = curvature.diagonal[group.span][:, rows], values[:, rows].T
        falling = bends * group.states[:, rows]
        sums[0, number], sums[1, number] = (bends - falling) @ columns, falling @ columns
    signs, gap = np.array([1, -1])[:, None], group.coding.table[1, 0] - group.coding.table[0, 0]
    for member, (variable, blanket, block) in enumerate(
        zip(group.coding.variables.tolist(), blankets, blocks, strict=True)
    ):
        parts: list[Floats] = [np.zeros((0, 2, len(first)))]
        for number, places in blanket.tabled:
            factor, before = moves.shifts[number].factor, moves.shifts[number].before[first]
            after = np.clip(before + signs * np.diff(factor.total.addends[variable]), 0, factor.total.size - 1)
            parts.append(factor.differences(before, after, values[:, first])[places])
        changes, member_sums = np.concatenate(parts).reshape(-1, 2 * len(first)), sums[:, :, member]
        across = changes @ (member_sums[:, :, blanket.cofactors[:, 0]] * (gap * signs)[:, None]).reshape(
            2 * len(first), -1
        )
        yield np.block([[block, across.T], [across, (changes * member_sums[:, :, -1].ravel()) @ changes.T]])


def _jacobian(moves: Moves, group: MoveGroup, member: int, blanket: Blanket, values: Floats, part: slice) -> Floats:
    """How the terms of one variable's blanket change under its moves, as (terms, moves of the variable, rows)."""
    jacobian = products(values[:, part], blanket.cofactors)[:, None]
    if group.flips:
        jacobian *= group.steps[member, part]
    else:
        table = group.coding.table.astype(values.dtype)
        targets = np.arange(group.each)[:, None] + group.upward[member, :, part]
        jacobian = (table.T[:, targets] - table.T[:, None, group.states[member, part]])[blanket.local_column] * jacobian
    first, parts = group.span.start + member * group.each, [jacobian]
    for number, places in blanket.tabled:
        shifts = moves.shifts[number]
        after = shifts.reached(slice(first, first + group.each), part)
        parts.append(shifts.factor.differences(shifts.before[part], after, values[:, part])[places])
    return np.concatenate(parts, dtype=values.dtype) if blanket.tabled else jacobian


def _block(
    group: MoveGroup, member: int, blanket: Blanket, by_term: Floats, curvature: MoveCurvature, part: slice
) -> Floats:
    diagonal = group.split(curvature.diagonal)[member, :, part]
    jacobian = blanket.restriction.pull(by_term.reshape(len(by_term), -1))
    block = (jacobian * diagonal.ravel()) @ jacobian.T
    if curvature.chances is not None:
        by_move = jacobian.reshape(len(jacobian), group.each, -1)
        partner = diagonal / 2 if curvature.partner is None else group.split(curvature.partner)[member, :, part]
        sides = (partner, group.split(curvature.chances)[member, :, part])
        left, right = (np.einsum("mjr,jr->mr", by_move, side) for side in sides)
        cross = left @ right.T
        block -= cross + cross.T
    return block


def move_gram(moves: Moves, blankets: dict[int, Blanket], curvature: MoveCurvature) -> Floats:
    """The blanket blocks, added into one Hessian."""
    size = moves.batch.marginal.weights.size
    total = np.zeros((size, size))
    for variable, block in blanket_blocks(moves, blankets, curvature):
        weights = blankets[variable].weights
        total[weights[:, None], weights] += block
    return total


def row_scores(moves: Moves, weights: Floats, part: slice) -> Floats:
    """Σ over each row's moves of weight · ∇Δ, as (θ, rows of the part)."""
    marginal = moves.batch.marginal
    by_column = moves.spread(weights[:, part], part)
    values = moves.batch.values[:, part]
    moved, count = marginal.all_weights.monomials, len(marginal.columns.monomials)
    monomials = marginal.columns.monomials[moved[moved < count]]
    terms = (_partial_term(values, by_column, monomials, place) for place in range(monomials.shape[1]))
    scores = functools.reduce(operator.iadd, terms)
    if moves.tabled:
        tabled = np.concatenate([shifts.row_sums(weights, moves.batch.values, part) for shifts in moves.tabled])
        scores = np.concatenate([scores, tabled[moved[moved >= count] - count]], dtype=scores.dtype)
    return marginal.by_weight(scores)


def _partial_term(values: Floats, by_column: Floats, monomials: Ints, place: int) -> Floats:
    term = products(values, np.delete(monomials, place, axis=1))
    term *= by_column[monomials[:, place]]
    return term
