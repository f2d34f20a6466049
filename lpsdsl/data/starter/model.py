"""A first model for a table: a weight for each column and each pair, with comments that explain it."""

from __future__ import annotations

import os
import textwrap
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from lpsdsl.data.alignments.starter import alignment_starter
from lpsdsl.data.alignments.table import AlignmentTable
from lpsdsl.data.amounts import Shape, has_telling_name
from lpsdsl.data.cells import is_number, shown
from lpsdsl.data.opening import open_tables
from lpsdsl.data.reading import Dataset, count_columns
from lpsdsl.data.request import base_requests, na_texts, same_columns, typed, where_texts
from lpsdsl.data.row_filter import nothing_selected
from lpsdsl.data.starter.excerpt import Excerpt
from lpsdsl.data.starter.findings import EMPTY, Finding, examine_columns
from lpsdsl.data.starter.refusals import refuse_summaries
from lpsdsl.data.starter.relations import listing_columns, with_relations
from lpsdsl.data.starter.roles import Roles, find_repeated_units, find_replicates, find_roles
from lpsdsl.data.starter.statements import comment, declare, lag_hint, terms, time_text
from lpsdsl.data.table import Table
from lpsdsl.errors import DataError, LpsdslWarning, counted, some_of
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import Domain, Time, Variable
from lpsdsl.symbolic.names import quoted

_USUAL_IDENTITY = 0.8
_MOST_ITEMS_SHOWN = 200
_IN_TIME = (
    "Rows resemble the row before them, so `time` takes them for one series. For several, write `time by COLUMN`. "
    "If they only come in groups, delete that line and name their column with --cluster."
)
_ROLES = {
    "counts": "Each row is counted as often as {} says.",
    "weights": "{} holds sampling weights, which change no count of rows.",
    "strata": "{} holds the survey's strata.",
    "cluster": "Rows that share {} were drawn together.",
    "replicate_weights": "The errors come from the replicate weights {}.",
}


@dataclass(frozen=True)
class Starter:
    """`options` are those that the model's data must be read with, as in its `command`. `reading` lists the items."""

    text: str
    command: str
    options: ReadOptions
    warnings: tuple[LpsdslWarning, ...]
    reading: Sequence[str] = ()


def starter_model(source: object, options: ReadOptions | None = None, file: str | None = None) -> Starter:
    """A model that fits this data as it stands. `file` is where it will be saved."""
    options = asked = options or ReadOptions()
    tables = open_tables(source, options)
    table, request = tables[0], base_requests(tables, options)[0]
    if isinstance(table, AlignmentTable):
        options = options if options.reweight else replace(options, reweight=_USUAL_IDENTITY)
        command = _command(source, options, file)
        return Starter("\n".join([*_how_to_fit(command, file), *alignment_starter(table), ""]), command, options, ())
    shape = Shape(table, [j for j in range(len(table.header.names)) if has_telling_name(table, j)])
    if options.counts is None and options.weights is None:
        refuse_summaries(shape)
    roles = find_roles(request, shape)
    guessed: dict[str, Any] = roles.options
    options = replace(options, **guessed)
    excerpt = Excerpt(request := base_requests(tables, options)[0])
    free = [j for j in range(len(table.header.names)) if j not in request.reserved]
    if table.header.named and (lists := listing_columns(excerpt, table.header, free)):
        return starter_model(source, replace(asked, split=(*asked.split, *lists)), file)
    find_replicates(roles, request, excerpt)
    find_repeated_units(roles, request, excerpt)
    options = replace(options, **guessed)
    findings = with_relations(_findings(tables, options, roles), excerpt, table.header)
    kept = [finding for finding in findings if finding.objection is None]
    dataset = _counted(tables, options, kept, roles)
    warnings = [LpsdslWarning("guessed", caveat) for caveat in (*roles.caveats, *_guesses(findings))]
    warnings += [warning for warning in dataset.warnings if not warning.code.startswith(("unread-", "rows-in-time"))]
    if dependent := any(warning.code == "rows-in-time" for warning in dataset.warnings):
        warnings.append(LpsdslWarning("guessed", _IN_TIME))
    time = dataset.variables[0].time or table.time or (Time() if dependent else None)
    findings += roles.guessed if table.header.named else []
    reading = _reading(table, kept, dataset)
    statements = declare(table, findings)
    discrete = [statement for statement in statements if statement.domain.kind != "real"]
    command = _command(source, options, file)
    size = f"{dataset.patterns.total:,.10g} rows, {counted(len(kept), 'variable')}"
    uses = [
        text.format(shown(name) if table.header.named else f"column {name}")
        for role, text in _ROLES.items()
        if isinstance(name := getattr(options, role), str)
    ]
    uses += [f"{shown(name)} lists ticked options, and is split into a column for each." for name in options.split]
    if options.weights is not None and options.cluster is None and not options.replicate_weights:
        uses.append("If whole groups were drawn, such as towns or schools, run init again with --cluster COLUMN.")
    lines = [
        *comment(f"A first model for {table.name}: {size}."),
        *_how_to_fit(command, file),
        *comment(" ".join(uses)),
        *(line for warning in warnings for line in ["#", *comment(f"CHECK: {warning.message}")]),
        "",
        *_left_out(table, findings),
        *([time_text(time)] if time else []),
        *(statement.text for statement in statements),
        "",
        *terms(discrete, [f.column for f in kept], dataset.patterns),
        *(lag_hint(discrete) if time else []),
        "",
        "# How the data was read: each value, and its number of rows.",
        *(f"#   {line}" for line in reading),
    ]
    return Starter("\n".join(lines) + "\n", command, options, tuple(warnings), reading)


