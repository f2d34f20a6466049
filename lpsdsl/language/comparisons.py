"""Comparisons that involve a variable → polynomials that are 0 or 1."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.errors import some_of
from lpsdsl.language import syntax
from lpsdsl.language.domains import level_names
from lpsdsl.language.mistakes import Rejection, nearest, rejection, shortened
from lpsdsl.language.numbers import Passes, evaluate
from lpsdsl.language.scope import Scope
from lpsdsl.schema import Domain
from lpsdsl.symbolic.names import is_number, quoted, spelled
from lpsdsl.symbolic.polynomials import Polynomials, added, interleaved
from lpsdsl.symbolic.totals import COMPARE

MIRRORED = {"==": "==", "!=": "!=", "<": ">", "<=": ">=", ">": "<", ">=": "<="}


def compare(node: syntax.Comparison, scope: Scope, passes: Passes) -> Polynomials | None:
    """None where it is a comparison of sums: that of two numeric variables by order is one of their difference."""
    subject, operator, other = node.left, node.operator, node.right
    if not scope.is_variable(subject, passes):
        subject, operator, other = other, MIRRORED[operator], subject
    if not scope.is_variable(subject, passes):
        return None
    if not scope.is_variable(other, passes):
        if mentions_variable(other, scope, passes):
            return None
    elif operator not in ("==", "!="):
        both = np.concatenate([scope.resolve(side, passes) for side in (subject, other)])
        if scope.algebra.is_categorical[both].any():
            raise _no_order(scope.label(both[scope.algebra.is_categorical[both]][0]), node)
        return None
    return _Comparer(node, operator, other, scope, passes).polynomials(subject)


def mentions_variable(node: syntax.Node, scope: Scope, passes: Passes) -> bool:
    parts = syntax.walk(node, skipping="size")
    return any(isinstance(part, syntax.Call) or scope.is_variable(part, passes) for part in parts)


def _no_order(label: str, node: syntax.Node) -> Rejection:
    mend = "use `==` or `!=`, or declare it as a range such as 1..5"
    return rejection(f"the levels of `{label}` have no order", node, mend)


@dataclass(frozen=True)
class _Comparer:
    """Compares the variable of each pass with `other`: a level, a number or a second variable."""

    node: syntax.Comparison
    operator: str
    other: syntax.Node
    scope: Scope
    passes: Passes

    def polynomials(self, subject: syntax.Node) -> Polynomials:
        scope, passes = self.scope, self.passes
        variables = scope.resolve(subject, passes)
        parts = [Polynomials.numbers(np.zeros(passes.count))]
        for domain, places in scope.algebra.by_domain(variables):
            self._check_unambiguous(self.other, domain, variables[places[0]])
            if scope.is_variable(self.other, passes):
                part = self._with_variable(domain, variables[places], passes.take(places))
            else:
                part = self._with_constant(domain, variables[places], passes.take(places))
            parts.append(part.moved(places, passes.count))
        return interleaved(parts)

    def _is_declared(self, name: syntax.Name) -> bool:
        return name.text in self.passes.indices or self.scope.names.visible_at(name) is not None

    def _check_unambiguous(self, name: syntax.Node, domain: Domain, variable: int) -> None:
        # An index over levels was made for this very comparison, whatever the levels are called.
        if self.passes.level_index(name):
            return
        if isinstance(name, syntax.Name) and name.text in level_names(domain) and self._is_declared(name):
            cause = f"`{name.text}` is a level of `{self.scope.label(variable)}`, and also a name in the model"
            raise rejection(cause, name, f"write {quoted(name.text)} for the level, or rename the other")

    def _with_constant(self, domain: Domain, variables: Ints, passes: Passes) -> Polynomials:
        scope, other, label = self.scope, self.other, self.scope.label(variables[0])
        by_order = self.operator not in ("==", "!=")
        if by_order and domain.kind == "categorical":
            raise _no_order(label, self.node)
        named = isinstance(other, syntax.Name) and not self._is_declared(other)
        index = passes.level_index(other)
        if index and index.levels is not None and (index.numbers is None or level_names(domain)):
            texts, which = np.unique(index.levels, return_inverse=True)
            states = np.array([self._state_of_level(domain, label, text) for text in texts])[which]
        elif isinstance(other, syntax.Text) or (named and level_names(domain)):
            if by_order and not domain.words:
                raise rejection(f"`{self.operator}` compares with a number, not with a level", other)
            states = np.full(len(variables), self._state_of_level(domain, label, syntax.literal(other)))
        elif domain.kind == "categorical" and syntax.literal(other) in domain.levels:
            states = np.full(len(variables), self._state_of_level(domain, label, syntax.literal(other)))
        else:
            numbers = np.broadcast_to(evaluate(other, scope.names, passes), len(variables))
            if domain.kind == "real":
                return self._of_real(variables, numbers)
            self._check_not_a_spelling(domain, numbers, label)
            if by_order:
                return self._of_ordered(domain, variables, numbers)
            states = self._states_of_numbers(domain, variables, numbers)
        distinct, which = np.unique(states, return_inverse=True)
        table = COMPARE[self.operator](np.arange(domain.size), distinct[:, None])
        return scope.algebra.function(domain, variables, table.astype(float), which)

    def _check_not_a_spelling(self, domain: Domain, numbers: Floats, label: str) -> None:
        """On `binary {1, 2}`, the number 1 is the spelling of one state and the value of the other."""
        for level, value in zip(level_names(domain), domain.values, strict=False):
            if is_number(level) and float(level) != value and (numbers == float(level)).any():
                cause = f"{level} is unclear here: where the data has {level}, the value of `{label}` is {value}"
                raise rejection(cause, self.other, f"name the level in quotes, as in == {quoted(level)}")

    def _state_of_level(self, domain: Domain, label: str, level: str | None) -> int:
        level, levels = level or "", domain.words or domain.levels
        if level in levels:
            return levels.index(level)
        if level in self.scope.names.lost:
            raise Rejection
        shown = shortened(spelled(level))
        if not domain.levels:
            mend = f"compare it with a number, or name its values: {domain.kind} {{no, yes}}"
            cause = f"`{label}` is declared without levels, so it has no level `{shown}`"
            raise rejection(cause, self.other, "compare it with a number" if domain.kind == "real" else mend)
        mend = nearest(spelled(level), map(spelled, levels)) or _its_values(domain)
        on_data = domain.kind == "categorical" or self.passes.level_index(self.other) is not None
        raise rejection(f"`{label}` has no level `{shown}`", self.other, mend, on_data)

    def _states_of_numbers(self, domain: Domain, variables: Ints, numbers: Floats) -> Ints:
        values = domain.values or [float(x) if is_number(x) else None for x in domain.levels]
        written = syntax.literal(self.other) or ""
        state_of = {value: state for state, value in enumerate(values)}
        distinct, first, which = np.unique(numbers, return_index=True, return_inverse=True)
        for number, place in zip(distinct, first, strict=True):
            if number not in state_of:
                noun = "value" if domain.values else "level"
                cause = f"`{self.scope.label(variables[place])}` has no {noun} {number:.15g}"
                # Which numbers a loop reaches may depend on the size of a `[*]` group.
                on_data = not domain.values or (bool(self.passes.indices) and not is_number(written))
                raise rejection(cause, self.other, _its_values(domain), on_data)
        return np.array([state_of[number] for number in distinct.tolist()])[which]

    def _of_ordered(self, domain: Domain, variables: Ints, numbers: Floats) -> Polynomials:
        values = np.array(domain.values)
        # Numbers between the same two values compare alike, which bounds the table.
        gaps = np.searchsorted(values, numbers) + np.searchsorted(values, numbers, side="right")
        _, first, which = np.unique(gaps, return_index=True, return_inverse=True)
        table = COMPARE[self.operator](values, numbers[first, None])
        return self.scope.algebra.function(domain, variables, table.astype(float), which)

    def _of_real(self, variables: Ints, numbers: Floats) -> Polynomials:
        # The coefficients of 1, of 1[x ≥ c] and of 1[x > c].
        one, at_least, above = {
            "==": (0, 1, -1),
            "!=": (1, -1, 1),
            "<": (1, -1, 0),
            "<=": (1, 0, -1),
            ">": (0, 0, 1),
            ">=": (0, 1, 0),
        }[self.operator]
        parts = [Polynomials.numbers(np.full(len(variables), float(one)))]
        for sign, inclusive in ((at_least, True), (above, False)):
            if sign:
                parts.append(self.scope.algebra.above(variables, numbers, inclusive).scaled(sign))
        return added(parts)

    def _with_variable(self, domain: Domain, variables: Ints, passes: Passes) -> Polynomials:
        algebra = self.scope.algebra
        pairs = np.column_stack([variables, self.scope.resolve(self.other, passes)])
        parts = []
        for second, places in algebra.by_domain(pairs[:, 1]):
            self._check_unambiguous(self.node.left, second, pairs[places[0], 1])
            table = self._agreement(domain, second, pairs[places[0]])
            parts.append(algebra.pair_function((domain, second), pairs[places], table).moved(places, len(pairs)))
        return interleaved(parts)

    def _agreement(self, first: Domain, second: Domain, pair: Ints) -> Floats:
        """The comparison for each state of one variable and each of the other."""
        both = f"`{self.scope.label(pair[0])}` and `{self.scope.label(pair[1])}`"
        kinds = {first.kind, second.kind}
        if "real" in kinds:
            raise rejection("a `real` variable is compared with a number only", self.node)
        if len(kinds) > 1 and kinds != {"binary", "integer"} and kinds != {"spin", "integer"}:
            cause = f"{both} cannot be compared: one is {first.kind} and the other {second.kind}"
            raise rejection(cause, self.node, "compare each with a value: (a == 1) * (b == 1)")
        left, right = (np.array(domain.values or domain.levels, object) for domain in (first, second))
        same = left[:, None] == right
        ours, theirs = (domain.words or domain.levels for domain in (first, second))
        if ours and theirs and ((np.array(ours)[:, None] == theirs) & ~same).any():
            cause = f"{both} give one level different values, so it is unclear when they agree"
            raise rejection(cause, self.node, 'compare each with a level: (a == "yes") * (b == "yes")')
        if not same.any():
            raise rejection(f"{both} have no value in common", self.node, on_data="categorical" in kinds)
        return (same if self.operator == "==" else ~same).astype(float)


def _its_values(domain: Domain) -> str:
    if domain.kind == "integer":
        words = f", which are spelled {some_of(shortened(quoted(word)) for word in domain.words)}" * bool(domain.words)
        return f"its values are {domain.levels[0]}..{domain.levels[-1]}{words}"
    levels = some_of(shortened(quoted(level) if domain.values else spelled(level)) for level in domain.levels)
    if not domain.values:
        return f"its levels are {levels}"
    low, high = domain.values
    return f"its values are {low} and {high}" + (f", which are spelled {levels}" if levels else "")
