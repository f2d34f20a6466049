"""Free weights whose statistic is the same on every possible row.

The work is bounded, and a statistic that cannot be settled within it passes. The fit then reports its weight as
not identified, as it does for weights that only together have no effect.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, distinct_rows
from lpsdsl.symbolic.algebra import Algebra
from lpsdsl.symbolic.limits import TooLarge
from lpsdsl.symbolic.possible import STEP_COST, OverBudget, WorkLimit, footprints, possible_positions
from lpsdsl.symbolic.ragged import PAD, ascending
from lpsdsl.symbolic.structure import Family, Structure
from lpsdsl.symbolic.tabulating import Tabulated, combined, scaled_total, tabulated
from lpsdsl.symbolic.totals import Rule, Total

_BUDGET_OF_A_FAMILY = 5_000_000
_MOST_POSITIONS = 1 << 14
# With more rules than this, a statistic is tested against those that hold one of its variables.
_FEW_RULES = 12


def weights_without_effect(structure: Structure, rules: Sequence[Rule]) -> Iterator[tuple[Family, Ints]]:
    """Each family that has such weights under these rules, and their places among all weights."""
    if rules or structure.tables:
        tester = _Tester(structure, rules)
        for family in structure.families:
            if len(idle := tester.idle(family)):
                yield family, idle


class _Tester:
    def __init__(self, structure: Structure, rules: Sequence[Rule]) -> None:
        self._structure, self._rules = structure, rules
        self._algebra = Algebra(structure.variables, structure.basis.real_columns)
        self._footprints = footprints([rule.total for rule in rules])
        self._possible: dict[Total, Flags] = {}
        self._tabled: dict[int, list[tuple[Tabulated, bool]]] = defaultdict(list)
        for table in structure.tables:
            for weight, values in zip(table.weights.tolist(), table.values, strict=True):
                self._tabled[weight].append((Tabulated(table.total, values), len(table.cofactor) > 0))

    def idle(self, family: Family) -> Ints:
        structure, budget = self._structure, WorkLimit(_BUDGET_OF_A_FAMILY)
        weights = family.start + np.flatnonzero(np.isnan(structure.fixed[family.start : family.stop]))
        tabled = np.isin(weights, list(self._tabled))
        if not self._rules:
            weights, tabled = weights[tabled], tabled[tabled]
        starts, stops = (np.searchsorted(structure.expansion.weight, weights, side) for side in ("left", "right"))
        single = (stops - starts == 1) & ~tabled
        idle = np.zeros(len(weights), bool)
        with suppress(OverBudget):
            for at in np.flatnonzero(~single):
                idle[at] = self._sum_is_constant(int(weights[at]), slice(starts[at], stops[at]), budget)
        monomials = self._without_free_factors(
            structure.expansion.monomials[structure.expansion.monomial[starts[single]]]
        )
        first, alike = distinct_rows(self._kinds(monomials))
        constant = np.zeros(len(first), bool)
        with suppress(OverBudget, TooLarge):
            for kind, row in enumerate(first):
                budget.spend(STEP_COST)
                statistic = tabulated(self._algebra, monomials[[row]], np.ones(1), _MOST_POSITIONS)
                constant[kind] = self._is_constant(statistic, budget)
        idle[single] = constant[alike]
        return weights[idle]

    def _without_free_factors(self, monomials: Ints) -> Ints:
        """A `given` factor that no rule holds cannot give a weight its effect."""
        basis = self._structure.basis
        free = np.array([v.role == "given" and at not in self._footprints for at, v in enumerate(basis.variables)])
        by_column = np.append(free[basis.owners], False)
        by_column[basis.offsets[-1] : -1] = [real not in self._footprints for real in basis.real_columns]
        return ascending(np.where(by_column[monomials], PAD, monomials)) if by_column.any() else monomials

    def _kinds(self, monomials: Ints) -> Ints:
        """Equal rows for monomials that the rules cannot tell apart."""
        basis, numbers = self._structure.basis, dict[object, int]()
        used = np.zeros(len(basis.owners) + 1, bool)
        used[monomials] = True
        kind = np.full(len(used), PAD, np.int32)
        for column in np.flatnonzero(used[:-1]).tolist():
            owner = int(basis.owners[column])
            signature = column - basis.offsets[owner], self._algebra.domain_of[owner], self._footprints.get(owner)
            kind[column] = numbers.setdefault(signature if column < basis.offsets[-1] else column, len(numbers))
        return ascending(kind[monomials])

    def _sum_is_constant(self, weight: int, entries: slice, budget: WorkLimit) -> bool:
        expansion, tabled = self._structure.expansion, self._tabled.get(weight, [])
        monomials, coefficients = expansion.monomials[expansion.monomial[entries]], expansion.coefficient[entries]
        if len(tabled) == 1 and not len(monomials):
            return self._is_constant(tabled[0][0], budget)
        if any(has_cofactor for _, has_cofactor in tabled) or (monomials >= self._algebra.offsets[-1]).any():
            return False
        budget.spend(3 * STEP_COST + monomials.size)
        try:
            parts = [self._polynomial(monomials, coefficients)] if len(monomials) else []
            return self._is_constant(combined(np.add, [*parts, *(t for t, _ in tabled)], _MOST_POSITIONS), budget)
        except TooLarge:
            return False

    def _polynomial(self, monomials: Ints, coefficients: Floats) -> Tabulated:
        is_linear = monomials.shape[1] > 0 and (monomials[:, 1:] == PAD).all()
        if is_linear and (scaled := scaled_total(self._algebra, monomials[:, 0], coefficients)):
            return Tabulated(scaled.total, scaled.values)
        return tabulated(self._algebra, monomials, coefficients, _MOST_POSITIONS)

    def _is_constant(self, statistic: Tabulated, budget: WorkLimit) -> bool:
        total = statistic.total
        if total not in self._possible:
            near = sorted({number for addend in total.addends for number, _ in self._footprints.get(addend, ())})
            rules = self._rules if len(self._rules) <= _FEW_RULES else [self._rules[number] for number in near]
            self._possible[total] = possible_positions(rules, total, budget) if near else total.reachable
        values = statistic.values[self._possible[total]]
        return len(values) > 0 and bool(np.ptp(values) <= 1e-14 * np.abs(values).max())
