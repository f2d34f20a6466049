"""A model as the flat arrays that the compiled sweep reads.

The field on a basis column is Σ coefficient · cofactor over the monomials that hold it, and is summed for LANES chains
at once. Between densely coupled variables of many levels, as in a protein, nearly all those cofactors are 0. Such
variables are *tabled*: a chain adds up only the rows of couplings that its states pick.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.compiler.blankets import Partials
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.parallel.threads import on_threads
from lpsdsl.sampling.compiled.arguments import LANES, ROW, Numbers, Shape
from lpsdsl.symbolic.ragged import no_entries, stacked

_FEWEST_TABLED_COLUMNS, _LEAST_DENSITY = 8, 0.25
_FEWEST_SHARED = 16


class Layout:
    """`slots` is their number. `work` is about the nanoseconds that drawing each variable takes."""

    def __init__(self, kernels: Kernels) -> None:
        columns, self._weights, self._total_factors = kernels.columns, kernels.weights, kernels.total_factors
        # Where the weights are the monomials, θ itself serves as their coefficients.
        self._by_weight = kernels.weight_columns is not None
        monomials = columns.monomials if kernels.weight_columns is None else kernels.weight_columns
        (offset, slope), level = np.zeros((2, columns.count), np.float32), np.full(columns.count, -1)
        for which, *form in (form for coding in columns.codings for form in coding.forms):
            offset[which], slope[which], level[which] = form
        place, rows, others = self._table(kernels, monomials, level)
        partials = Partials.of(monomials[others])
        modelled = columns.of(kernels.modelled)[partials.column]
        order = np.flatnonzero(modelled)[np.lexsort((partials.cofactor[modelled, 0], partials.column[modelled]))]
        column, monomial, cofactor = partials.column[order], others[partials.monomial[order]], partials.cofactor[order]
        pairs = (cofactor[:, 1:] < 0).all(axis=1)
        self._pairs, self._products = monomial[pairs], monomial[~pairs]

        counts, table_cofactors, is_rule = _tables(self._total_factors)
        lengths = np.repeat([factor.total.size for factor in self._total_factors], counts)

        needed = np.zeros(columns.count + 1, bool)
        needed[cofactor] = needed[table_cofactors] = needed[columns.discrete_count :] = True
        kept = np.r_[
            columns.count, columns.discrete_count : columns.count, np.flatnonzero(needed[: columns.discrete_count])
        ]
        slot, self.slots = np.full(columns.count + 1, -1), len(kept)
        slot[kept] = np.arange(len(kept)) * LANES

        def starts(items: Ints, count: int) -> Ints:
            return np.searchsorted(items, np.arange(count + 1))

        variable, total, steps = _addends(kernels)
        pair_starts, pair_slots = starts(column[pairs], columns.count), slot[cofactor[pairs, 0]]
        whole = {
            "sizes": kernels.sizes, "column_starts": columns.starts, "level": level, "slot": slot,
            "pair_starts": pair_starts, "pair_slots": pair_slots, "leader": _leaders(pair_starts, pair_slots),
            "product_starts": starts(column[~pairs], columns.count), "product_slots": slot[cofactor[~pairs]],
            "place": place, "rows": rows, "addend_starts": starts(variable, len(place)), "addend_total": total,
            "addend_steps": steps, "table_starts": np.r_[0, counts.cumsum()],
            "table_places": lengths.cumsum() - lengths, "table_slots": slot[table_cofactors], "table_is_rule": is_rule,
        }  # fmt: skip
        arrays = {name: np.ascontiguousarray(numbers, np.int32) for name, numbers in whole.items()}
        self.shape = shape = Shape(offset=offset, slope=slope, **arrays)
        terms = (shape.pair_starts + shape.product_starts * cofactor.shape[1])[columns.starts]
        by_totals = np.bincount(variable, counts[total], len(place)) * kernels.sizes
        self.work: Floats = 0.45 * kernels.sizes + np.diff(terms) / 64 + by_totals + (place >= 0) * len(rows) * 1.2
        self._latest: tuple[Floats, type, Numbers] | None = None

    def _table(self, kernels: Kernels, monomials: Ints, level: Ints) -> tuple[Ints, Ints, Ints]:
        """Each variable's place and its states' rows, and the monomials that the table does not hold."""
        columns = kernels.columns
        widths, categorical = np.diff(columns.starts), [v.domain.kind == "categorical" for v in kernels.variables]
        is_tabled = (widths >= _FEWEST_TABLED_COLUMNS) & (widths <= ROW) & categorical
        inside = np.append(columns.of(np.flatnonzero(is_tabled)), False)[
            np.pad(monomials, ((0, 0), (0, 1)), constant_values=-1)[:, :2]
        ].all(axis=1)
        inside &= (monomials[:, 2:] < 0).all(axis=1)
        if 2 * np.count_nonzero(inside) < _LEAST_DENSITY * widths[is_tabled].sum() ** 2:
            is_tabled &= False
            inside &= False
        place = np.where(is_tabled, is_tabled.cumsum() - 1, -1)
        tabled = np.flatnonzero(columns.of(np.flatnonzero(is_tabled)))
        # Row 0 is empty, for the states that have no column.
        row, owner, height = np.arange(1, len(tabled) + 1), columns.owners[tabled], len(tabled) + 1
        rows = np.zeros((is_tabled.sum(), kernels.sizes[is_tabled].max(initial=1)), int)
        rows[place[owner], level[tabled]] = row * ROW
        as_drawn, as_other = np.zeros((2, columns.count), np.int32)
        as_drawn[tabled], as_other[tabled] = place[owner] * height * ROW + tabled - columns.starts[owner], row * ROW
        self.tabled: Ints = np.flatnonzero(inside).astype(np.int32)
        first, second = monomials[self.tabled, 0], monomials[self.tabled, -1 if monomials.shape[1] < 2 else 1]
        # Where each tabled monomial stands in the flattened couplings: for its first variable, and for its second.
        self._cells = as_drawn[first] + as_other[second], as_drawn[second] + as_other[first]
        self._table_shape = (len(rows), height, ROW)
        return place, rows, np.flatnonzero(~inside)

    def at(self, theta: Floats, dtype: type[np.floating]) -> Numbers:
        """Several sets of chains follow one θ, so the latest is kept."""
        from lpsdsl.sampling.compiled.pairs import scatter

        if (latest := self._latest) and latest[1] is dtype and (latest[0] is theta or np.array_equal(latest[0], theta)):
            return latest[2]
        self._latest, couplings = None, aligned(self._table_shape, np.float32)
        coefficients = theta if self._by_weight else self._weights.coefficients(theta)
        if len(self.tabled):
            source, cells = coefficients.astype(np.float32, copy=False), couplings.reshape(-1)
            first, second = self._cells
            parts = chunks(len(first), 1, 1 << 20)
            on_threads(lambda part: scatter(source, self.tabled[part], first[part], second[part], cells), parts)
        potentials = [
            values
            for t in self._total_factors
            for values in (*t.potentials(coefficients), *([] if t.allowed is None else [~t.allowed]))
        ]
        pairs, products = np.array(coefficients[self._pairs], dtype), np.array(coefficients[self._products], dtype)
        numbers = Numbers(pairs, products, couplings, np.concatenate([np.zeros(0), *potentials]).astype(dtype))
        self._latest = theta.copy() if theta.flags.writeable else theta, dtype, numbers
        return numbers


_layouts: WeakKeyDictionary[Kernels, Layout] = WeakKeyDictionary()


def layout_of(kernels: Kernels) -> Layout:
    if kernels not in _layouts:
        _layouts[kernels] = Layout(kernels)
    return _layouts[kernels]


def sweep_seconds(kernels: Kernels, variables: Ints) -> float:
    """About the processor time of one chain's sweep. Budgets count in it, so that no result depends on a clock."""
    return 1e-9 * float(layout_of(kernels).work[variables].sum())


