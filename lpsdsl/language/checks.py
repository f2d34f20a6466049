"""Mistakes that show only once the statistics are expanded."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import Flags
from lpsdsl.errors import Mistake, some_of
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import MistakeLog, rejection, shortened
from lpsdsl.language.scope import Scope
from lpsdsl.language.terms import ExpandedTerm
from lpsdsl.symbolic.assembly import first_equal, monomial_variables
from lpsdsl.symbolic.basis import Basis
from lpsdsl.symbolic.ragged import PAD, closed_up, components
from lpsdsl.symbolic.structure import Expansion


def modelled_variables(scope: Scope) -> Flags:
    """Which variables are not `given`, with a last entry for PAD."""
    return np.array([*(variable.role != "given" for variable in scope.variables), False])


def check_statistics(term: ExpandedTerm, scope: Scope, modelled: Flags) -> None:
    """Refuse a statistic that overflows, or that no visible or hidden variable can change."""
    statistics = term.statistics
    finite = np.isfinite(statistics.coefficient)
    if not finite.all():
        weight = statistics.row[np.argmin(finite)]
        raise rejection("the numbers in this statistic are too large", term.item(weight), on_data=True)
    idle = np.ones(statistics.count, bool)
    idle[statistics.row[modelled[scope.algebra.owners[statistics.columns]].any(axis=1)]] = False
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


def _constant_mend(term: ExpandedTerm, item: syntax.Node, scope: Scope) -> str | None:
    nodes = list(syntax.walk(item))
    words = {node.text for node in nodes if isinstance(node, syntax.Name)}
    if any(isinstance(node, syntax.Comparison) for node in nodes):
        return "see whether a comparison in it always holds, or never does"
    if not any(v.group in words and v.domain.kind == "spin" for v in scope.variables):
        return None
    if len(term.statement.indices) > 1:
        return "a spin times itself is 1: `for i < j in x` keeps two indices apart"
    return "a spin times itself is 1"


def report_repeats(terms: Sequence[ExpandedTerm], expansion: Expansion, log: MistakeLog) -> None:
    """One mistake for each family that repeats an earlier statistic."""
    starts = np.cumsum([0, *(len(term.names) for term in terms)])
    twin = first_equal(expansion, int(starts[-1]))
    repeats = np.flatnonzero(twin != np.arange(len(twin)))
    families, first, counts = np.unique(
        np.searchsorted(starts, repeats, side="right") - 1, return_index=True, return_counts=True
    )
    for family, weight, count in zip(families, repeats[first], counts, strict=True):
        earlier = np.searchsorted(starts, twin[weight], side="right") - 1
        term, own = terms[family], int(weight - starts[family])
        name, other = term.names[own], terms[earlier].names[int(twin[weight] - starts[earlier])]
        more = f" (and {count - 1:,} more like it)" if count > 1 else ""
        cause = f"`{shortened(name)}` has the same statistic as `{shortened(other)}`{more}"
        if earlier != family:
            mend = "remove one of them, or list both in one `term`, where a repeated product counts once"
        elif len(term.statement.indices) > 1:
            mend = "use every index in the statistic, and write `for i < j in x` to take each pair once"
        else:
            mend = "no data can tell the two weights apart: remove one"
        log.add(cause, term.item(own), mend)


def report_loose_hidden(basis: Basis, expansion: Expansion, log: MistakeLog) -> None:
    """Hidden variables that no chain of products joins to a visible one."""
    variables = basis.variables
    roles = np.array([*(variable.role for variable in variables), "given"])
    if not (roles == "hidden").any():
        return
    links = monomial_variables(basis, expansion)
    links = links[(roles == "hidden")[links].any(axis=1)]
    root = components(len(variables), closed_up(np.where((roles == "given")[links], PAD, links)))
    loose: dict[str, list[int]] = {}
    for at in np.flatnonzero((roles[:-1] == "hidden") & ~np.isin(root, root[roles[:-1] == "visible"])):
        loose.setdefault(variables[at].group, []).append(int(at))
    visible = next(variable.group for variable in variables if variable.role == "visible")
    for group, members in loose.items():
        labels = some_of((f"`{variables[member].label}`" for member in members), 4)
        cause = f"no term ties the hidden {labels} to a visible variable, directly or through others"
        log.include(Mistake(cause, variables[members[0]].span, f"add one, such as cross({visible}, {group})"))
