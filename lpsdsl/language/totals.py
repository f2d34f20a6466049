"""Comparisons and powers of sums. A sum of many variables stays whole, as a column that is a table over it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import Rejection, rejection
from lpsdsl.language.scope import Scope
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.basis import canonical_basis
from lpsdsl.symbolic.limits import check_at_most
from lpsdsl.symbolic.polynomials import Polynomials, interleaved
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.tabulating import scaled_total
from lpsdsl.symbolic.totals import COMPARE, POWER, ScaledTotal, TotalColumn

# A compared sum of two variables is an ordinary pair term. A power of a sum of four is a handful of products,
# which cost less than a table would where a loop makes many, as in (x[i - 1] - 2 * x[i] + x[i + 1])^2.
_MOST_IN_A_PAIR_TERM = 2
MOST_MULTIPLIED_OUT = 4


@dataclass(frozen=True, eq=False)
class Sums:
    """An expression in the passes of a loop. Passes that give the same one share a row: pass p has row which[p]."""

    algebra: Algebra
    rows: Polynomials
    which: Ints

    @cached_property
    def is_linear(self) -> bool:
        """Whether every row adds up functions of single discrete variables."""
        columns = self.rows.columns
        return not ((self.rows.bare != PAD).any() or (columns[:, 1:] != PAD).any() or self.holds_derived)

    @property
    def holds_derived(self) -> bool:
        return bool((self.rows.columns >= self.algebra.offsets[-1]).any())

    @cached_property
    def columns(self) -> Ints:
        return self.rows.columns[:, 0] if self.rows.columns.shape[1] else np.full(len(self.rows.row), PAD)

    @cached_property
    def variable_counts(self) -> Ints:
        owners, count = self.algebra.owners[self.columns], len(self.algebra.discrete.variables)
        distinct = np.unique((self.rows.row * count + owners)[owners != PAD])
        return np.bincount(distinct // count, minlength=self.rows.count)

    def total(self, row: int) -> ScaledTotal | None:
        entries = slice(*np.searchsorted(self.rows.row, [row, row + 1]))
        return scaled_total(self.algebra, self.columns[entries], self.rows.coefficient[entries])

    @cached_property
    def long_totals(self) -> list[ScaledTotal] | None:
        """The total of each row, if these are totals whose powers are better not multiplied out."""
        if not self.is_linear or self.rows.count > limits.MAX_TOTALS:
            return None
        if self.variable_counts.max(initial=0) <= MOST_MULTIPLIED_OUT:
            return None
        totals = [total for row in range(self.rows.count) if (total := self.total(row))]
        return totals if len(totals) == self.rows.count else None

    def raised(self, exponents: Ints) -> Polynomials:
        """The power of each pass's sum, where there are `long_totals`."""
        assert self.long_totals is not None
        return _columns(self, dict(enumerate(self.long_totals)), self.which, POWER, exponents)


def _columns(
    sums: Sums, totals: dict[int, ScaledTotal], rows: Ints, operator: str, numbers: Floats | Ints
) -> Polynomials:
    cases, which = np.unique(np.column_stack([rows, np.broadcast_to(numbers, len(rows))]), axis=0, return_inverse=True)
    check_at_most(limits.MAX_TOTAL_PRODUCTS, len(cases), "products that hold a total")
    columns = [TotalColumn(totals[int(row)], operator, float(number) + 0.0) for row, number in cases.tolist()]
    return sums.algebra.of_totals(columns).rows(which.ravel())


def compared(
    sums: Sums, operator: str, numbers: Floats, node: syntax.Comparison, side: syntax.Node | None, scope: Scope
) -> Polynomials:
    """1 where the sum of each pass compares so with its number. `side` is the sum's text, unless both sides vary."""
    if not sums.is_linear:
        raise _not_a_total(sums, node, scope)
    count, numbers = len(sums.which), np.broadcast_to(numbers, len(sums.which))
    is_long = sums.variable_counts > _MOST_IN_A_PAIR_TERM
    check_at_most(limits.MAX_TOTALS, is_long.sum(), "different totals")
    long, short = np.flatnonzero(is_long[sums.which]), np.flatnonzero(~is_long[sums.which])
    parts = [Polynomials.numbers(np.zeros(count))]
    if len(short):
        parts.append(_of_pairs(sums, sums.which[short], operator, numbers[short]).moved(short, count))
    if len(long):
        totals = {}
        for row in np.flatnonzero(is_long).tolist():
            if (total := sums.total(row)) is None:
                cause = f"a compared sum must move in whole steps, and take at most {limits.MAX_POSITIONS:,} values"
                raise rejection(cause, side or node, "give its terms small whole coefficients", on_data=True)
            totals[row] = total
        if side and operator in ("==", "!="):
            _check_reached(totals, sums.which[long], numbers[long], node, side, scope)
        parts.append(_columns(sums, totals, sums.which[long], operator, numbers[long]).moved(long, count))
    return interleaved(parts)


