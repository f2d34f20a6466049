"""Rules that share variables: the ways to meet them all, and whether single changes connect those."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Ints
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.elimination.diagram import Diagram
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.symbolic.totals import Addend

_MOST_LISTED = 1 << 16
_SHUFFLES = 4


class RuleGroup:
    """`addends` are its variables and thresholds, one for each layer. Arrays of states are (layers, rows).

    `free` marks the layers that the model predicts, and `variables` lists those.
    """

    def __init__(self, total_factors: Sequence[TotalFactor], addends: Sequence[Addend], given: set[int]) -> None:
        self.total_factors, self.addends = total_factors, addends
        self.free: Flags = np.array([isinstance(addend, int) and addend not in given for addend in addends])
        self.variables: Ints = np.array([addend for addend, free in zip(addends, self.free, strict=True) if free])
        layer = {addend: i for i, addend in enumerate(addends)}
        self._conditions = [
            ({layer[addend]: steps for addend, steps in factor.total.addends.items()}, allowed)
            for factor in total_factors
            if (allowed := factor.allowed) is not None
        ]
        sizes = {i: len(step) for steps, _ in self._conditions for i, step in steps.items()}
        self.sizes = [sizes[i] for i in range(len(addends))]

    @cached_property
    def diagram(self) -> Diagram | None:
        return Diagram.of(self.sizes, self._conditions)

    def states(self, rows: Rows) -> Ints:
        states = np.empty((len(self.addends), len(rows)), np.int16)
        for state, addend in zip(states, self.addends, strict=True):
            if isinstance(addend, int):
                state[:] = rows.states[:, addend]
            else:
                passed = addend.evaluate(rows.reals.get(addend.variable, np.zeros(0))) != 0
                state[:] = np.append(passed, MISSING)[rows.states[:, addend.variable]]
        return states

    def meets(self, states: Ints) -> Flags:
        """For states that are all known."""
        meets = np.ones(states.shape[1], bool)
        for steps, allowed in self._conditions:
            meets &= allowed[sum(step.take(states[i]) for i, step in steps.items())]
        return meets

    @cached_property
    def safe_states(self) -> Ints | None:
        """For each free layer a state that it can always change to, as 1 is for `sum(x) >= 2`; if all have one."""
        safe = [np.ones(size, bool) for size in self.sizes]
        for factor, (steps, allowed) in zip(self.total_factors, self._conditions, strict=True):
            known: dict[bytes, Flags] = {}
            for i, step in steps.items():
                if (key := step.tobytes()) not in known:
                    # Each row of this holds the positions that one sum of the other addends leads to.
                    lines = np.arange(len(allowed) - step.max())[:, None] + step
                    meets = allowed[lines[factor.total.reachable[lines].all(axis=1)]]
                    known[key] = np.asarray(meets[meets.any(axis=1)].all(axis=0))
                safe[i] &= known[key]
        has_safe = all(step.any() for step, free in zip(safe, self.free, strict=True) if free)
        return np.array([step.argmax() for step in safe]) if has_safe else None

    def shuffled(self, held: Ints, rng: np.random.Generator) -> Ints:
        """Without a diagram: the safe states, then random changes that break no rule. It is not quite uniform."""
        assert self.safe_states is not None
        states = np.where(held == MISSING, self.safe_states[:, None], held)
        at_layer = defaultdict(list)
        for steps, allowed in self._conditions:
            positions = sum(step.take(states[i]) for i, step in steps.items())
            for i, step in steps.items():
                at_layer[i].append((step, allowed, positions))
        for i in np.tile(np.flatnonzero(self.free), _SHUFFLES).tolist():
            tried, fine = rng.integers(self.sizes[i], size=held.shape[1]), held[i] == MISSING
            for step, allowed, positions in at_layer[i]:
                fine &= allowed[positions + step[tried] - step[states[i]]]
            for step, _, positions in at_layer[i]:
                positions += fine * (step[tried] - step[states[i]])
            states[i] = np.where(fine, tried, states[i])
        return states

    @cached_property
    def always_connected(self) -> bool:
        """Whether single changes are known to connect the possible states, whichever of the variables are held."""
        if self.safe_states is not None:
            return True
        (steps, allowed), *others = self._conditions
        by_ones = all(np.bincount(step).all() for i, step in steps.items() if self.free[i])
        places = np.flatnonzero(allowed)
        return not others and by_ones and len(places) > 1 and int(np.ptp(places)) < len(places)

    @cached_property
    def connected(self) -> bool:
        """The same, where only given variables are held. It is false too for a group that is too large to tell."""
        if self.always_connected or math.prod(self.sizes) > _MOST_LISTED:
            return self.always_connected
        cells = math.prod(self.sizes)
        possible = self.meets(np.indices(self.sizes, np.int16).reshape(-1, cells)).reshape(self.sizes)
        axes, numbers = tuple(np.flatnonzero(self.free).tolist()), np.arange(cells).reshape(self.sizes)
        # A flood fill, from the first possible cell at each value of the given variables.
        reached = numbers == np.where(possible, numbers, cells).min(axis=axes, keepdims=True)
        while True:
            before = int(reached.sum())
            for axis in axes:
                reached = possible & reached.any(axis=axis, keepdims=True)
            if reached.sum() == before:
                return bool(before == possible.sum())


def rule_groups(total_factors: Sequence[TotalFactor], given: set[int]) -> Iterator[RuleGroup]:
    """Addends are met rule by rule, along the small rules first, so that few rules are half read at any layer."""
    holders: dict[Addend, list[TotalFactor]] = defaultdict(list)
    total_factors = sorted(total_factors, key=lambda factor: len(factor.total.addends))
    for factor in total_factors:
        for addend in factor.total.addends:
            holders[addend].append(factor)
    seen: set[TotalFactor] = set()
    for first in total_factors:
        if first in seen:
            continue
        members, waiting, addends = [], [first], dict[Addend, None]()
        seen.add(first)
        while waiting:
            members.append(waiting.pop(min(range(len(waiting)), key=lambda i: len(waiting[i].total.addends))))
            for addend in (addend for addend in members[-1].total.addends if addend not in addends):
                addends[addend] = None
                # A given variable is held, so it does not tie its rules together.
                if isinstance(addend, int) and addend not in given:
                    waiting += [factor for factor in holders[addend] if factor not in seen]
                    seen.update(holders[addend])
        yield RuleGroup(members, list(addends), given)
