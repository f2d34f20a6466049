"""From a model and data with a column of two groups to their contrast, and to each group's fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpsdsl.api.core.compiled import Compiled
from lpsdsl.api.core.conditions import whole_number
from lpsdsl.api.core.fitted import Fitted, fit_compiled
from lpsdsl.arrays import Ints, distinct_rows
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset, read_data
from lpsdsl.errors import DataError, FitError, LpsdslWarning, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.missing import rows_counted
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.refitting import require_room
from lpsdsl.fitting.resampling import require_rows
from lpsdsl.language import Program, build, parse, read_edges
from lpsdsl.networks.contrast import contrast
from lpsdsl.networks.graph import Graph
from lpsdsl.networks.moderation import rows_at
from lpsdsl.networks.shrinkage import contrasting_method, shrinkage
from lpsdsl.outputs.contrast import ContrastReport
from lpsdsl.parallel.workers import Workers
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import MISSING, Declaration, Domain, Patterns, Rows, Variable

_FEWEST_ROWS, _MOST_ROWS = 10, 10**9 - 1


@dataclass(frozen=True, eq=False)
class GroupData:
    """The model, and the data of each group of the column `by`. `warnings` are those from reading."""

    compiled: Compiled
    by: str
    datasets: dict[str, Dataset]
    notes: tuple[str, ...]
    warnings: tuple[LpsdslWarning, ...]


def read_groups(program: Program, data: Any, by: Any, reading: ReadOptions, workers: Workers) -> GroupData:
    """The column is read as one more given variable, so a `[*]` group leaves it out."""
    if not isinstance(by, str) or not by:
        raise FitError(f"--by takes the name of a column, not {by!r}")
    if any(by in (member.label, member.column) for each in program.declarations for member in each.members):
        raise FitError(f"--by {by} splits the rows, so the model must not declare `{by}`; remove it from the model")
    domain = Domain("categorical")
    extra = Declaration("given", domain, None, (Variable(by, by, "given", domain, by),))
    dataset = read_data(data, [*program.declarations, extra], reading, mapper=workers)
    patterns, (*variables, column), warnings = dataset.patterns, dataset.variables, dataset.warnings
    if patterns.design:
        raise FitError("contrast permutes single rows of equal weight, and cannot follow a survey's design")
    require_rows(patterns, "contrast", 2)
    if patterns.total > _MOST_ROWS:
        raise FitError(f"contrast takes at most {_MOST_ROWS:,} rows")
    states = patterns.rows.states[:, -1]
    if lost := float(patterns.counts @ (states == MISSING)):
        warnings += (LpsdslWarning("rows-dropped", f"Left out for lack of a value in {by}: {rows_counted(lost)}."),)
    present = {column.state_names[state]: state for state in np.unique(states[states != MISSING]).tolist()}
    if len(present) != 2:
        names = list(present)
        mend = f". Choose two, as with --where {by}={names[0]} --where {by}={names[1]}" if len(names) > 2 else ""
        raise DataError(f"contrast compares two groups, and {by} has {len(names):,}: {some_of(names)}{mend}")
    edges = read_edges(program)
    structure = build(program, tuple(variables), edges)
    held = {name: Rows(np.array([[MISSING] * len(variables) + [state]])) for name, state in present.items()}
    datasets = {name: Dataset(tuple(variables), rows_at(patterns, row), dataset.notes) for name, row in held.items()}
    return GroupData(
        Compiled(program, edges, Kernels(structure), structure.variables), by, datasets, dataset.notes, warnings
    )


def contrast_groups(groups: GroupData, options: FitOptions, permutations: Any, workers: Workers) -> ContrastReport:
    kernels, method, warnings = groups.compiled.kernels, contrasting_method(options), groups.warnings
    graph, count = Graph(kernels.structure), whole_number("--permutations", permutations, 1)
    if len(graph.moderators):
        raise FitError("contrast needs one network in each group, but the model's edges depend on a given variable")
    graph.require_network("contrast")
    require_room(kernels, "--permutations", count)
    parts, fewest = [], max(_FEWEST_ROWS, len(graph.nodes) + 1)
    for name, dataset in groups.datasets.items():
        kept = Runner(kernels, dataset.patterns, options).rows_for(method)[0]
        if kept.patterns.total < fewest:
            raise DataError(
                f"the group with {groups.by} = {name} is too small: it has {rows_counted(kept.patterns.total)} to fit, "
                f"and a network of {len(graph.nodes)} variables needs at least {fewest}"
            )
        parts.append(kept.patterns)
        warnings += _in_group(groups.by, name, kept.warnings)
    pooled, counts = _pooled(parts)
    shrunken = shrinkage(Sample(kernels, pooled), options, workers)
    found = contrast(graph, shrunken.weigh, counts, count, options.seed, workers)
    sizes = dict(zip(groups.datasets, counts.sum(axis=1).tolist(), strict=True))
    warnings += (*found.warnings, *workers.warnings)
    return ContrastReport(groups.by, sizes, graph.edge_labels, shrunken.words, shrunken.prior, found, warnings)


def fit_groups(groups: GroupData, report: ContrastReport, options: FitOptions, workers: Workers) -> dict[str, Fitted]:
    """As `fit` would make them. Without a selection they take the test's prior, and so are the networks it compared."""
    compiled = groups.compiled
    if report.prior and not options.select:
        program = parse(
            f"{compiled.program.text.rstrip()}\n{report.prior}\n", compiled.program.file, compiled.program.constants
        )
        compiled = replace(
            compiled, program=program, kernels=Kernels(build(program, compiled.variables, compiled.edges))
        )
    if options.method == "auto" and not options.select:
        options = replace(options, method=contrasting_method(options))
    return {name: fit_compiled(compiled, own, options, None, workers, True) for name, own in groups.datasets.items()}


def fit_warnings(by: str, fits: dict[str, Fitted]) -> list[LpsdslWarning]:
    """Those that the contrast has not given already."""
    new = {name: [w for w in own.record.warnings if w.code != "rows-dropped"] for name, own in fits.items()}
    return [warning for name, own in new.items() for warning in _in_group(by, name, tuple(own))]


def _in_group(by: str, name: str, warnings: tuple[LpsdslWarning, ...]) -> tuple[LpsdslWarning, ...]:
    return tuple(LpsdslWarning(warning.code, f"Where {by} = {name}: {warning.message}") for warning in warnings)


def _pooled(parts: list[Patterns]) -> tuple[Patterns, Ints]:
    """With each part's counts of the pooled patterns."""
    states = np.concatenate([part.rows.states for part in parts])
    first, rank = distinct_rows(states)
    places = np.split(rank, [len(parts[0])])
    counts = np.array([np.bincount(own, part.counts, len(first)) for own, part in zip(places, parts, strict=True)])
    return Patterns(Rows(states[first], parts[0].rows.reals), counts.sum(axis=0)), counts.astype(np.int64)
