"""`for` and `if` clauses → the values of the indices in every pass."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import Ints
from lpsdsl.language import generators, syntax
from lpsdsl.language.domains import level_names
from lpsdsl.language.mistakes import for_all, rejection
from lpsdsl.language.numbers import Index, Passes, holds, whole
from lpsdsl.language.scope import Scope
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.limits import check_at_most
from lpsdsl.symbolic.ragged import fan_out


def run(clauses: Sequence[syntax.Binder | syntax.Filter], scope: Scope, passes: Passes) -> tuple[Passes, Ints]:
    """The passes of the clauses inside `passes`, and the outer pass that each lies in."""
    outer = np.arange(passes.count)
    for clause in clauses:
        if isinstance(clause, syntax.Filter):
            _check_no_variable(clause, scope, passes)
            kept = np.flatnonzero(holds(clause.condition, scope.names, passes))
            passes, outer = passes.take(kept), outer[kept]
        else:
            _check_names(clause, scope, passes)
            parent, indices = _bind(clause, scope, passes)
            new = {name.text: index for name, index in zip(clause.names, indices, strict=True)}
            passes, outer = Passes(len(parent), {**passes.take(parent).indices, **new}), outer[parent]
    return passes, outer


def _check_no_variable(clause: syntax.Filter, scope: Scope, passes: Passes) -> None:
    for node in syntax.walk(clause, skipping="size"):
        if isinstance(node, syntax.Name) and node.text not in passes.indices and scope.is_variable(node, passes):
            mend = "multiply the statistic by the comparison instead: (a == 1) * b"
            raise rejection(f"`if` chooses among indices, and cannot test the variable `{node.text}`", node, mend)


def _check_names(binder: syntax.Binder, scope: Scope, passes: Passes) -> None:
    check_at_most(limits.MAX_INDICES, len(passes.indices) + len(binder.names), "loop indices")
    taken = set(passes.indices)
    for name in binder.names:
        if name.text in taken or scope.names.visible_at(name):
            meaning = "a loop index" if name.text in taken else "declared"
            raise rejection(f"`{name.text}` is already {meaning}", name, "give this index another name")
        taken.add(name.text)
    if not set(binder.separators) <= {",", "<", "<="}:
        raise rejection("indices are ordered with `<` or `<=` only", binder, "put other conditions after `if`")


def _check_count(count: float, binder: syntax.Binder, passes: Passes) -> None:
    check_at_most(limits.MAX_PASSES, count, "loop passes")
    values = count * (len(passes.indices) + len(binder.names))
    check_at_most(limits.MAX_FACTORS, values, "values of loop indices")


def _bind(binder: syntax.Binder, scope: Scope, passes: Passes) -> tuple[Ints, list[Index]]:
    """The pass that each new one lies in, and the new indices."""
    source, names = binder.source, binder.names
    gaps = [int(separator == "<") for separator in binder.separators]
    if syntax.is_call(source, "levels") and "," not in binder.separators:
        return _bind_levels(binder, source, gaps, scope, passes)
    if isinstance(source, syntax.Call) and source.name.text not in ("each", "levels", "size"):
        return _bind_generated(binder, source, scope, passes)
    if "," in binder.separators:
        first, second = names[0].text, names[1].text
        mend = f"write `{first} < {second} in …` for each pair once, or give each index its own `in`"
        raise rejection("several indices with commas need a generator, such as grid(s)", binder, mend)
    if isinstance(source, syntax.Range):
        ends = for_all([source.low, source.high], lambda end: whole(end, scope.names, passes, "the end of a range"))
        parent, columns = _rising_between(binder, ends[0], ends[1], gaps, passes)
        return parent, [Index(column) for column in columns]
    members = _members(source, scope, passes)
    parent, places = _rising_between(binder, 0, len(members) - 1, gaps, passes)
    return parent, list(map(scope.index_over(members).take, places))


def _members(source: syntax.Node, scope: Scope, passes: Passes) -> Ints:
    if syntax.is_call(source, "each"):
        return generators.generate(source, scope, passes)[:, 0]
    if isinstance(source, syntax.Braces) or scope.is_variable(source, passes):
        generators.check_fixed(source, passes)
        return generators.listed([source], scope)
    whole(source, scope.names, passes, "the end of a range")
    mend = f"did you mean 1..{scope.source.quote(source)}?"
    raise rejection("a loop runs over a range, an array, a {list} of variables, a generator or levels(v)", source, mend)


def _bind_generated(binder: syntax.Binder, call: syntax.Call, scope: Scope, passes: Passes) -> tuple[Ints, list[Index]]:
    name = call.name.text
    if name in ("range", "sum"):
        raise rejection(f"a loop cannot run over `{name}(…)`", call, "write a range as 1..N")
    rows = generators.generate(call, scope, passes)
    if name == "all":
        raise rejection("a loop cannot run over `all`, whose products differ in length", call, "use order(k, …)")
    if rows.shape[1] != len(binder.names) or set(binder.separators) - {","}:
        example = ", ".join("uvw"[: rows.shape[1]]) + (", …" if rows.shape[1] > 3 else "")
        cause = f"`{name}` yields {rows.shape[1]} variables at a time, and needs an index for each"
        raise rejection(cause, binder, f"write: for {example} in {scope.source.quote(call)}")
    columns = [scope.index_over(column) for column in rows.T]
    # A position beside a variable would let `u * v` pass for a product of two variables.
    if any(column.numbers is None for column in columns):
        columns = [Index(None, column.variables) for column in columns]
    _check_count(passes.count * len(rows), binder, passes)
    parent, row = fan_out(np.full(passes.count, len(rows)))
    return parent, columns if passes.count == 1 else [column.take(row) for column in columns]


def _bind_levels(
    binder: syntax.Binder, call: syntax.Call, gaps: list[int], scope: Scope, passes: Passes
) -> tuple[Ints, list[Index]]:
    used, kinds = np.unique(scope.algebra.domain_of[_with_levels(call, scope, passes)], return_inverse=True)
    domains = [scope.algebra.domains[kind] for kind in used]
    sizes = np.array([domain.size for domain in domains], np.intp)
    parent, ranks = _rising_between(binder, 0, sizes[kinds] - 1, gaps, passes)
    places = [(np.cumsum(sizes) - sizes)[kinds[parent]] + rank for rank in ranks]
    values = np.array([value for domain in domains for value in domain.values], np.int64)
    if not any(map(level_names, domains)):
        return parent, [Index(values[place]) for place in places]
    texts = [text for domain in domains for text in level_names(domain) or map(str, domain.values)]
    levels, choices = np.array(texts, object), tuple(dict.fromkeys(texts))
    return parent, [
        Index(values[place] if len(values) == len(texts) else None, None, levels[place], rank, choices)
        for place, rank in zip(places, ranks, strict=True)
    ]


def _with_levels(call: syntax.Call, scope: Scope, passes: Passes) -> Ints:
    """The variable whose levels are meant, in each pass."""
    if len(call.arguments) != 1 or call.clauses:
        raise rejection("`levels` takes one variable", call, "for example: for a in levels(colour)")
    (argument,) = call.arguments
    if group := scope.array(argument):
        members = scope.members(group)
        if len(np.unique(scope.algebra.domain_of[members])) > 1:
            mend = f"take each one's own: for i in {group.name}, a in levels({group.name}[i])"
            raise rejection(f"the variables of `{group.name}` have different levels", argument, mend)
        variables = np.broadcast_to(members[:1], passes.count)
    else:
        variables = scope.resolve(argument, passes)
    if scope.algebra.is_real[variables].any():
        raise rejection("a `real` variable has no levels", argument)
    return variables


def _rising_between(
    binder: syntax.Binder, low: Ints | int, high: Ints | int, gaps: list[int], passes: Passes
) -> tuple[Ints, list[Ints]]:
    """In each pass, every choice of numbers in low … high that rise by at least `gaps`."""
    low, high = np.broadcast_to(low, passes.count), np.broadcast_to(high, passes.count)
    # Their number in each pass is a binomial coefficient.
    slack, choices = np.maximum(high - low + 1 - sum(gaps), 0), np.ones(passes.count)
    for done in range(len(gaps) + 1):
        choices = choices * (slack + done) / (done + 1)
    _check_count(choices.sum(), binder, passes)
    return generators.rising(low, high, gaps)
