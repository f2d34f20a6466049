"""The rows that a model's rules leave possible: a test for them, their number, and draws among them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.rule_groups import RuleGroup, rule_groups
from lpsdsl.compiler.total_factors import TotalFactor
from lpsdsl.elimination.diagram import Diagram
from lpsdsl.errors import FitError, some_of
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.schema import with_role
from lpsdsl.symbolic.structure import Structure


class Space:
    """Without rules every row is possible. A method that takes `evidence` fills or counts its MISSING cells."""

    def __init__(self, structure: Structure, total_factors: Sequence[TotalFactor], sizes: Ints) -> None:
        self._structure, self._sizes = structure, sizes
        self._total_factors = [factor for factor in total_factors if factor.allowed is not None]
        self.restricted = bool(self._total_factors)

    @cached_property
    def groups(self) -> list[RuleGroup]:
        return list(rule_groups(self._total_factors, set(with_role(self._structure.variables, "given").tolist())))

    @cached_property
    def _unruled_sizes(self) -> Ints:
        """The number of states of each variable, but 1 for those that a group counts."""
        sizes = np.maximum(self._sizes, 1)
        for group in self.groups:
            sizes[group.variables] = 1
        return sizes

    @property
    def connected(self) -> bool:
        """Whether changes of one variable at a time are known to lead from any possible row to any other."""
        return all(group.connected for group in self.groups)

    @property
    def can_count(self) -> bool:
        return all(group.diagram for group in self.groups)

    @property
    def can_draw(self) -> bool:
        return all(group.safe_states is not None or group.diagram for group in self.groups)

    def describe(self, groups: Sequence[RuleGroup]) -> str:
        """The statements behind these groups, for a message."""
        totals = {factor.total for group in groups for factor in group.total_factors}
        statements = dict.fromkeys(rule.statement for rule in self._structure.rules if rule.total in totals)
        return some_of(f"`{statement.text}`" for statement in statements)

    def possible(self, rows: Rows) -> Flags:
        """For rows that hold every variable that a rule tests."""
        possible = np.ones(len(rows), bool)
        for factor in self._total_factors:
            assert factor.allowed is not None
            possible &= factor.allowed[factor.total.positions(rows)]
        return possible

    def can_fill(self, evidence: Rows) -> Flags:
        """False where no way to fill a row is possible. Rules too tangled to search are taken to leave one."""
        fine = np.ones(len(evidence), bool)
        for group in self.groups:
            fine &= group.diagram.counts(group.states(evidence)) > 0 if group.diagram else True
        return fine

    def counts(self, evidence: Rows) -> Floats:
        """Exact up to 2^53, and infinite past 2^1023."""
        with np.errstate(over="ignore"):
            counts = np.where(evidence.states == MISSING, self._unruled_sizes, 1).prod(axis=1, dtype=float)
            for group in self.groups:
                counts *= self._diagram(group).counts(group.states(evidence))
        return counts

    def log_counts(self, evidence: Rows) -> Floats:
        logs = (evidence.states == MISSING) @ np.log(self._unruled_sizes)
        return sum((self._diagram(group).log_counts(group.states(evidence)) for group in self.groups), logs)

    def filled(self, evidence: Rows, rng: np.random.Generator, start: Rows | None = None) -> Rows:
        """Uniform draws, but for the cells that `start` holds. An impossible start is changed as little as can be."""
        wanted = Rows(evidence.widened(self._sizes), evidence.reals)
        if start is not None:
            np.copyto(wanted.states, start.states, "unsafe", where=wanted.states == MISSING)
        states = wanted.states.copy() if self.restricted else wanted.states
        variables = np.flatnonzero((states == MISSING).any(axis=0))
        drawn = rng.integers(self._sizes[variables], size=(len(states), len(variables)), dtype=states.dtype)
        states[:, variables] = np.where(states[:, variables] == MISSING, drawn, states[:, variables])
        for group in self.groups:
            preferred = group.states(wanted)
            if len(rows := np.flatnonzero((preferred == MISSING).any(axis=0) | ~group.meets(preferred))):
                drawn = self.draw(group, group.states(evidence.take(rows)), preferred[:, rows], rng)
                states[np.ix_(rows, group.variables)] = drawn[group.free].T
        return Rows(states, evidence.reals)

    def draw(self, group: RuleGroup, held: Ints, preferred: Ints | None, rng: np.random.Generator) -> Ints:
        """Possible states of one group, as `Diagram.draw` gives them."""
        if group.diagram is None and group.safe_states is not None:
            states = group.shuffled(held, rng)
        else:
            states = self._diagram(group).draw(held, preferred, rng)
        if not (group.meets(states) & ((states == held) | (held == MISSING)).all(axis=0)).all():
            raise self.impossible([group])
        return states

    def impossible(self, groups: Sequence[RuleGroup]) -> FitError:
        return FitError(f"the given values are impossible: no row that has them meets {self.describe(groups)}")

    def require_possible(self, evidence: Rows) -> None:
        for group in self.groups:
            if group.diagram and (group.diagram.log_counts(group.states(evidence)) == -math.inf).any():
                raise self.impossible([group])

    def _diagram(self, group: RuleGroup) -> Diagram:
        if group.diagram is None:
            raise FitError(
                f"the rows that meet {self.describe([group])} cannot be counted or drawn evenly: "
                f"these rules tie {len(group.variables):,} variables together in too many ways"
            )
        return group.diagram
