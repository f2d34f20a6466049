"""An expression → a sympy template over slots → one polynomial for each pass."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from lpsdsl.language import generators, loops, syntax
from lpsdsl.language.comparisons import MIRRORED, compare, mentions_variable
from lpsdsl.language.mistakes import for_all, rejection
from lpsdsl.language.numbers import Passes, divisor, evaluate, whole
from lpsdsl.language.scope import Scope
from lpsdsl.language.totals import MOST_MULTIPLIED_OUT, Sums, compared
from lpsdsl.symbolic.limits import MAX_EXPONENT
from lpsdsl.symbolic.polynomials import Polynomials
from lpsdsl.symbolic.template import Form, Template, constant, plain_products, power_of, product_of, reciprocal, sum_of


def expand(node: syntax.Node, scope: Scope, passes: Passes) -> Polynomials:
    template = Template(scope.algebra, passes.count)
    return template.stamp(_Translator(template, scope, passes).form(node))


def check_positions(body: syntax.Node, indices: Collection[str], scope: Scope, passes: Passes) -> None:
    """Refuse an index over an array that is only ever a plain number: its variable must have been meant."""
    positions = syntax.words_in(*(place for node in syntax.walk(body) for place in _counting_parts(node)))
    for name in (name for name in syntax.names_in(body) if name.text in indices) if passes.count else ():
        index = passes.indices[name.text]
        if name.text not in positions and index.numbers is not None and index.variables is not None:
            array = scope.variables[index.variables[0]].group
            cause = f"`{name.text}` is a position in `{array}`, not a variable"
            raise rejection(cause, name, f"did you mean `{array}[{name.text}]`? For a number, loop over a range")


def _counting_parts(node: syntax.Node) -> tuple[syntax.Node, ...]:
    """The parts of the node in which no variable could stand."""
    match node:
        case syntax.Subscript():
            return node.indices
        case syntax.Power():
            return (node.exponent,)
        case syntax.Lagged(steps=syntax.Node() as steps):
            return (steps,)
        case syntax.Call():
            return node.clauses
    return ()


def _holds_call(node: syntax.Node) -> bool:
    return any(isinstance(part, syntax.Call) for part in syntax.walk(node, skipping="size"))


def _multiplies_calls(node: syntax.Node) -> bool:
    """Such a node is no total. Expanding it to find that out, at each depth of brackets, takes exponential time."""
    if isinstance(node, syntax.Product):
        return sum(map(_holds_call, node.operands)) > 1
    return isinstance(node, syntax.Power) and _holds_call(node.base)


@dataclass(frozen=True)
class _Translator:
    template: Template
    scope: Scope
    passes: Passes

    def form(self, node: syntax.Node) -> Form:
        template, scope, passes = self.template, self.scope, self.passes
        if scope.is_variable(node, passes):
            return template.variable(scope.resolve(node, passes))
        match node:
            case syntax.Text():
                mend = 'write v == "level", or x["column"] for a member of a [*] group'
                raise rejection("quoted text is a level, and cannot stand alone", node, mend)
            case syntax.Braces():
                raise rejection("a {list} cannot stand in an expression", node, "put it in each(…) or sum(…)")
            case syntax.Call() if node.name.text != "size":
                return template.placeholder(self._call(node))
            case _ if not self._varies(node):
                return template.number(evaluate(node, scope.names, passes))
            case syntax.Sum():
                return sum_of(for_all(zip(node.operators, node.operands, strict=True), self._term))
            case syntax.Product():
                return self._product(node)
            case syntax.Power():
                return self._power(node)
            case syntax.Comparison():
                return template.placeholder(compare(node, scope, passes) or self._compared_sums(node))
        mend = "for `and`, multiply: (a == 1) * (b == 1); for `not`, subtract from 1"
        raise rejection("`and`, `or` and `not` stand in `if` and `require`, not in a statistic", node, mend)

    def _varies(self, node: syntax.Node) -> bool:
        return mentions_variable(node, self.scope, self.passes)

    def _sums(self, node: syntax.Node) -> Sums:
        passes, which = self.passes.distinct_for(node)
        return Sums(self.scope.algebra, expand(node, self.scope, passes), which)

    def _long_sums(self, node: syntax.Node) -> Sums | None:
        """The node, if it is a total of too many variables to multiply out."""
        parts = list(syntax.walk(node, skipping="size"))
        mentions = sum(self.scope.is_variable(part, self.passes) for part in parts)
        if (mentions <= MOST_MULTIPLIED_OUT and not _holds_call(node)) or any(map(_multiplies_calls, parts)):
            return None
        sums = self._sums(node)
        return sums if sums.long_totals else None

    def _compared_sums(self, node: syntax.Comparison) -> Polynomials:
        side, operator, other = node.left, node.operator, node.right
        if not self._varies(side):
            side, operator, other = other, MIRRORED[operator], side
        if self._varies(other):
            difference = syntax.Sum(node.start, node.end, ("+", "-"), (side, other))
            return compared(self._sums(difference), operator, np.zeros(()), node, None, self.scope)
        numbers = evaluate(other, self.scope.names, self.passes)
        return compared(self._sums(side), operator, numbers, node, side, self.scope)

    def _term(self, step: tuple[str, syntax.Node]) -> Form:
        sign, operand = step
        return self.form(operand) if sign == "+" else product_of([constant(-1), self.form(operand)])

    def _product(self, node: syntax.Product) -> Form:
        steps = list(zip(node.operators, node.operands, strict=True))
        # Leading numbers are one number, so that `i % 2 * x[i]` has its remainder taken first.
        lead = next(at for at, (_, operand) in enumerate(steps) if self._varies(operand))
        if "%" in node.operators[:lead]:
            operators, operands = node.operators[:lead], node.operands[:lead]
            steps[:lead] = [("*", syntax.Product(node.start, operands[-1].end, operators, operands))]
        forms = for_all(steps, self._factor)
        with_calls = [at for at, (_, operand) in enumerate(steps) if _holds_call(operand)]
        if len(with_calls) > 1:
            # A total that multiplies itself, or a function of any total, becomes a table as its powers do.
            beside_table = any(self.template.holds_total(forms[at]) for at in with_calls)
            sums_at = {at: sums for at in with_calls if (sums := self._long_sums(steps[at][1]))}
            totals = {at: tuple(scaled.total for scaled in sums.long_totals or ()) for at, sums in sums_at.items()}
            for at, sums in sums_at.items():
                if beside_table or list(totals.values()).count(totals[at]) > 1:
                    forms[at] = self.template.placeholder(sums.raised(np.ones((), int)))
        return product_of(forms)

    def _factor(self, step: tuple[str, syntax.Node]) -> Form:
        operator, operand = step
        if operator == "*":
            return self.form(operand)
        if operator == "%":
            raise rejection("`%` is for indices and constants, not for variables", operand)
        self._check_constant(operand, "division is by constants only")
        values = divisor(operand, self.scope.names, self.passes)
        return self.template.number(1 / values) if values.ndim else reciprocal(float(values))

    def _check_constant(self, node: syntax.Node, cause: str) -> None:
        if self._varies(node):
            # Any call counts as varying, so an unknown one such as sqrt(N) must get its own message first.
            self.form(node)
            raise rejection(cause, node)

    def _power(self, node: syntax.Power) -> Form:
        self._check_constant(node.exponent, "an exponent cannot hold a variable")
        exponents = whole(node.exponent, self.scope.names, self.passes, "an exponent")
        distinct = np.unique(exponents).tolist() or [1]
        for exponent in (distinct[0], distinct[-1]):
            if not 0 <= exponent <= MAX_EXPONENT:
                cause = f"the exponent of a variable must lie in 0..{MAX_EXPONENT}, but this is {exponent}"
                raise rejection(cause, node.exponent, on_data=exponents.ndim > 0)
        if distinct[-1] > 1 and (sums := self._long_sums(node.base)):
            return self.template.placeholder(sums.raised(exponents))
        base = self.form(node.base)
        if (bare := self.template.bare_variable(base)) is not None:
            cause = f"`{self.scope.label(bare)}` is categorical: its levels are not numbers, and have no powers"
            raise rejection(cause, node, "for numbers, declare it as `spin`, or as a range such as -1..1")
        if len(distinct) == 1:
            return power_of(base, distinct[0])
        # An exponent that follows a loop index: each pass switches on its own power.
        switches = [self.template.number((exponents == exponent).astype(float)) for exponent in distinct]
        return sum_of([product_of([on, power_of(base, k)]) for on, k in zip(switches, distinct, strict=True)])

    def _call(self, call: syntax.Call) -> Polynomials:
        scope, passes = self.scope, self.passes
        if generators.is_generator(call):
            text = scope.source.quote(call)
            mend = f"list it alone, after a comma, for a weight on each product; sum({text}) ties them to one"
            raise rejection(f"`{call.name.text}` yields many statistics, but one is needed here", call, mend)
        if call.name.text != "sum":
            raise generators.unknown_function(call, scope)
        if len(call.arguments) != 1:
            mend = "for example: sum(x), sum({a, b}), sum(pairs(x)) or sum(x[i] * y[i] for i in x)"
            raise rejection(f"`sum` takes one argument, not {len(call.arguments)}", call, mend)
        (argument,) = call.arguments
        if call.clauses:
            inner, outer = loops.run(call.clauses, scope, passes)
            check_positions(argument, inner.indices.keys() - passes.indices.keys(), scope, inner)
            return expand(argument, scope, inner).moved(outer, passes.count).merged()
        if isinstance(argument, syntax.Call) and generators.is_generator(argument):
            rows = generators.generate(argument, scope, passes)
        elif isinstance(argument, syntax.Braces) or scope.array(argument):
            generators.check_fixed(argument, passes)
            rows = generators.listed([argument], scope)[:, None]
        else:
            mend = "add a loop, as in sum(x[i] * y[i] for i in x)"
            raise rejection("`sum` needs an array, a generator or a `for`", call, mend)
        total = plain_products(scope.algebra, rows).moved(np.zeros(len(rows), np.intp), 1).merged()
        return total.rows(np.zeros(passes.count, np.intp))
