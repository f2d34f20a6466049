"""From a model and data with a column of groups to their contrast, and to each group's fit."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpsdsl.api.core.compiled import Compiled, lags_of
from lpsdsl.api.core.conditions import whole_number
from lpsdsl.api.core.fitted import Fitted, fit_compiled
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.data import Dataset, read_data
from lpsdsl.errors import DataError, FitError, LpsdslWarning, some_of
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.missing import keep_rows, rows_counted
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.refitting import require_room
from lpsdsl.fitting.resampling import require_rows
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.language import Program, build, parse, read_edges
from lpsdsl.networks.contrast import contrast
from lpsdsl.networks.graph import Graph
from lpsdsl.networks.groups import Grouped, completed
from lpsdsl.networks.moderation import rows_at
from lpsdsl.networks.shrinkage import compares_selections, contrasting_method, shrinkage
from lpsdsl.outputs.contrast import ContrastReport
from lpsdsl.parallel.workers import Workers
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.read_options import ReadOptions
from lpsdsl.schema import Declaration, Domain, Variable

_FEWEST_ROWS, _MOST_ROWS = 10, 10**9 - 1


@dataclass(frozen=True, eq=False)
class GroupData:
    """The model, and the data of each group of the column `by`. `warnings` are those from reading.

    `labelled` is all rows, with the variable `column` as their last.
    """

    compiled: Compiled
    by: str
    column: Variable
    labelled: Patterns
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
    edges = read_edges(program)
    dataset = read_data(data, [*program.declarations, extra], reading, mapper=workers, lagging=lags_of(program, edges))
    patterns, (*variables, column), warnings = dataset.patterns, dataset.variables, dataset.warnings
    require_rows(patterns, "contrast", 2)
    if patterns.total > _MOST_ROWS:
        raise FitError(f"contrast takes at most {_MOST_ROWS:,} rows")
    states = patterns.rows.states[:, -1]
    if lost := float(patterns.repeats @ (states == MISSING)):
        warnings += (LpsdslWarning("rows-dropped", f"Left out for lack of a value in {by}: {rows_counted(lost)}."),)
    present = {column.state_names[state]: state for state in np.unique(states[states != MISSING]).tolist()}
    if len(present) < 2:
        raise DataError(f"contrast compares two or more groups, and {by} has {len(present)}: {some_of(present)}")
    structure = build(program, tuple(variables), edges)
    held = {name: Rows(np.array([[MISSING] * len(variables) + [state]])) for name, state in present.items()}
    datasets = {name: Dataset(tuple(variables), rows_at(patterns, row), dataset.notes) for name, row in held.items()}
    compiled = Compiled(program, edges, Kernels(structure))
    return GroupData(compiled, by, column, patterns.take(states != MISSING), datasets, dataset.notes, warnings)


def contrast_groups(groups: GroupData, options: FitOptions, permutations: Any, workers: Workers) -> ContrastReport:
    kernels, method = groups.compiled.kernels, contrasting_method(options)
    graph, count = Graph(kernels.structure), whole_number("--permutations", permutations, 1)
    if len(graph.moderators):
        raise FitError("contrast needs one network in each group, but the model's edges depend on a given variable")
    graph.require_network("contrast")
    require_room(kernels, "--permutations", count)
    if options.select:
        selecting = rule_class(options.select).method_for(options)
        method = selecting if compares_selections(options, groups.labelled) else method
    # IsingFit's estimator takes only complete rows.
    missing = options.missing or ("drop" if method == "nodewise" else "marginalize")
    kept = keep_rows(kernels, groups.labelled, missing)
    labelled, sizes = kept.patterns, _group_sizes(groups, kept.patterns, len(graph.nodes))
    if incomplete := float(labelled.repeats @ (labelled.rows.states == MISSING).any(axis=1)):
        labelled = completed(_with_shifts(groups), labelled, options.seed)
    grouped = Grouped.of(labelled)
    shrunken = shrinkage(Runner(kernels, grouped.pooled, options).rows_for(method)[1], options, workers)
    tests = contrast(kernels, shrunken.weigh, grouped, count, options.seed, workers)
    warnings = (*groups.warnings, *kept.warnings, *tests.warnings, *workers.warnings)
    words, prior = shrunken.words, shrunken.prior
    return ContrastReport(groups.by, sizes, incomplete, graph.edge_labels, words, prior, tests, warnings)


def _group_sizes(groups: GroupData, labelled: Patterns, nodes: int) -> dict[str, int]:
    sizes, fewest = {}, max(_FEWEST_ROWS, nodes + 1)
    for name in groups.datasets:
        part = labelled.take(labelled.rows.states[:, -1] == groups.column.state_names.index(name))
        sizes[name], group = round(part.repeats.sum()), f"the group with {groups.by} = {name}"
        if sizes[name] < fewest:
            mend = f". Merge it with another, or choose the others with --where {shlex.quote(f'{groups.by}!={name}')}"
            raise DataError(
                f"{group} is too small: it has {rows_counted(sizes[name])} to fit, and a network of {nodes} variables "
                f"needs at least {fewest}" + mend * (len(groups.datasets) > 2)
            )
        if part.design and part.design.cluster is not None and np.ptp(part.design.cluster) == 0:
            raise DataError(f"{group} lies in one cluster, so nothing tells how much its network varies by chance")
    return sizes


def _with_shifts(groups: GroupData) -> Kernels:
    """The model of the hypothesis: the group is a given variable that shifts each threshold."""
    compiled, name = groups.compiled, "group"
    while name in compiled.program.text:
        name += "_"
    arrays = ", ".join(dict.fromkeys(v.group for v in compiled.variables if v.role == "visible"))
    shifts = f"given {name} : categorical\nterm {name}_shift = cross({{{arrays}}}, {name})"
    column = replace(groups.column, label=name, group=name)
    return _extended(compiled, f"{shifts}\nprior {name}_shift ~ normal(0, 3)", column).kernels


def _extended(compiled: Compiled, statements: str, *declared: Variable) -> Compiled:
    old = compiled.program
    program = parse(f"{old.text.rstrip()}\n{statements}\n", old.file, old.constants)
    return Compiled(program, compiled.edges, Kernels(build(program, (*compiled.variables, *declared), compiled.edges)))


def fit_groups(groups: GroupData, report: ContrastReport, options: FitOptions, workers: Workers) -> dict[str, Fitted]:
    """As `fit` would make them. Without a selection they take the test's prior, and so are the networks it compared."""
    compiled = _extended(groups.compiled, report.prior) if report.prior and not options.select else groups.compiled
    if options.method == "auto" and not (options.select or report.incomplete):
        options = replace(options, method=contrasting_method(options))
    return {
        name: fit_compiled(compiled, dataset, options, None, workers, True) for name, dataset in groups.datasets.items()
    }


def fit_warnings(by: str, fits: dict[str, Fitted]) -> list[LpsdslWarning]:
    """Those that the contrast has not given already."""
    return [
        LpsdslWarning(warning.code, f"Where {by} = {name}: {warning.message}")
        for name, fitted in fits.items()
        for warning in fitted.record.warnings
        if warning.code != "rows-dropped"
    ]
