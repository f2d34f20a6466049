"""A first model for a table: a weight for each column and each pair, with comments that explain it."""

from __future__ import annotations

import math
import os
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import chunks
from lpsdsl.data.advice import looks_like_counts
from lpsdsl.data.cells import cell_of, shown
from lpsdsl.data.columns import Names
from lpsdsl.data.reading import count_columns
from lpsdsl.data.request import Request, base_requests, continues
from lpsdsl.data.row_filter import nothing_selected
from lpsdsl.data.sources.opening import open_tables
from lpsdsl.data.starter.findings import Finding, survey
from lpsdsl.data.table import Table
from lpsdsl.errors import DataError, printable, some_of
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import MISSING, Domain, Patterns, Variable
from lpsdsl.symbolic.names import RESERVED, quoted, spelled

# Above this many states, the default fit drops incomplete rows instead of summing their cells out.
_SUMMABLE_STATES = 1 << 22
_MOST_PAIR_WEIGHTS = 1_000_000
_WORDS = RESERVED | set("each pairs order all cross grid torus edges sum normal laplace i k".split())  # noqa: SIM905
_WORDS |= {"spin", "binary", "categorical", "real"}


@dataclass(frozen=True)
class _Statement:
    name: str
    is_array: bool
    domain: Domain
    text: str


def starter_model(source: object, options: ReadOptions | None = None) -> str:
    """The text of a model that fits this data as it stands."""
    options = options or ReadOptions()
    tables = open_tables(source, options)
    table = tables[0]
    if options.counts is None:
        selecting = base_requests(tables, options)[0].reserved
        columns = (j for j in reversed(range(len(table.header.names))) if j not in selecting)
        found = next((j for j in columns if looks_like_counts(table, j)), None)
        options = replace(options, counts=None if found is None else table.header.names[found])
    findings = _findings(tables, options)
    findings, patterns = _with_enough_rows(tables, options, findings)
    kept = [finding for finding in findings if finding.objection is None]
    statements = _by_name(table, findings) if table.header.named else _by_position(findings)
    command = " ".join(map(shlex.quote, ["lpsdsl", "fit", "model.bm", *_arguments(source, options)]))
    lines = [
        *_comment(f"A first model for {table.name}: {patterns.total:,.10g} rows, {len(kept):,} variables."),
        "# Save it as model.bm, and fit it with",
        f"#   {printable(command)}",
        *(
            _comment(f"Each row is counted as often as {shown(options.counts)} says.")
            if isinstance(options.counts, str)
            else []
        ),
        "",
        *_left_out(table, findings),
        *(statement.text for statement in statements),
        "",
        *_terms([s for s in statements if s.domain.kind != "real"], kept, patterns),
    ]
    return "\n".join(lines) + "\n"


def _findings(tables: Sequence[Table], options: ReadOptions) -> list[Finding]:
    first, *others = base_requests(tables, options)
    table, names = first.table, first.table.header.names
    spare = table.spare_columns() | first.reserved
    first = replace(first, columns=tuple(j for j in range(len(names)) if j not in spare))
    requests = [first, *(_same_columns(request, first) for request in others)]
    findings = survey(requests)
    if all(finding.objection == "is empty" for finding in findings):
        raise nothing_selected(requests) if first.where and findings else DataError(f"{table.name} has no data")
    uses = Counter(names)
    for place, finding in enumerate(findings):
        if not finding.name or uses[finding.name] > 1:
            findings[place] = replace(finding, objection="has no name of its own")
        elif not table.header.named and finding.domain is None:
            raise DataError(
                f"{table.name}, column {finding.column + 1} {finding.objection}, and a model cannot leave out "
                "a column that has no name\n  give the data a header, or remove the column"
            )
        elif not table.header.named and finding.domain != Domain("real"):
            findings[place] = replace(finding, objection=None)
    if all(finding.objection for finding in findings):
        reasons = some_of((f"{shown(finding.name)} {finding.objection}" for finding in findings), 5)
        raise DataError(f"{table.name} has no column with a few distinct values to model: {reasons}")
    return findings


def _same_columns(request: Request, first: Request) -> Request:
    names = first.table.header.names
    if continues(request.table, first.table):
        return replace(request, columns=first.columns)
    lookup = Names(request.table)
    return replace(request, columns=tuple(lookup.one(names[j]) for j in first.columns))


