"""Many polynomials in basis columns at once, one for each pass of a loop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.symbolic.limits import check_products
from lpsdsl.symbolic.ragged import fan_out, no_entries, stacked

# A sum this small beside its terms is what rounding left of zero.
_RESIDUE = 8 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Polynomials:
    """`count` polynomials, as a list of products sorted by the `row` that each belongs to.

    A product is its coefficient, times its basis `columns`, times one indicator of each
    of its `bare` categorical variables, whose levels are not yet chosen.
    """

    count: int
    row: Ints
    coefficient: Floats
    columns: Ints
    bare: Ints

    @classmethod
    def numbers(cls, values: Floats) -> Polynomials:
        row = np.flatnonzero(values)
        return cls(len(values), row, values[row], no_entries(len(row)), no_entries(len(row)))

    @classmethod
    def of_columns(cls, columns: Ints) -> Polynomials:
        """One product in each row."""
        count = len(columns)
        return cls(count, np.arange(count), np.ones(count), columns.astype(np.int32), no_entries(count))

    @property
    def width(self) -> int:
        return self.columns.shape[1] + self.bare.shape[1]

    @property
    def sizes(self) -> Ints:
        """The number of products in each row."""
        return np.bincount(self.row, minlength=self.count)

    @property
    def is_monomial(self) -> bool:
        """Whether every row is exactly one product."""
        return len(self.row) == self.count and bool((self.row[1:] != self.row[:-1]).all())

    def products(self, which: Ints | Flags) -> Polynomials:
        return Polynomials(self.count, self.row[which], self.coefficient[which], self.columns[which], self.bare[which])

    def rows(self, which: Ints) -> Polynomials:
        """Row r of the result is row which[r]."""
        row, product = self.products_of(which)
        return replace(self.products(product), count=len(which), row=row)

    def products_of(self, rows: Ints, extra_width: int = 0) -> tuple[Ints, Ints]:
        """Every product of the listed rows: the place of its row in the list, and its own position."""
        if self.is_monomial:
            check_products(len(rows), self.width + extra_width)
            return np.arange(len(rows)), rows
        sizes = self.sizes
        check_products(int(sizes[rows].sum()), self.width + extra_width)
        place, within = fan_out(sizes[rows])
        return place, (np.cumsum(sizes) - sizes)[rows][place] + within

    def moved(self, destination: Ints, count: int) -> Polynomials:
        """Row r becomes part of row destination[r], among `count` rows."""
        return replace(self, count=count, row=destination[self.row])

    def scaled(self, factor: float) -> Polynomials:
        if factor == 1:
            return self
        result = replace(self, coefficient=self.coefficient * factor)
        return result if result.coefficient.all() else result.products(result.coefficient != 0)

    def merged(self) -> Polynomials:
        """Like products added up, zeros left out, and each row in a canonical order."""
        if (self.row[1:] > self.row[:-1]).all():
            return self if self.coefficient.all() else self.products(self.coefficient != 0)
        kinds, kind = distinct_rows(np.hstack([self.columns, self.bare]))
        _, first, sum_of = np.unique(self.row * len(kinds) + kind, return_index=True, return_inverse=True)
        totals = np.bincount(sum_of, self.coefficient).astype(float, copy=False)
        vanishes = np.abs(totals) <= _RESIDUE * np.bincount(sum_of, np.abs(self.coefficient))
        kept = ~vanishes | ~np.isfinite(totals)
        return replace(self.products(first[kept]), coefficient=totals[kept])


def concatenated(parts: Sequence[Polynomials]) -> Polynomials:
    """The products of all the parts, neither sorted nor merged."""
    if len(parts) == 1:
        return parts[0]
    check_products(sum(len(part.row) for part in parts), max(part.width for part in parts))
    return Polynomials(
        parts[0].count,
        np.concatenate([part.row for part in parts]),
        np.concatenate([part.coefficient for part in parts]),
        stacked([part.columns for part in parts]),
        stacked([part.bare for part in parts]),
    )


def added(parts: Sequence[Polynomials]) -> Polynomials:
    return concatenated(parts).merged()


def interleaved(parts: Sequence[Polynomials]) -> Polynomials:
    """The sum of merged parts that have no row in common."""
    whole = concatenated([part for part in parts if len(part.row)] or parts[:1])
    in_order = (whole.row[1:] >= whole.row[:-1]).all()
    return whole if in_order else whole.products(np.argsort(whole.row, kind="stable"))