def _findings(tables: Sequence[Table], options: ReadOptions, roles: Roles) -> list[Finding]:
    first, *others = base_requests(tables, options)
    table, names = first.table, first.table.header.names
    spare = table.spare_columns() | first.reserved
    first = replace(first, columns=tuple(j for j in range(len(names)) if j not in spare))
    requests = [first, *(replace(other, columns=same_columns(other.table, table, first.columns)) for other in others)]
    findings = examine_columns(requests)
    if all(finding.objection == EMPTY for finding in findings):
        raise nothing_selected(requests) if first.where and findings else DataError(f"{table.name} has no data")
    for place, finding in enumerate(findings):
        if not finding.name:
            findings[place] = replace(finding, objection="has no name of its own")
        elif table.header.named and finding.column in roles.aside:
            findings[place] = replace(finding, objection=roles.aside[finding.column])
        elif not table.header.named and finding.domain is None:
            raise DataError(
                f"{table.name}, column {finding.column + 1} {finding.objection}, and a model cannot leave out "
                "a column that has no name\n  give the data a header, or remove the column"
            )
        elif not table.header.named and finding.domain != Domain("real"):
            findings[place] = replace(finding, objection=None)
    if all(finding.objection for finding in findings):
        reasons = some_of((f"{shown(finding.name)} {finding.objection}" for finding in findings), 5)
        spikes = "\n  if each line is a unit and the time of its spike, add --bin WIDTH" * (len(names) == 2)
        raise DataError(f"{table.name} has no column with a few distinct values to model: {reasons}{spikes}")
    return findings


def _guesses(findings: Sequence[Finding]) -> list[str]:
    holders = defaultdict(list)
    for finding in findings:
        for value in () if finding.objection else finding.guessed:
            holders[value].append(finding.name)
    guesses = [
        f"{value if is_number(value) else shown(value)} stands apart from the other values of "
        f"{some_of(map(shown, names), 4)}, so it was taken for no answer. If it is one, move it from `missing` to "
        "the domain, and add it to any loop over the scores."
        for value, names in holders.items()
    ]
    alike = defaultdict(list)
    for finding in (finding for finding in findings if finding.caveat):
        alike[finding.caveat].append(shown(finding.name))
    return guesses + [
        f"{'Each of the columns' if names[1:] else 'Column'} {some_of(names, 6)} {caveat}"
        for caveat, names in alike.items()
    ]


