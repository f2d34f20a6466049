"""What a model's rules leave possible. The search takes one variable at a time, and keeps every partial sum."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Ints, distinct_rows
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.symbolic.totals import Addend, Rule, Total

# What a step of the search costs beside its table, in numbers handled.
STEP_COST = 3_000
_BUDGET_OF_A_ROW = 3_000_000

# What an addend adds in each of its states, to each total that holds it: ((total, steps by state), …).
Footprint = tuple[tuple[int, tuple[int, ...]], ...]


class OverBudget(Exception):
    """The search gave up, and has shown nothing."""


@dataclass
class WorkLimit:
    """How many more numbers the searches may handle."""

    left: float

    def spend(self, amount: float) -> None:
        self.left -= amount
        if self.left < 0:
            raise OverBudget


def footprints(totals: Sequence[Total]) -> dict[Addend, Footprint]:
    """Addends with the same footprint can change places without changing any of the totals."""
    by_variable = defaultdict(list)
    for number, total in enumerate(totals):
        for addend, steps in total.addends.items():
            by_variable[addend].append((number, tuple(steps.tolist())))
    return {
        addend: tuple(by_variable[addend])
        for addend in sorted(by_variable, key=lambda a: a if isinstance(a, int) else -1)
    }


def possible_positions(rules: Sequence[Rule], total: Total, budget: WorkLimit) -> Flags:
    """The positions that the total has on rows that meet the rules. For the empty total: whether there is a row."""
    totals = [total, *(rule.total for rule in rules)]
    budget.spend(100 * sum(len(each.variables) for each in totals))
    allowed = {number: rule.allowed for number, rule in enumerate(rules, 1)}
    reached = _search(Counter(footprints(totals).values()), dict.fromkeys(range(len(totals)), 0), allowed, budget)
    return np.bincount(reached[:, 0], minlength=total.size) > 0


def _search(
    addends: Mapping[Footprint, int], starts: Mapping[int, int], allowed: Mapping[int, Flags], budget: WorkLimit
) -> Ints:
    """Add the addends, each so many times, to the totals' `starts`. Gives the sums left, as (ways, 1).

    A total that is in `allowed` is tested and dropped after its last addend. Total 0 may be left out of it, and is
    then what the result holds.
    """
    last = {number: step for step, footprint in enumerate(addends) for number, _ in footprint}
    kept = [0] if 0 not in allowed else [-1]
    sums = np.zeros((1, 1), np.int64)
    for step, (footprint, copies) in enumerate(addends.items()):
        if new := [number for number, _ in footprint if number not in kept]:
            sums = np.hstack([sums, np.tile([starts[number] for number in new], (len(sums), 1))])
            kept += new
        choices = np.zeros((len(footprint[0][1]), len(kept)), np.int64)
        for number, steps in footprint:
            choices[:, kept.index(number)] = steps
        choices = choices[distinct_rows(choices)[0]]
        if len(choices) == 2:
            choices, copies = copies * choices[0] + np.arange(copies + 1)[:, None] * (choices[1] - choices[0]), 1
        for _ in range(copies):
            budget.spend(STEP_COST + len(sums) * choices.size)
            sums = (sums[:, None] + choices).reshape(-1, len(kept))
            sums = sums[distinct_rows(sums)[0]]
        for number, _ in footprint:
            if last[number] == step and number in allowed:
                place = kept.index(number)
                sums = np.delete(sums[allowed[number][sums[:, place]]], place, axis=1)
                del kept[place]
    return sums


def broken_rules(rules: Sequence[Rule], rows: Rows) -> Ints:
    """For each row, the number of a rule that it breaks, or -1.

    A row with missing cells breaks a rule only if no way to fill them in meets all the rules.
    """
    broken = np.full(len(rows), -1, np.intp)
    prints = footprints([rule.total for rule in rules])
    owners = [addend if isinstance(addend, int) else addend.variable for addend in prints]
    missing = rows.states[:, owners] == MISSING
    incomplete = np.flatnonzero(missing.any(axis=1))
    missing, kinds = missing[incomplete], list(dict.fromkeys(prints.values()))
    kind_of = {footprint: kind for kind, footprint in enumerate(kinds)}
    absent = np.zeros((len(incomplete), len(kinds)), np.int32)
    undecided = np.zeros((len(incomplete), len(rules)), bool)
    for column, footprint in zip(missing.T, prints.values(), strict=True):
        absent[:, kind_of[footprint]] += column
        undecided[np.ix_(column, [number for number, _ in footprint])] = True

    starts = np.zeros(undecided.shape, np.int32)
    for number, rule in reversed(list(enumerate(rules))):
        positions = rule.total.positions(rows)
        fails = ~rule.allowed[positions]
        fails[incomplete] &= ~undecided[:, number]
        broken[fails] = number
        starts[:, number] = positions[incomplete] * undecided[:, number]

    first, alike = distinct_rows(np.hstack([absent, starts]))
    blamed = [
        _blamed(rules, {kinds[k]: int(absent[at, k]) for k in np.flatnonzero(absent[at])}, starts[at]) for at in first
    ]
    broken[incomplete] = np.where(broken[incomplete] < 0, np.array(blamed, np.intp)[alike], broken[incomplete])
    return broken


def _blamed(rules: Sequence[Rule], absent: Mapping[Footprint, int], starts: Ints) -> int:
    """The first rule that the absent addends cannot meet together with those before it, or -1."""
    numbers = sorted({number for footprint in absent for number, _ in footprint})

    def can_meet(count: int) -> bool:
        allowed = {
            n: rules[n].allowed if at < count else rules[n].total.reachable | True for at, n in enumerate(numbers)
        }
        try:
            return len(_search(absent, {n: int(starts[n]) for n in numbers}, allowed, WorkLimit(_BUDGET_OF_A_ROW))) > 0
        except OverBudget:
            return True

    if can_meet(len(numbers)):
        return -1
    return next(number for count, number in enumerate(numbers, 1) if not can_meet(count))