def _with_enough_rows(
    tables: Sequence[Table], options: ReadOptions, findings: list[Finding]
) -> tuple[list[Finding], Patterns]:
    """Leaves out the emptiest columns while they would cost the fit most of its rows."""
    kept = [finding for finding in findings if finding.objection is None]
    variables = [Variable(f.name, f.name, "visible", f.domain or Domain("binary"), f.name) for f in kept]
    patterns = count_columns(tables, options, variables, [finding.column for finding in kept])
    gaps = patterns.rows.states == MISSING
    gaps_in_row, bits = gaps.sum(axis=1), sum(math.log2(variable.domain.size) for variable in variables)
    dropped = []
    for j in np.argsort(-(patterns.counts @ gaps), kind="stable") if gaps.any() else ():
        enough = patterns.counts @ (gaps_in_row == 0) >= patterns.total / 2
        if enough or bits <= math.log2(_SUMMABLE_STATES) or not tables[0].header.named:
            break
        dropped.append(j)
        gaps_in_row -= gaps[:, j]
        bits -= math.log2(variables[j].domain.size)
    holed = {kept[j].column for j in dropped}
    objection = "has missing cells that would cost the fit too many rows"
    findings = [replace(f, objection=objection) if f.column in holed else f for f in findings]
    rows = replace(patterns.rows, states=np.delete(patterns.rows.states, dropped, axis=1))
    return findings, Patterns(rows, patterns.counts)


def _left_out(table: Table, findings: Sequence[Finding]) -> list[str]:
    lines = []
    for objection in dict.fromkeys(finding.objection for finding in findings if finding.objection):
        several = sum(f.objection == objection for f in findings) > 1
        names = some_of((shown(f.name, 50) for f in findings if f.objection == objection), 6)
        fate = "Left out" if table.header.named else "In no term"
        lines += _comment(f"{fate}, as {'each' if several else 'it'} {objection}: {names}.")
    if table.header.named and (measured := [f for f in findings if f.domain == Domain("real")]):
        lines += ["# To condition on a number, declare it and add a term with cross(…, covariate):"]
        lines += [f"#   given covariate : real from {quoted(measured[0].name)}"]
    return lines


def _by_name(table: Table, findings: Sequence[Finding]) -> list[_Statement]:
    """Three or more columns with one domain form a group. The largest group takes the remaining columns."""
    groups: dict[Domain, list[Finding]] = {}
    for finding in findings:
        if finding.objection is None and finding.domain is not None:
            groups.setdefault(finding.domain, []).append(finding)
    largest = max(groups.values(), key=len)
    columns = set(table.header.names)
    used = set(_WORDS)
    statements = []
    for domain, members in groups.items():
        if len(members) < 3:
            for member in members:
                name = _fresh(_identifier(member.name), used, columns - {member.name})
                origin = "" if name == member.name else f" from {quoted(member.name)}"
                statements.append(_Statement(name, False, domain, _declaration(name, domain, origin)))
            continue
        name = _fresh("x" if members is largest else "y", used, columns)
        others = list(dict.fromkeys(finding.name for finding in findings if finding.objection))
        if members is largest and len(others) < len(members):
            origin = f" except {_list(map(quoted, others))}" if others else ""
        else:
            origin = f" from {_list(quoted(member.name) for member in members)}"
        statements.append(_Statement(name, True, domain, _declaration(f"{name}[*]", domain, origin)))
    return statements


def _by_position(findings: Sequence[Finding]) -> list[_Statement]:
    domains = [finding.domain or Domain("binary") for finding in findings]
    if len(set(domains)) == 1:
        return [_Statement("x", True, domains[0], _declaration("x[*]", domains[0]))]
    return [_Statement(f"x{j}", False, domain, _declaration(f"x{j}", domain)) for j, domain in enumerate(domains, 1)]


def _declaration(declarator: str, domain: Domain, origin: str = "") -> str:
    # Only whole numbers go without quotes, so that a level is spelt exactly as in the file.
    levels = (
        spelled(x) if x.isidentifier() or re.fullmatch("0|-?[1-9][0-9]{0,8}", x) else quoted(x) for x in domain.levels
    )
    braces = f"{{{_list(levels)}}}"
    if domain.kind == "integer":
        text = f"{domain.levels[0]}..{domain.levels[-1]}"
    else:
        text = braces if domain.kind == "categorical" else f"{domain.kind} {braces}" if domain.levels else domain.kind
    return f"{'given' if domain.kind == 'real' else 'visible'} {declarator} : {text}{origin}"


