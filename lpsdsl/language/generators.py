"""Generators: each yields a table with the variables of one product in every row."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Ints, distinct_rows
from lpsdsl.errors import printable, some_of
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import Rejection, for_all, nearest, rejection, shortened
from lpsdsl.language.numbers import ONCE, Passes, whole
from lpsdsl.language.scope import Scope
from lpsdsl.symbolic.limits import MAX_DEGREE, check_at_most, check_products
from lpsdsl.symbolic.names import spelled
from lpsdsl.symbolic.ragged import ascending, fan_out, no_entries, stacked

FUNCTIONS = ("sum", "size", "levels", "lag")
# Only these pass for a header, so that a first edge with two misspelt labels is not dropped in silence.
_HEADING = re.compile(r"(?i)from|to|source|target|[ijuv]|(node|vertex|var|variable|label)[ _]?[12ab]")


def is_generator(node: syntax.Node) -> bool:
    return isinstance(node, syntax.Call) and node.name.text in GENERATORS


def unknown_function(call: syntax.Call, scope: Scope) -> Rejection:
    known = [*GENERATORS, *FUNCTIONS]
    name = scope.source.quote(call.name)
    if name == "levels":
        return rejection("`levels` gives the values of a loop index", call, "for example: for a in levels(colour)")
    if name == "lag":
        return rejection("`lag` takes a variable or an array, and perhaps a number", call, "for example: lag(x, 2)")
    if name in scope.names.declared:
        mend = f"index with square brackets, {name}[…], or multiply with `*`"
    else:
        mend = nearest(name, known) or f"the functions are {', '.join(known)}"
    return rejection(f"unknown function `{name}`", call.name, mend)


def generate(call: syntax.Call, scope: Scope, passes: Passes = ONCE) -> Ints:
    """(products, variables of each), in the order of a loop's indices: for `cross`, the left side first."""
    name = call.name.text
    if name not in GENERATORS:
        raise unknown_function(call, scope)
    if call.clauses:
        mend = "write the loop as a term of its own: term b[i] = x[i] for i in 1..3"
        raise rejection(f"`{name}` takes no `for` or `if`", call.clauses[0], mend)
    check_fixed(call, passes)
    return GENERATORS[name](call, scope)


def products(call: syntax.Call, scope: Scope) -> Ints:
    """The distinct products, in lexicographic order of declaration."""
    rows = generate(call, scope)
    return _distinct(rows) if call.name.text in ("cross", "torus") else rows


def check_fixed(node: syntax.Node, passes: Passes) -> None:
    """Refuse a list of variables that would differ from pass to pass."""
    for part in syntax.names_in(node) if passes.indices else ():
        if part.text in passes.indices:
            cause = f"a generator or a list in braces cannot use the loop index `{part.text}`"
            raise rejection(cause, part, "write the products out, as in sum(x[i] * h[k] for k in h)")


def listed(nodes: Sequence[syntax.Node], scope: Scope) -> Ints:
    """The variables of these names, arrays and {lists}: each once, in declaration order."""

    def variables(node: syntax.Node) -> Ints:
        if isinstance(node, syntax.Braces):
            return listed(node.items, scope)
        if group := scope.array(node):
            return scope.members(group)
        if isinstance(node, syntax.Lagged) and isinstance(node.subject, syntax.Braces):
            return listed([replace(node, subject=item) for item in node.subject.items], scope)
        if not isinstance(node, syntax.Name | syntax.Subscript | syntax.Lagged):
            mend = 'a column of a [*] group is written x["name"]' if isinstance(node, syntax.Text) else None
            if isinstance(node, syntax.Number):
                mend = "a loop takes its numbers from a range, as in: for i in 1..3 if i != 2"
            raise rejection("a variable, an array or a {list} of them is needed here", node, mend)
        return scope.resolve(node, ONCE)

    chosen = np.zeros(len(scope.variables), bool)
    for_all(nodes, lambda node: chosen.put(variables(node), True))
    return np.flatnonzero(chosen).astype(np.int32)


def rising(low: Ints, high: Ints, gaps: Sequence[int]) -> tuple[Ints, list[Ints]]:
    """Every choice of numbers in low[p] … high[p] that rise by at least `gaps`, in lexicographic order.

    Returns the p of each choice, and a column for each of its numbers.
    """
    parent = np.arange(len(low))
    columns: list[Ints] = []
    for done, gap in enumerate([0, *gaps]):
        lowest = columns[-1] + gap if columns else low
        kept, step = fan_out(np.maximum(high[parent] - sum(gaps[done:]) - lowest + 1, 0))
        parent, columns = parent[kept], [*(column[kept] for column in columns), lowest[kept] + step]
    return parent, columns


def _distinct(rows: Ints) -> Ints:
    rows = ascending(rows) if len(rows) else rows
    return rows[distinct_rows(rows)[0]]


