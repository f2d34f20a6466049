"""The terms of a starter model, and a prior that does no harm.

The prior is on the pairs' weights alone. A variable's own weights must offset all of its pairs, so they are large,
and larger the further its scores lie from 0. Pulling them towards 0 would drag every pair's weight down with them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from lpsdsl.arrays import chunks
from lpsdsl.data.starter.statements import Statement, listed
from lpsdsl.patterns import MISSING, Patterns
from lpsdsl.schema import Domain

# Of a log odds ratio. It moves a weight whose error is under 0.5 by a small fraction of that error.
PAIR_WIDTH = 4
_WIDE = 100
_RARE = 5
_MOST_PAIR_WEIGHTS = 1_000_000
_MOST_LEVELS_CROSSED = 2000


def terms(statements: Sequence[Statement], columns: Sequence[int], patterns: Patterns) -> list[str]:
    """`columns` are the table's columns that the patterns hold."""
    lines = ["# How common each value is."]
    families: dict[str, Sequence[Statement]] = {}
    if plain := [s for s in statements if s.domain.kind != "integer"]:
        lines.append(f"term b = each({listed(s.name for s in plain)})")
        families["b"] = plain
    scores = [s for s in statements if s.domain.kind == "integer"]
    for statement in scores:
        name, values = statement.name, f"k in {statement.domain.levels[1]}..{statement.domain.levels[-1]}"
        families[family := "t" if len(scores) == 1 else f"t_{name}"] = [statement]
        loop = f"[i, k] = {name}[i] == k for i in {name}, " if statement.is_array else f"[k] = {name} == k for "
        lines.append(f"term {family}{loop}{values}")
    domain_of = {member.column: s.domain for s in statements for member in s.members}
    domains = [domain_of[column] for column in columns]
    complete = patterns.take((patterns.rows.states != MISSING).all(axis=1))
    lines += _pairs(statements, domains, complete)
    unseen = {c for j, c in enumerate(columns) if len(np.unique(complete.rows.states[:, j])) < domains[j].size}
    if open_ended := [
        f for f, declared in families.items() if any(m.column in unseen for s in declared for m in s.members)
    ]:
        largest = max(abs(value) for domain in domains for value in (*domain.values, 1))
        lines += ["", "# Some value occurs in no complete row. This prior only keeps its weight finite."]
        lines += [f"prior {listed(open_ended)} ~ normal(0, {_WIDE * max(1, largest // 5)})"]
    return lines


def lag_hint(statements: Sequence[Statement]) -> list[str]:
    names = listed(s.name for s in statements)
    names = f"{{{names}}}" if len(statements) > 1 else names
    lines = f"term A = cross({names}, lag({names}))".split("\n")
    return [
        "",
        "# For how each variable follows from the occasion before, remove the # below.",
        *(f"# {x}" for x in lines),
    ]


def _pairs(statements: Sequence[Statement], domains: Sequence[Domain], complete: Patterns) -> list[str]:
    widths = np.array([domain.size - 1 if domain.kind == "categorical" else 1 for domain in domains])
    weights = int(widths.sum() ** 2 - (widths**2).sum()) // 2
    term = f"term J = pairs({listed(s.name for s in statements)})"
    if not weights:
        return []
    if weights > _MOST_PAIR_WEIGHTS:
        heading = f"# All pairs would be {weights:,} weights, so they are left out for now."
        return ["", heading, *(f"# {line}" for line in term.split("\n"))]
    lines = ["", "# How each pair goes together, with the others held fixed."]
    if any(domain.kind == "integer" for domain in domains):
        lines.append("# A range such as 1..5 enters as a score; write {1, 2, …} for unordered levels.")
    # Between spins, a log odds ratio is four times the weight.
    prior = f"prior J ~ normal(0, {PAIR_WIDTH / (4 if all(d.kind == 'spin' for d in domains) else 1):g})"
    if _is_thin(complete, domains, weights):
        return [*lines, term, "", "# Some pairs of values are rare. A wide prior keeps their weights finite.", prior]
    return [*lines, term, "", "# The data seems ample. If a weight is infinite, remove the # below.", f"# {prior}"]


def _is_thin(complete: Patterns, domains: Sequence[Domain], pair_weights: int) -> bool:
    """Whether complete rows are few for the weights, or some cell of a two-way table is rare."""
    sizes = [domain.size for domain in domains]
    if complete.total < 10 * (pair_weights + sum(sizes) - len(sizes)) or sum(sizes) > _MOST_LEVELS_CROSSED:
        return True
    owner = np.repeat(np.arange(len(sizes)), sizes)
    state = np.concatenate([np.arange(size) for size in sizes])
    together = np.zeros((len(owner), len(owner)))
    for part in chunks(len(complete), len(owner)):
        indicators = (complete.rows.states[part][:, owner] == state).astype(float)
        together += (indicators.T * complete.counts[part]) @ indicators
    return bool(together[owner[:, None] != owner].min() < _RARE)