def padded(array: np.ndarray, dtype: type) -> np.ndarray:
    """With zeros, to whole vectors along the last axis."""
    result = np.zeros((*array.shape[:-1], -(-array.shape[-1] // LANES) * LANES), dtype)
    result[..., : array.shape[-1]] = array
    return result


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that begin at a line of the cache. A vector that straddles two lines takes twice as long to load."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def _leaders(starts: Ints, slots: Ints) -> Ints:
    """By column: the first of four in a row that have the same cofactors, as in a layer of a machine; or else -1.

    Such columns are not each other's cofactors, so the fields of all four stand while their variables are drawn.
    """
    leaders, column = np.full(len(starts) - 1, -1), 0
    while column + 4 < len(starts):
        lists = [slots[starts[each] : starts[each + 1]] for each in range(column, column + 4)]
        alike = len(lists[0]) >= _FEWEST_SHARED and all(np.array_equal(lists[0], other) for other in lists[1:])
        leaders[column : column + 4 * alike] = column
        column += 4 if alike else 1
    return leaders


def _tables(total_factors: Sequence[TotalFactor]) -> tuple[Ints, Ints, list[bool]]:
    """A total's rule counts as its last table. Gives their number by total, their cofactors, and which are rules."""
    counts, cofactors, is_rule = [], [np.zeros((0, 1), int)], []
    for factor in total_factors:
        rules = int(factor.allowed is not None)
        counts.append(len(factor.tables) + rules)
        cofactors += [table.cofactor[None] for table in factor.tables] + [no_entries(1)] * rules
        is_rule += [False] * len(factor.tables) + [True] * rules
    return np.array(counts, int), stacked(cofactors), is_rule


def _addends(kernels: Kernels) -> tuple[Ints, Ints, Ints]:
    """Each pair of a variable and a total that holds it, in the variables' order, and what each state adds."""
    totals = [factor.total for factor in kernels.total_factors]
    variable = np.concatenate([np.zeros(0, int), *(total.variables for total in totals)])
    total, order = np.repeat(np.arange(len(totals)), [len(each.variables) for each in totals]), variable.argsort()
    return variable[order], total[order], stacked([np.zeros((0, 1), int), *(each.steps for each in totals)])[order]
