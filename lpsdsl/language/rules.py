"""A `require` statement → Rules."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from lpsdsl.errors import Mistake, some_of
from lpsdsl.language import loops, syntax
from lpsdsl.language.expressions import check_positions, expand
from lpsdsl.language.mistakes import MistakeLog, for_all, rejection
from lpsdsl.language.notation import RequireNotation
from lpsdsl.language.numbers import ONCE, Passes
from lpsdsl.language.scope import Scope
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.limits import check_at_most
from lpsdsl.symbolic.possible import OverBudget, WorkLimit, possible_positions
from lpsdsl.symbolic.tabulating import Tabulated, any_of, tabulated
from lpsdsl.symbolic.totals import Requirement, Rule, Total

_BUDGET = 20_000_000


def read_rules(statement: syntax.Require, scope: Scope) -> list[Rule]:
    """A rule for each pass and each operand of an outer `and`, but for those that every row meets."""
    passes, _ = loops.run(statement.clauses, scope, ONCE)
    if passes.count == 0:
        loop = syntax.Node(statement.clauses[0].start, statement.clauses[-1].end)
        raise rejection("this loop has no passes, so nothing is required", loop, on_data=True)
    parts = list(_conjuncts(statement.condition))
    check_at_most(limits.MAX_TOTALS, passes.count * len(parts), "rules")
    check_positions(statement.condition, passes.indices, scope, passes)
    text = scope.source.one_line(statement)
    requirement = Requirement(scope.source.span(statement), text, RequireNotation(statement, scope.names))

    def rules_of(part: syntax.Node) -> list[Rule]:
        rules = [Rule(scope.algebra.shared(c.total), c.values, requirement) for c in _conditions(part, scope, passes)]
        return [rule for rule in rules if _restricts(rule, part, scope)]

    return [rule for rules in for_all(parts, rules_of) for rule in rules]


def _conjuncts(node: syntax.Node) -> Iterator[syntax.Node]:
    if isinstance(node, syntax.Logic) and node.operator == "and":
        for operand in node.operands:
            yield from _conjuncts(operand)
    else:
        yield node


def _conditions(node: syntax.Node, scope: Scope, passes: Passes) -> list[Tabulated]:
    """Where the node holds, for each pass."""
    if isinstance(node, syntax.Logic):
        operands = for_all(node.operands, lambda operand: _conditions(operand, scope, passes))
        by_pass = zip(*operands, strict=True)
        if node.operator == "or":
            return [any_of(conditions) for conditions in by_pass]
        if node.operator == "and":
            return [_negated(any_of([_negated(each) for each in conditions])) for conditions in by_pass]
        return [_negated(condition) for condition in operands[0]]
    if not isinstance(node, syntax.Comparison):
        mend = "for example: require sum(x) >= 2, or require a == 1 or b == 1"
        raise rejection("`require` takes comparisons, joined by `and`, `or` and `not`", node, mend)
    rows = expand(node, scope, passes)
    bounds = np.searchsorted(rows.row, np.arange(passes.count + 1))
    stretches = (slice(start, stop) for start, stop in pairwise(bounds))
    tables = (tabulated(scope.algebra, rows.columns[each], rows.coefficient[each]) for each in stretches)
    return [Tabulated(table.total, table.values > 0.5) for table in tables]


def _negated(condition: Tabulated) -> Tabulated:
    return Tabulated(condition.total, ~condition.values)


def _restricts(rule: Rule, node: syntax.Node, scope: Scope) -> bool:
    """Whether some row breaks the rule. Rejects one that is not about the visible variables, or that no row meets."""
    members = [scope.variables[variable] for variable in rule.total.variables]
    if hidden := next((member for member in members if member.role == "hidden"), None):
        cause = f"`require` says which rows of data are possible, and cannot test the hidden `{hidden.label}`"
        raise rejection(cause, node, "for hidden units of which one is on, declare one `categorical` variable")
    allowed = rule.allowed[rule.total.reachable]
    if not allowed.any():
        raise rejection("no row is possible: this condition never holds", node, on_data=True)
    if not allowed.all() and all(member.role == "given" for member in members):
        mend = "to leave rows of the data out, use --where"
        raise rejection("this condition tests `given` variables alone, which the model does not predict", node, mend)
    return not allowed.all()


def report_empty_space(rules: Sequence[Rule], log: MistakeLog) -> None:
    """Name the first statement that leaves no row, with those before it. A search that is too long finds nothing."""

    def leaves_none(statements: Sequence[Requirement]) -> bool:
        try:
            chosen = [rule for rule in rules if rule.statement in statements]
            return not possible_positions(chosen, Total.of({}), WorkLimit(_BUDGET)).any()
        except OverBudget:
            return False

    statements = list(dict.fromkeys(rule.statement for rule in rules))
    if len(rules) < 2 or not leaves_none(statements):
        return
    count = next(count for count in range(1, len(statements) + 1) if leaves_none(statements[:count]))
    *needed, last = statements[:count]
    for earlier in needed.copy():
        if leaves_none([*(other for other in needed if other is not earlier), last]):
            needed.remove(earlier)
    lines = some_of(str(statement.span.line) for statement in needed)
    others = f"line{'s' * (len(needed) > 1)} {lines}"
    cause = f"this rule contradicts {others}" if needed else "the conditions of this rule contradict each other"
    log.include(Mistake(f"no row is possible: {cause}", last.span))
