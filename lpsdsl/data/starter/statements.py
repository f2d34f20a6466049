"""The statements of a starter model: its declarations, its terms, and a prior that does no harm.

The prior is on the pairs' weights alone. A variable's own weights must offset all of its pairs, so they are large,
and larger the further its scores lie from 0. Pulling them towards 0 would drag every pair's weight down with them.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np

from lpsdsl.arrays import chunks
from lpsdsl.data.starter.findings import Finding
from lpsdsl.data.table import Table
from lpsdsl.patterns import MISSING, Patterns
from lpsdsl.schema import Domain, Time
from lpsdsl.symbolic.names import RESERVED, quoted, spelled

_WORDS = RESERVED | set("each pairs order all cross grid torus edges sum size levels lag normal laplace i k".split())  # noqa: SIM905
_WORDS |= {"spin", "binary", "categorical", "real", "potts", "protein", "rna"}
# Of a log odds ratio. It moves a weight whose error is under 0.5 by a small fraction of that error.
PAIR_WIDTH = 4
_WIDE = 100
_RARE = 5
_MOST_PAIR_WEIGHTS = 1_000_000
_MOST_LEVELS_CROSSED = 2000


@dataclass(frozen=True)
class Statement:
    name: str
    is_array: bool
    domain: Domain
    members: Sequence[Finding]
    origin: str = ""

    @property
    def text(self) -> str:
        role = "given" if self.domain.kind == "real" else "visible"
        text = f"{role} {self.name}{'[*]' * self.is_array} : {_domain_text(self.domain)}{self.origin}"
        if missing := dict.fromkeys(value for member in self.members for value in member.missing):
            text += f"\n    missing {listed(map(_value_text, missing))}"
        if tests := self.members[0].missing_if:
            conditions = (f"{quoted(name)} == {_value_text(value)}" for name, value in tests)
            text += f"\n    missing if {' or '.join(conditions)}"
        if not (remark := self.members[0].remark):
            return text
        fits_beside = len(text) + len(remark) < 116 and "\n" not in text
        return f"{text}  # {remark}" if fits_beside else f"# Below, {remark}.\n{text}"


def time_text(time: Time) -> str:
    column, *units = (quoted(name) if name == "by" else spelled(name) for name in (time.column or "", *time.units))
    return "time" + f" {column}" * bool(time.column) + f" by {', '.join(units)}" * bool(units)


def declare(table: Table, findings: Sequence[Finding]) -> list[Statement]:
    return _by_name(table, findings) if table.header.named else _by_position(findings)


def _by_name(table: Table, findings: Sequence[Finding]) -> list[Statement]:
    """Three or more columns with one domain form a group. The largest group takes the remaining columns."""
    groups: dict[tuple[Domain, object], list[Finding]] = {}
    for finding in findings:
        if finding.objection is None and finding.domain is not None:
            groups.setdefault((finding.domain, finding.missing_if), []).append(finding)
    largest = max(groups.values(), key=len)
    columns = set(table.header.names)
    used = set(_WORDS)
    statements = []
    for (domain, is_block), members in groups.items():
        if len(members) < 3 and not is_block:
            for member in members:
                name = _fresh(_identifier(member.name), used, columns - {member.name})
                origin = "" if name == member.name else f" from {quoted(member.name)}"
                statements.append(Statement(name, False, domain, [member], origin))
            continue
        name = _fresh("x" if members is largest else "y", used, columns)
        others = list(dict.fromkeys(finding.name for finding in findings if finding.objection))
        if members is largest and len(others) < len(members):
            origin = f" except {listed(map(quoted, others))}" if others else ""
        else:
            origin = f" from {listed(quoted(member.name) for member in members)}"
        statements.append(Statement(name, True, domain, members, origin))
    return statements


def _by_position(findings: Sequence[Finding]) -> list[Statement]:
    domains = [finding.domain or Domain("binary") for finding in findings]
    if len(set(domains)) == 1:
        return [Statement("x", True, domains[0], findings)]
    return [Statement(f"x{j + 1}", False, domain, [findings[j]]) for j, domain in enumerate(domains)]


def _value_text(value: str) -> str:
    """Only names and whole numbers go without quotes, so that a value is spelt exactly as in the file."""
    return spelled(value) if value.isidentifier() or re.fullmatch("0|-?[1-9][0-9]{0,8}", value) else quoted(value)


def _domain_text(domain: Domain) -> str:
    words = domain.words if domain.kind == "integer" else domain.levels
    heads = {"integer": "..".join(domain.levels[:1] + domain.levels[-1:]), "categorical": ""}
    head = heads.get(domain.kind, domain.kind)
    return f"{head} {{{listed(map(_value_text, words))}}}".lstrip() if words else head


def _identifier(column: str) -> str:
    if spelled(column) == column and column.isidentifier():
        return column
    words = re.findall(r"[^\W_]+", column.lower())
    name = "_".join([word for word in words if len(word) > 3 or len(words) <= 4][-4:])[:40]
    return name if spelled(name) == name and name.isidentifier() else "v_" + re.sub("[^a-z0-9_]", "", name)


def _fresh(wanted: str, used: set[str], columns: set[str]) -> str:
    candidates = chain([wanted], (f"{wanted}_{number}" for number in count(2)))
    name = next(name for name in candidates if name not in used and name not in columns)
    used.add(name)
    return name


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


def comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(text, 98, break_long_words=False, break_on_hyphens=False)]


def listed(items: Iterable[str]) -> str:
    """Items with commas between them, on several lines if they are long."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > 70:
            lines.append("")
        lines[-1] += f"{item}, "
    return "\n    ".join(line.rstrip() for line in lines).removesuffix(",")
