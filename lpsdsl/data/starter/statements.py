"""The declarations of a starter model, and the layout of its text."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count

from lpsdsl.data.starter.findings import Finding
from lpsdsl.data.table import Table
from lpsdsl.schema import Domain, Time
from lpsdsl.symbolic.names import RESERVED, quoted, spelled

_WORDS = RESERVED | set("each pairs order all cross grid torus edges sum size levels lag normal laplace i k".split())  # noqa: SIM905
_WORDS |= {"spin", "binary", "categorical", "real", "potts", "protein", "rna"}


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
