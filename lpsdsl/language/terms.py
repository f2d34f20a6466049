"""A `term` statement → the statistics of its family, and their names."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Flags, Ints, distinct_rows
from lpsdsl.language import generators, loops, syntax
from lpsdsl.language.expressions import check_positions, expand
from lpsdsl.language.mistakes import Fault, Rejection, for_all, nearest, rejection
from lpsdsl.language.numbers import ONCE
from lpsdsl.language.scope import Scope
from lpsdsl.symbolic import limits
from lpsdsl.symbolic.levels import MixedLevels, spread_levels
from lpsdsl.symbolic.limits import check_at_most
from lpsdsl.symbolic.names import Vocabulary, WeightNames
from lpsdsl.symbolic.polynomials import Polynomials, interleaved
from lpsdsl.symbolic.ragged import PAD, ascending, closed_up, no_entries, stacked
from lpsdsl.symbolic.template import plain_products


@dataclass(frozen=True, eq=False)
class ExpandedTerm:
    """One family, with a row of `statistics` for each weight.

    `item_stops[i]` weights come from the first i + 1 items of the statement. `is_guess` says that it was
    built on stand-ins for the data, and `needs_prior` that it has a weight for every level of a `potts` variable.
    """

    statement: syntax.Term
    statistics: Polynomials
    names: WeightNames
    item_stops: Ints
    is_guess: bool
    needs_prior: bool

    def item(self, weight: int) -> syntax.Node:
        return self.statement.items[int(np.searchsorted(self.item_stops, weight, side="right"))]


@dataclass(frozen=True, eq=False)
class _Rows:
    """Statistics before each categorical variable is split into its levels.

    `words` spells each row's name so far. A `plain` row is a mere product of variables, so its name
    lists them in declaration order, whether or not they bring a level.
    """

    polynomials: Polynomials
    words: Ints
    vocabulary: Vocabulary
    item_stops: Ints
    plain: Flags


def expand_term(term: syntax.Term, scope: Scope) -> ExpandedTerm:
    rows = _loop(term, scope) if term.indices or term.clauses else _list(term, scope)
    try:
        spread = spread_levels(scope.algebra, rows.polynomials)
    except MixedLevels as mixed:
        label = scope.label(mixed.variable)
        cause = f"`{label}` is categorical, so every product of this sum needs variables with the same levels"
        mend = "compare it with a level to get a number, as in (colour == red)"
        raise rejection(cause, _right_side(term), mend, on_data=True) from None
    words = rows.words
    if spread.chosen.shape[1]:
        levels = rows.vocabulary.levels(spread.chosen)
        if spread.tied.any():
            levels[spread.tied[spread.source, None] & (levels != PAD)] += rows.vocabulary.labelled
        words = closed_up(np.hstack([words[spread.source], levels]) if words.shape[1] else levels)
        if rows.words.shape[1] and (plain := rows.plain[spread.source]).any():
            ordered = ascending(words[plain])
            words[plain, : ordered.shape[1]] = ordered
    names = WeightNames(term.name.text, words, rows.vocabulary)
    stops = np.searchsorted(spread.source, rows.item_stops)
    bare = np.unique(rows.polynomials.bare).tolist()
    needs_prior = any(not scope.variables[variable].domain.has_reference for variable in bare if variable != PAD)
    return ExpandedTerm(term, spread.statistics, names, stops, scope.met_guess, needs_prior)


def _right_side(term: syntax.Term) -> syntax.Node:
    return syntax.Node(term.items[0].start, term.items[-1].end)


def _loop(term: syntax.Term, scope: Scope) -> _Rows:
    _check_loop(term, scope)
    passes, _ = loops.run(term.clauses, scope, ONCE)
    check_at_most(limits.MAX_WEIGHTS, passes.count, "weights")
    check_positions(term.items[0], passes.indices, scope, passes)
    polynomials = expand(term.items[0], scope, passes)
    if passes.count == 0 and not _mentions_one_class(term, scope):
        loop = syntax.Node(term.clauses[0].start, term.clauses[-1].end)
        raise rejection(f"this loop has no passes, so `{term.name.text}` has no weights", loop, on_data=True)
    indices = [passes.indices[name.text] for name in term.indices]
    ranges = [
        np.unique(i.numbers) for i in indices if i.variables is None and i.levels is None and i.numbers is not None
    ]
    numbers = np.unique(np.concatenate([np.empty(0, int), *ranges]))
    texts = tuple(dict.fromkeys(text for index in indices for text in index.choices))
    vocabulary = Vocabulary(scope.algebra.discrete, numbers, texts=texts)
    words = np.empty((passes.count, len(indices)), np.int32)
    for place, index in enumerate(indices):
        if index.variables is not None:
            words[:, place] = vocabulary.labels(index.variables)
        elif index.levels is not None:
            words[:, place] = vocabulary.text_words(index.levels.tolist())
        elif index.numbers is not None:
            words[:, place] = vocabulary.number_words(index.numbers)
    return _Rows(polynomials, words, vocabulary, np.array([passes.count]), np.zeros(passes.count, bool))


def _mentions_one_class(term: syntax.Term, scope: Scope) -> bool:
    """Beside categorical(1), a loop such as `for k in 2..K` is rightly empty."""
    lone = {variable.group for variable in scope.variables if variable.role == "hidden" and variable.domain.size == 1}
    return not lone.isdisjoint(syntax.words_in(term))


def _check_loop(term: syntax.Term, scope: Scope) -> None:
    if len(term.items) > 1:
        mend = "give each expression a `term` of its own"
        raise rejection("a term with indices or a loop has one expression, not a list", _right_side(term), mend)
    bound = {n.text: n for clause in term.clauses if isinstance(clause, syntax.Binder) for n in clause.names}
    left = [name.text for name in term.indices]
    limits.check_at_most(limits.MAX_INDICES, max(len(left), len(bound)), "loop indices")
    faults = []
    for place, name in enumerate(term.indices):
        if name.text in left[:place]:
            faults.append(Fault(f"the index `{name.text}` is listed twice", name))
        elif name.text not in bound:
            mend = nearest(name.text, bound) or f"add `for {name.text} in …`"
            if generators.is_generator(term.items[0]):
                mend = "a generator names its own weights: leave out the indices"
            faults.append(Fault(f"no loop gives the index `{name.text}` its values", name, mend))
    missing = [name for text, name in bound.items() if text not in left]
    if missing and not faults:
        full = f"{term.name.text}[{', '.join([*left, *(name.text for name in missing)])}]"
        mend = f"write {full} for a weight per pass, or sum(… for {missing[0].text} in …) to tie them to one"
        faults.append(Fault(f"the index `{missing[0].text}` is missing on the left", missing[0], mend))
    if not bound and not faults:
        faults.append(Fault("`if` needs a `for` before it", term.clauses[0]))
    if faults:
        raise Rejection(*faults)


def _list(term: syntax.Term, scope: Scope) -> _Rows:
    items = _items(term, scope)
    sizes = [len(item) if isinstance(item, np.ndarray) else 1 for item in items]
    place = np.repeat(np.arange(1, len(items) + 1, dtype=np.int32), sizes)
    plain = np.repeat([isinstance(item, np.ndarray) for item in items], sizes)
    tables = [item for item in items if isinstance(item, np.ndarray)]
    variables = stacked(tables)
    if len(tables) > 1:
        first = np.sort(distinct_rows(variables)[0])
        kept = ~plain
        kept[np.flatnonzero(plain)[first]] = True
        variables, place, plain = variables[first], place[kept], plain[kept]
    count, plain_rows, other_rows = len(plain), np.flatnonzero(plain), np.flatnonzero(~plain)
    check_at_most(limits.MAX_WEIGHTS, count, "weights")

    others = [item for item in items if isinstance(item, Polynomials)]
    parts = [item.moved(other_rows[at : at + 1], count) for at, item in enumerate(others)]
    if tables:
        parts.append(plain_products(scope.algebra, variables).moved(plain_rows, count))

    vocabulary = Vocabulary(scope.algebra.discrete, place[other_rows], numbers_are_places=bool(others))
    if len(items) == 1 and not generators.is_generator(term.items[0]):
        words = no_entries(1)
    else:
        words = np.full((count, max(variables.shape[1], 1)), PAD, np.int32)
        numeric = np.where(scope.algebra.is_categorical[variables], PAD, variables)
        words[plain_rows, : variables.shape[1]] = vocabulary.labels(numeric)
        words[other_rows, 0] = vocabulary.number_words(place[other_rows])
    stops = np.searchsorted(place, np.arange(1, len(items) + 1), side="right")
    return _Rows(interleaved(parts), closed_up(words), vocabulary, stops, plain)


def _items(term: syntax.Term, scope: Scope) -> list[Ints | Polynomials]:
    """For a generator or a plain product, a table of variables; for anything else, its polynomial."""
    products = width = 0

    def item(node: syntax.Node) -> Ints | Polynomials:
        nonlocal products, width
        result = _plain_rows(node, scope)
        polynomials = expand(node, scope, ONCE) if result is None else result
        table = polynomials if isinstance(polynomials, np.ndarray) else polynomials.columns
        products, width = products + len(table), max(width, table.shape[1])
        limits.check_products(products, width)
        return polynomials

    return for_all(term.items, item)


def _plain_rows(node: syntax.Node, scope: Scope) -> Ints | None:
    if isinstance(node, syntax.Call) and generators.is_generator(node):
        rows = generators.products(node, scope)
        if len(rows) == 0:
            mend = "it needs more variables, or edges, than it has"
            raise rejection(f"`{scope.source.quote(node)}` yields nothing", node, mend, on_data=True)
        return rows
    factors = syntax.factors(node)
    if not all(scope.is_variable(factor, ONCE) for factor in factors):
        return None
    variables = np.unique(for_all(factors, lambda factor: scope.resolve(factor, ONCE)))
    return variables[None, :] if len(variables) == len(factors) else None
