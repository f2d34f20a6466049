"""Mistakes that show only once the statistics are expanded."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.errors import Mistake, some_of
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import MistakeLog, rejection, shortened
from lpsdsl.language.scope import Scope
from lpsdsl.language.terms import ExpandedTerm
from lpsdsl.symbolic.assembly import first_equal
from lpsdsl.symbolic.basis import Basis
from lpsdsl.symbolic.effects import weights_without_effect
from lpsdsl.symbolic.ragged import PAD, closed_up, components, stacked
from lpsdsl.symbolic.structure import Expansion, Structure
from lpsdsl.symbolic.totals import TotalColumn, TotalTable


def check_statistics(term: ExpandedTerm, scope: Scope) -> None:
    """Refuse a statistic that overflows, or that no visible or hidden variable can change."""
    statistics = term.statistics
    finite = np.isfinite(statistics.coefficient)
    if not finite.all():
        weight = statistics.row[np.argmin(finite)]
        raise rejection("the numbers in this statistic are too large", term.item(weight), on_data=True)
    idle, modelled = np.ones(statistics.count, bool), _modelled_columns(scope)
    for columns in statistics.columns.T:
        idle[statistics.row[modelled[columns]]] = False
        if not idle.any():
            break
    if not idle.any():
        return
    weight = int(np.argmax(idle))
    name, item = shortened(term.names[weight]), term.item(weight)
    if (statistics.columns[statistics.row == weight] != PAD).any():
        mend = "it cancels out of p(x | given): multiply it by a visible variable, as cross(x, age) does"
        cause = f"the statistic of `{name}` depends on `given` variables alone"
        raise rejection(cause, item, mend, on_data=True)
    cause = f"the statistic of `{name}` is constant, so its weight means nothing"
    raise rejection(cause, item, _constant_mend(term, item, scope), on_data=True)


def _modelled_columns(scope: Scope) -> Flags:
    """The columns that hold a variable that is not `given`, with a last entry for PAD."""
    algebra = scope.algebra
    by_variable = np.array([*(variable.role != "given" for variable in scope.variables), False])
    modelled = by_variable[algebra.owners]
    for column, meaning in enumerate(algebra.derived, algebra.offsets[-1]):
        if isinstance(meaning, TotalColumn):
            modelled[column] = by_variable[meaning.sum.total.variables].any()
    return modelled


def _constant_mend(term: ExpandedTerm, item: syntax.Node, scope: Scope) -> str | None:
    words = syntax.words_in(item)
    if any(isinstance(node, syntax.Comparison) for node in syntax.walk(item)):
        return "see whether a comparison in it always holds, or never does"
    if not any(v.group in words and v.domain.kind == "spin" for v in scope.variables):
        return None
    if len(term.statement.indices) > 1:
        return "a spin times itself is 1: `for i < j in x` keeps two indices apart"
    return "a spin times itself is 1"


def report_repeats(terms: Sequence[ExpandedTerm], expansion: Expansion, log: MistakeLog) -> None:
    """One mistake for each family that repeats an earlier statistic."""
    starts = np.cumsum([0, *(len(term.names) for term in terms)])
    repeats, twins = first_equal(expansion, int(starts[-1]))
    families, first, counts = np.unique(
        np.searchsorted(starts, repeats, side="right") - 1, return_index=True, return_counts=True
    )
    for family, weight, twin, count in zip(families, repeats[first], twins[first], counts, strict=True):
        earlier = np.searchsorted(starts, twin, side="right") - 1
        term, place = terms[family], int(weight - starts[family])
        name, other = term.names[place], terms[earlier].names[int(twin - starts[earlier])]
        more = f" (and {count - 1:,} more like it)" if count > 1 else ""
        cause = f"`{shortened(name)}` has the same statistic as `{shortened(other)}`{more}"
        if earlier != family:
            mend = "remove one of them, or list both in one `term`, where a repeated product counts once"
        elif len(term.statement.indices) > 1:
            mend = "use every index in the statistic, and write `for i < j in x` to take each pair once"
        else:
            mend = "no data can tell the two weights apart: remove one"
        log.add(cause, term.item(place), mend)


def report_loose_hidden(basis: Basis, expansion: Expansion, tables: Sequence[TotalTable], log: MistakeLog) -> None:
    """Hidden variables that no chain of products joins to a visible one."""
    variables = basis.variables
    roles = np.array([*(variable.role for variable in variables), "given"])
    if not (roles == "hidden").any():
        return
    links: Ints = np.append(basis.owners, PAD).astype(np.int32)[expansion.monomials]
    chains = (table.total.variables[roles[table.total.variables] != "given"] for table in tables)
    links = stacked([links, *(np.column_stack([chain[:-1], chain[1:]]) for chain in chains)])
    links = links[(roles == "hidden")[links].any(axis=1)]
    root = components(len(variables), closed_up(np.where((roles == "given")[links], PAD, links)))
    loose: dict[str, list[int]] = {}
    for at in np.flatnonzero((roles[:-1] == "hidden") & ~np.isin(root, root[roles[:-1] == "visible"])):
        if variables[at].domain.size > 1:
            loose.setdefault(variables[at].group, []).append(int(at))
    visible = next(variable.group for variable in variables if variable.role == "visible")
    for group, members in loose.items():
        labels = some_of((f"`{variables[member].label}`" for member in members), 4)
        cause = f"no term ties the hidden {labels} to a visible variable, directly or through others"
        partner = group
        # Crossing the whole array would repeat the terms of its other members.
        if len(members) < sum(variable.group == group for variable in variables):
            indices = (variables[m].label.removeprefix(group).strip("_").replace("_", ", ") for m in members[:4])
            partner = "{" + ", ".join(f"{group}[{index}]" for index in indices) + "}"
        log.include(Mistake(cause, variables[members[0]].span, f"add one, such as cross({visible}, {partner})"))


def report_missing_priors(
    terms: Sequence[ExpandedTerm], fixed: Sequence[Floats], with_prior: Collection[str], log: MistakeLog
) -> None:
    for term, values in zip(terms, fixed, strict=True):
        name = term.names.family
        if term.needs_prior and name not in with_prior and np.isnan(values).any():
            cause = f"`{name}` needs a prior: with a weight for every level, the data alone cannot settle them"
            log.add(cause, term.statement.name, f"add one, such as: prior {name} ~ normal(0, 1)")


def report_weights_without_effect(terms: Sequence[ExpandedTerm], structure: Structure, log: MistakeLog) -> None:
    """Statistics that are the same on all possible rows. Where a prior holds every level's weight, that is harmless."""
    by_name = {term.names.family: term for term in terms}
    for family, weights in weights_without_effect(structure, structure.rules):
        if (term := by_name[family.name]).needs_prior:
            continue
        names = [shortened(structure.weight_name(weight)) for weight in weights[:6].tolist()]
        more = f" (nor have {len(weights) - 1:,} more like it)" if len(weights) > 1 else ""
        lines = [str(requirement.span.line) for requirement in structure.requirements]
        rows = f"row that `require` allows (line{'s' * (len(lines) > 1)} {some_of(lines)})" if lines else "row"
        mend = "narrow the loop" if term.statement.clauses else "list only the products that are needed"
        if len(weights) == family.stop - family.start:
            mend = "remove the term"
        elif len(weights) == len(names):
            mend += f", or add: fix {', '.join(names)} = 0"
        else:
            mend += f", or hold each at zero, as in: fix {names[0]} = 0"
        cause = f"`{names[0]}` has no effect{more}: its statistic is the same on every {rows}"
        log.add(cause, term.item(int(weights[0]) - family.start), mend)