def _arguments(call: syntax.Call, least: int, most: float, example: str) -> tuple[syntax.Node, ...]:
    if not least <= len(call.arguments) <= most:
        amount = f"{'' if least == most else 'at least '}{'one argument' if least == 1 else 'two arguments'}"
        cause = f"`{call.name.text}` takes {amount}, not {len(call.arguments)}"
        raise rejection(cause, call, f"for example: {call.name.text}({example})")
    return call.arguments


def _subsets(variables: Ints, size: int) -> Ints:
    check_at_most(MAX_DEGREE, size, "factors in one product")
    check_products(min(math.comb(len(variables), size), 10**18), size)
    _, places = rising(np.array([0]), np.array([len(variables) - 1]), [1] * (size - 1))
    return np.column_stack([variables[place] for place in places])


def _each(call: syntax.Call, scope: Scope) -> Ints:
    return listed(_arguments(call, 1, math.inf, "x"), scope)[:, None]


def _pairs(call: syntax.Call, scope: Scope) -> Ints:
    return _subsets(listed(_arguments(call, 1, math.inf, "x"), scope), 2)


def _order(call: syntax.Call, scope: Scope) -> Ints:
    first, *rest = _arguments(call, 2, math.inf, "3, x")
    if scope.is_variable(first, ONCE):
        raise rejection("`order` takes the number of variables first", first, "for example: order(3, x)")
    size = int(whole(first, scope.names, ONCE, "an order"))
    if size < 1:
        raise rejection(f"an order must be at least 1, but this is {size}", first)
    return _subsets(listed(rest, scope), size)


def _all(call: syntax.Call, scope: Scope) -> Ints:
    variables = listed(_arguments(call, 1, math.inf, "a, b, c"), scope)
    check_products(2 ** min(len(variables), 64) - 1, len(variables))
    return stacked([no_entries(0), *(_subsets(variables, size + 1) for size in range(len(variables)))])


def _cross(call: syntax.Call, scope: Scope) -> Ints:
    left, right = for_all(_arguments(call, 2, 2, "x, {age, sex}"), lambda side: listed([side], scope))
    check_products(len(left) * len(right), 2)
    rows = np.column_stack([np.repeat(left, len(right)), np.tile(right, len(left))])
    rows = rows[rows[:, 0] != rows[:, 1]]
    return rows[np.sort(distinct_rows(ascending(rows))[0])] if np.isin(left, right).any() else rows


def _lattice(call: syntax.Call, scope: Scope) -> Ints:
    (argument,) = _arguments(call, 1, 1, "s")
    group = scope.array(argument)
    if group is None:
        listed([argument], scope)
        raise rejection(f"`{call.name.text}` takes a whole array", argument, "declare one, as in s[8, 8]")
    sites = scope.members(group).reshape([len(axis) for axis in scope.axes(group)])
    pairs = []
    for axis in range(sites.ndim):
        line = np.moveaxis(sites, axis, 0)
        pairs.append(np.column_stack([line[:-1].ravel(), line[1:].ravel()]))
        if call.name.text == "torus" and len(line) > 2:
            pairs.append(np.column_stack([line[-1].ravel(), line[0].ravel()]))
    rows = np.concatenate(pairs)
    return rows[distinct_rows(ascending(rows))[0]] if len(rows) else rows


def _edges(call: syntax.Call, scope: Scope) -> Ints:
    (file,) = _arguments(call, 1, 1, '"graph.csv"')
    if not isinstance(file, syntax.Text):
        raise rejection("`edges` takes a file's name in quotes", file, 'for example: edges("graph.csv")')
    name = shortened(printable(file.text))
    if file.text not in scope.edges:
        raise Rejection if scope.is_trial else rejection(f"the edges of {name} have not been read", file)
    rows = scope.edges[file.text]
    # Any label might be a column of a group that is only guessed.
    scope.met_guess |= bool(scope.guessed or scope.names.lost)
    if rows and all(_HEADING.fullmatch(label) and label not in scope.by_label for label in rows[0]):
        rows = rows[1:]
    spelt = {label.casefold(): label for label in scope.by_label}
    rows = [[x if x in scope.by_label else spelt.get(x.casefold(), x) for x in row] for row in rows]
    for row in rows:
        for label in row:
            if label not in scope.by_label:
                cause = f"{name} names `{shortened(spelled(label))}`, which is no variable's label"
                labels = some_of(map(scope.label, range(len(scope.variables))), 3)
                mend = nearest(label, scope.by_label) or f"the labels are {labels}; a header is `from,to`"
                raise rejection(cause, file, mend, on_data=True)
        if row[0] == row[1]:
            raise rejection(f"{name} joins `{shortened(spelled(row[0]))}` to itself", file)
    return _distinct(np.array([scope.by_label[x] for row in rows for x in row], np.int32).reshape(-1, 2))


GENERATORS: dict[str, Callable[[syntax.Call, Scope], Ints]] = {
    "each": _each,
    "pairs": _pairs,
    "order": _order,
    "all": _all,
    "cross": _cross,
    "grid": _lattice,
    "torus": _lattice,
    "edges": _edges,
}
