"""A statistic with bare categorical variables becomes one statistic for each choice of their levels."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Ints
from lpsdsl.parallel.memory import shortage
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.limits import MAX_WEIGHTS, TooLarge, check_weights
from lpsdsl.symbolic.polynomials import Polynomials
from lpsdsl.symbolic.ragged import PAD, arranged, ascending, fan_out, no_entries, stacked

# What a Potts model and its leanest fit take together.
_BYTES_PER_WEIGHT = 170


class MixedLevels(Exception):
    """The products of a sum do not hold categorical variables with the same levels."""

    def __init__(self, variable: int) -> None:
        super().__init__(variable)
        self.variable = variable


@dataclass(frozen=True, eq=False)
class ByLevel:
    """One statistic per weight, with the row that was its `source` and the indicator columns `chosen` for it.

    A `tied` row is a sum over several sets of variables, such as sum(s); `chosen` holds the first set's columns.
    """

    statistics: Polynomials
    source: Ints
    chosen: Ints
    tied: Flags


def spread_levels(algebra: Algebra, rows: Polynomials) -> ByLevel:
    count = rows.count
    if not (rows.bare != PAD).any():
        return ByLevel(rows, np.arange(count), no_entries(count), np.zeros(count, bool))
    first = np.searchsorted(rows.row, rows.row)
    tied = np.zeros(count, bool)
    tied[rows.row[(rows.bare != rows.bare[first]).any(axis=1)]] = True
    bare = _aligned(algebra, rows.bare, tied[rows.row])
    odd = np.argwhere(algebra.domain_of[bare] != algebra.domain_of[bare[first]])
    if len(odd):
        product, place = odd[0]
        raise MixedLevels(int(max(bare[product, place], bare[first[product], place])))

    leading = np.full((count, bare.shape[1]), PAD, np.int32)
    leading[rows.row] = bare[first]
    radix = np.append(np.diff(algebra.offsets), 1)[leading]
    choices = radix.prod(axis=1, dtype=float)
    weights = float(np.nan_to_num(choices, nan=0).sum())
    if weights > MAX_WEIGHTS and rows.width <= 2 and (lack := shortage(_BYTES_PER_WEIGHT * weights)):
        raise TooLarge(f"{weights:,.0f} weights, whose fit would need {lack}")
    check_weights(weights, choices @ rows.sizes, rows.width)
    counts = choices.astype(np.intp)
    source, offsets = np.repeat(np.arange(count), counts), np.append(algebra.offsets[:-1], PAD).astype(np.int32)
    levels = _levels(radix, counts, source)
    chosen = np.repeat(offsets[leading], counts, axis=0)
    chosen += levels
    if rows.is_monomial and rows.columns.shape[1] == 0:
        # Mere products of different categorical variables, as a Potts model has millions of, need no reducing.
        count, coefficients = len(source), np.repeat(rows.coefficient, counts)
        products = Polynomials(count, np.arange(count), coefficients, chosen, no_entries(count))
        return ByLevel(products, source, chosen, tied)
    weight, product = rows.products_of(source)
    columns = np.hstack([rows.columns[product], offsets[bare][product] + levels[weight]])
    statistics = Polynomials(len(source), weight, rows.coefficient[product], columns, no_entries(len(weight)))
    return ByLevel(algebra.reduced(statistics), source, chosen, tied)


def _levels(radix: Ints, counts: Ints, source: Ints) -> Ints:
    """For each row of `radix` in turn, every choice of a number below each of its entries, the last fastest."""
    if (radix == radix[0]).all() and radix.shape[1] < 32:
        return np.tile(np.indices(radix[0], np.int32).reshape(radix.shape[1], -1).T, (len(radix), 1))
    rest = fan_out(counts)[1]
    levels = np.empty((len(source), radix.shape[1]), np.int32)
    for place in reversed(range(radix.shape[1])):
        rest, levels[:, place] = np.divmod(rest, radix[source, place])
    return levels


def _aligned(algebra: Algebra, bare: Ints, tied: Flags) -> Ints:
    """A lone product's variables in declaration order, once each; a sum's by domain, then as written."""
    lone = ascending(bare[~tied]).copy()
    lone[:, 1:][lone[:, 1:] == lone[:, :-1]] = PAD
    both = stacked([ascending(lone), arranged(bare[tied], algebra.domain_of[bare[tied]])])
    result = np.empty_like(both)
    result[np.argsort(tied, kind="stable")] = both
    return result