def _identifier(column: str) -> str:
    if spelled(column) == column and column.isidentifier():
        return column
    words = re.findall(r"[^\W_]+", column.lower())
    name = "_".join([word for word in words if len(word) > 3 or len(words) <= 4][-4:])[:40]
    return name if spelled(name) == name and name.isidentifier() else "v_" + re.sub("[^a-z0-9_]", "", name)


def _fresh(wanted: str, used: set[str], columns: set[str]) -> str:
    name = wanted
    for number in range(2, len(used) + len(columns) + 3):
        if name not in used and name not in columns:
            break
        name = f"{wanted}_{number}"
    used.add(name)
    return name


def _terms(statements: Sequence[_Statement], kept: Sequence[Finding], patterns: Patterns) -> list[str]:
    lines, families = ["# How common each value is."], []
    if plain := [s.name for s in statements if s.domain.kind != "integer"]:
        lines.append(f"term b = each({_list(plain)})")
        families.append("b")
    scores = [s for s in statements if s.domain.kind == "integer"]
    for statement in scores:
        name, values = statement.name, f"k in {statement.domain.levels[1]}..{statement.domain.levels[-1]}"
        families.append(family := "t" if len(scores) == 1 else f"t_{name}")
        loop = f"[i, k] = {name}[i] == k for i in {name}, " if statement.is_array else f"[k] = {name} == k for "
        lines.append(f"term {family}{loop}{values}")
    domains = [finding.domain or Domain("binary") for finding in kept]
    columns = np.array([domain.size - 1 if domain.kind == "categorical" else 1 for domain in domains])
    pair_weights = int(columns.sum() ** 2 - (columns**2).sum()) // 2
    pairs = f"term J = pairs({_list(s.name for s in statements)})"
    if pair_weights > _MOST_PAIR_WEIGHTS:
        lines += [
            "",
            f"# All pairs would be {pair_weights:,} weights, so they are left out for now.",
            *(f"# {line}" for line in pairs.split("\n")),
        ]
    elif pair_weights:
        lines += ["", "# How each pair goes together, with the others held fixed.", pairs]
        lines[-1:-1] = (
            ["# A range such as 1..5 enters as a score; write {1, 2, …} for unordered levels."] if scores else []
        )
        families.append("J")
    prior = f"prior {', '.join(families)} ~ normal(0, 2)"
    if _is_thin(patterns, domains, pair_weights):
        return [
            *lines,
            "",
            "# Some values or pairs of values are rare. A weak prior keeps their weights finite.",
            prior,
        ]
    return [*lines, "", "# The data seems ample. To shrink the weights all the same, remove the # below.", f"# {prior}"]


def _is_thin(patterns: Patterns, domains: Sequence[Domain], pair_weights: int) -> bool:
    """Whether complete rows are few for the weights, or some cell of a two-way table has under 5."""
    complete = patterns.take((patterns.rows.states != MISSING).all(axis=1))
    sizes = [domain.size for domain in domains]
    if complete.total < 10 * (pair_weights + sum(sizes)) or sum(sizes) > 2000:
        return True
    owner = np.repeat(np.arange(len(sizes)), sizes)
    state = np.concatenate([np.arange(size) for size in sizes])
    together = np.zeros((len(owner), len(owner)))
    for part in chunks(len(complete), len(owner)):
        indicators = (complete.rows.states[part][:, owner] == state).astype(float)
        together += (indicators.T * complete.counts[part]) @ indicators
    return bool(min(together.diagonal().min(), together[owner[:, None] != owner].min(initial=5)) < 5)


def _arguments(source: object, options: ReadOptions) -> list[str]:
    listed = source if isinstance(source, list | tuple) else [source]
    words = [os.fsdecode(item) for item in listed if isinstance(item, str | os.PathLike)] or ["DATA"]
    given = [("--counts", options.counts), ("--sep", options.sep and options.sep.replace("\t", "tab"))]
    given += [("--encoding", options.encoding), *(("--na", text) for text in options.na)]
    for column, wanted in options.where.items():
        values = wanted if isinstance(wanted, list | tuple) else [wanted]
        given += [("--where", f"{column}={cell_of(value)}") for value in values]
    for option, value in given:
        if isinstance(value, str):
            words += [f"{option}={value}"] if value.startswith("-") else [option, value]
    return words + {None: [], True: ["--header"], False: ["--no-header"]}[options.header]


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(text, 98, break_long_words=False, break_on_hyphens=False)]


def _list(items: Iterable[str]) -> str:
    """Items with commas between them, on several lines if they are long."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) > 70:
            lines.append("")
        lines[-1] += f"{item}, "
    return "\n    ".join(line.rstrip() for line in lines).removesuffix(",")