def _not_a_total(sums: Sums, node: syntax.Comparison, scope: Scope) -> Rejection:
    bare, owners = sums.rows.bare, sums.algebra.owners[sums.rows.columns]
    if (bare != PAD).any():
        cause = f"`{scope.label(bare[bare != PAD][0])}` is categorical: its levels are not numbers, and have no sum"
        return rejection(cause, node, "count one level, as in sum(x[i] == red for i in x)")
    if (sums.rows.columns[:, 1:] == PAD).all() and sums.algebra.is_real[owners].any():
        label = scope.label(owners[sums.algebra.is_real[owners]][0])
        return rejection(f"`{label}` is `real`, and cannot be part of a compared sum", node, "compare it alone")
    mend = "comparisons bind loosest, so one that is a factor needs parentheses: a * (b == 1)"
    cause = "only a variable, or a sum of functions of single variables, can be compared"
    is_factor = any(isinstance(side, syntax.Product) for side in (node.left, node.right)) and not sums.holds_derived
    return rejection(cause, node, mend if is_factor else None)


def _check_reached(
    totals: dict[int, ScaledTotal], rows: Ints, numbers: Floats, node: syntax.Node, side: syntax.Node, scope: Scope
) -> None:
    for row, number in dict.fromkeys(zip(rows.tolist(), numbers.tolist(), strict=True)):
        scaled = totals[row]
        if not scaled.total.reachable[scaled.compared("==", number)].any():
            values = [f"{value + 0.0:.12g}" for value in np.sort(scaled.values[scaled.total.reachable])]
            mend = "its values are " + ", ".join(values if len(values) <= 8 else [*values[:3], "…", values[-1]])
            first = scope.variables[scaled.total.variables[0]]
            if first.domain.kind == "spin" and abs(scaled.stride) == 2 and first.label != first.group and not first.lag:
                taken = {*scope.names.declared, *map(syntax.literal, syntax.walk(node))}
                i = next((letter for letter in "ijuvw" if letter not in taken), "site")
                mend += f"; to count the spins that are up, write sum({first.group}[{i}] == 1 for {i} in {first.group})"
            raise rejection(f"`{scope.source.quote(side)}` is never {number:.15g}", side, mend, on_data=True)


def _of_pairs(sums: Sums, rows: Ints, operator: str, numbers: Floats) -> Polynomials:
    """The comparisons of sums of at most two variables. Passes with the same table are made together."""
    algebra, count = sums.algebra, len(rows)
    passes, products = sums.rows.products_of(rows)
    columns, coefficients = sums.columns[products], sums.rows.coefficient[products]
    constant = columns == PAD
    numbers = numbers - np.bincount(passes[constant], coefficients[constant], count)
    passes, columns, coefficients = passes[~constant], columns[~constant], coefficients[~constant]
    owners = algebra.owners[columns]
    pairs = np.full((count, 2), PAD, np.int32)
    # A row's columns ascend, and the last value that is assigned to a place stays.
    pairs[passes[::-1], 0], pairs[passes, 1] = owners[::-1], owners
    local = columns - algebra.offsets[owners]
    width = int(local.max(initial=0)) + 1
    check_at_most(limits.MAX_FACTORS, 2 * count * width, "factors in its products")
    by_column = np.zeros((count, 2, width))
    by_column[passes, (owners != pairs[passes, 0]).astype(int), local] = coefficients
    cases = np.column_stack([algebra.domain_of[pairs], numbers, by_column.reshape(count, -1)])
    _, first, kind = np.unique(
        cases.view(f"V{cases.itemsize * cases.shape[1]}"), return_index=True, return_inverse=True
    )
    check_at_most(limits.MAX_TOTALS, len(first), "different totals")
    order = np.argsort(kind.ravel(), kind="stable")
    parts = []
    for at, places in zip(first, np.split(order, np.cumsum(np.bincount(kind.ravel()))[:-1]), strict=True):
        if pairs[at, 0] == PAD:
            part = Polynomials.numbers(np.full(len(places), float(COMPARE[operator](0, numbers[at]))))
        else:
            one, other = (algebra.domains[number] for number in algebra.domain_of[pairs[at]])
            left, right = (
                (table := canonical_basis(domain)[:, :width]) @ its_columns[: table.shape[1]]
                for domain, its_columns in zip((one, other), by_column[at], strict=True)
            )
            gaps = left[:, None] + right - numbers[at]
            holds = COMPARE[operator](np.where(np.abs(gaps) <= 1e-12 * np.abs(gaps).max(), 0, gaps), 0)
            part = algebra.pair_function((one, other), pairs[places], holds.astype(float))
        parts.append(part.moved(places, count))
    return interleaved(parts)