def _reading(table: Table, kept: Sequence[Finding], dataset: Dataset) -> list[str]:
    """Each item's question, and how many rows have each of its values."""
    lines, patterns, shown_items = [], dataset.patterns, kept[:_MOST_ITEMS_SHOWN]
    width = min(24, max(len(finding.name) for finding in kept))
    for finding, variable, states in zip(shown_items, dataset.variables, patterns.rows.states.T, strict=False):
        gaps, *counts = np.bincount(states.astype(np.intp) + 1, patterns.repeats, variable.domain.size + 1)
        names = (shown(name, 24)[1:-1] or "blank" for name in variable.state_names)
        values = [f"{name}: {count:,.6g}" for name, count in zip(names, counts, strict=True)]
        values += [f"missing: {gaps:,.6g}"] if gaps else []
        lead, indent = f"{shown(finding.name, 90)[1:-1]:<{width}}  ", " " * (width + 2)
        question = table.header.questions.get(finding.column, finding.name)
        if question != finding.name or len(lead) > len(indent):
            lines.append(lead + shown(question, 90)[1:-1] * (question != finding.name))
            lead = indent
        # No line breaks inside a value.
        spaced = "  ".join(value.replace(" ", "\0") for value in values)
        lines += textwrap.wrap(spaced, 98, initial_indent=lead, subsequent_indent=indent, break_on_hyphens=False)
    if more := len(kept) - len(shown_items):
        lines.append(f"and {more:,} more")
    return [line.replace("\0", " ").rstrip() for line in lines]


def _counted(tables: Sequence[Table], options: ReadOptions, kept: Sequence[Finding], roles: Roles) -> Dataset:
    variables = [
        Variable(
            f.name, f.name, "visible", f.domain or Domain("binary"), f.name, missing=f.missing, missing_if=f.missing_if
        )
        for f in kept
    ]
    if roles.time:
        # Times that cannot be read, or that repeat within a unit, were no times after all.
        with suppress(DataError):
            in_time = [replace(variable, time=roles.time) for variable in variables]
            return count_columns(tables, options, in_time, [finding.column for finding in kept])
    try:
        return count_columns(tables, options, variables, [finding.column for finding in kept])
    except DataError as error:
        if not roles.options.keys() - {"counts"}:
            raise
        guesses = " ".join(f"--{option} {shown(name)}" for option, name in roles.options.items())
        raise DataError(f"{error}\n  init read the table with {guesses}, going by the names") from None


def _left_out(table: Table, findings: Sequence[Finding]) -> list[str]:
    lines = []
    for objection in dict.fromkeys(finding.objection for finding in findings if finding.objection):
        several = sum(f.objection == objection for f in findings) > 1
        names = some_of((shown(f.name, 50) for f in findings if f.objection == objection), 6)
        fate = "Left out" if table.header.named else "In no term"
        lines += comment(f"{fate}, as {'each' if several else 'it'} {objection}: {names}.")
    if table.header.named and (measured := [f for f in findings if f.domain == Domain("real")]):
        lines += ["# To condition on a number, declare it and add a term with cross(…, covariate):"]
        lines += [f"#   given covariate : real from {quoted(measured[0].name)}"]
    return lines


def _how_to_fit(command: str, file: str | None) -> list[str]:
    return ["# Fit it with" if file else "# Save it as model.bm, and fit it with", f"#   {command}"]


def _command(source: object, options: ReadOptions, file: str | None) -> str:
    listed = source if isinstance(source, list | tuple) else [source]
    words = [os.fsdecode(item) for item in listed if isinstance(item, str | os.PathLike)] or ["DATA"]
    spelt = {
        "na": na_texts(options),
        "split": list(options.split),
        "sep": [options.sep.replace("\t", "tab")] if options.sep else [],
        "where": where_texts(options),
    }
    for option in fields(options):
        flag, value = "--" + option.name.replace("_", "-"), getattr(options, option.name)
        if isinstance(value, bool):
            words.append(flag if value else f"--no-{flag[2:]}")
            continue
        for text in spelt.get(option.name, [str(value)] if isinstance(value, str | int | float) else []):
            words += [f"{flag}={text}"] if text.startswith("-") else [flag, text]
    return " ".join(map(typed, ["lpsdsl", "fit", file or "model.bm", *words]))
