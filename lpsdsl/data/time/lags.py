"""Rows in time, with their lagged cells filled in and their clusters chosen."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.data.blocks import NumberLegend
from lpsdsl.data.cells import shown
from lpsdsl.data.counting import FrequencyTable
from lpsdsl.data.design import design_by_row, surveyed
from lpsdsl.data.request import Request
from lpsdsl.data.table import Remarks
from lpsdsl.data.time.dependence import autocorrelations, clusters_in_time
from lpsdsl.data.time.markov import markov_patterns
from lpsdsl.errors import DataError, counted, some_of
from lpsdsl.patterns import MISSING, Patterns, Rows, Series, state_dtype
from lpsdsl.schema import Variable, with_role
from lpsdsl.symbolic.structure import hidden_lag


def with_lags(
    read: Sequence[Variable], rows: Rows, variables: Sequence[Variable], series: Series
) -> tuple[tuple[Variable, ...], Rows]:
    """`rows` of the variables that were `read`, widened to all `variables`. A lag is MISSING where its cell is."""
    place = {variable.label: v for v, variable in enumerate(read)}
    sizes = (variable.domain.size for variable in variables)
    states = np.empty((len(rows), len(variables)), np.promote_types(rows.states.dtype, state_dtype(max(sizes))))
    sources = np.array([place[variable.lag.of if variable.lag else variable.label] for variable in variables])
    steps = np.array([variable.lag.steps if variable.lag else 0 for variable in variables])
    for count in np.unique(steps).tolist():
        earlier = series.shifted(-count)
        states[:, steps == count] = np.where(
            earlier[:, None] < 0, MISSING, rows.states[:, sources[steps == count]][earlier]
        )
    completed = tuple(
        replace(variable, spelling=source.spelling, lag=replace(variable.lag, step=series.step))
        if variable.lag
        else source
        for variable, source in zip(variables, (read[v] for v in sources), strict=True)
    )
    reals = {v: rows.reals[source] for v, source in enumerate(sources.tolist()) if source in rows.reals}
    return completed, Rows(states, reals)


def patterns_in_time(
    variables: Sequence[Variable],
    rows: Rows,
    series: Series,
    frequencies: FrequencyTable,
    requests: Sequence[Request],
    remarks: Remarks,
) -> Patterns:
    """The rows that have all their lags. Units, or blocks of time, are their clusters unless an option names others."""
    request = requests[0]
    if "cluster" not in request.groups:
        cluster, length = clusters_in_time(series, rows.states[:, with_role(variables, "visible")])
        blocks = f"blocks of about {counted(length, 'occasion')}" if length else "the units"
        remarks.note(f"the errors take {blocks} as clusters")
        column = cluster, NumberLegend(np.arange(cluster.max() + 1))
        counts = frequencies.counts if request.has_design else np.ones((len(cluster), 3))
        frequencies = replace(frequencies, block=frequencies.block.beside([column]), counts=counts)
        # Rows that `where` leaves out belong to no cluster, so they do not count as drawn.
        requests = [replace(each, groups={**each.groups, "cluster": column}, where=()) for each in requests]
    if hidden_lag(variables) is not None:
        return markov_patterns(variables, rows, series, design_by_row(frequencies, requests, remarks), remarks)
    patterns = surveyed(rows, frequencies, requests, remarks)
    lacking = (patterns.rows.states[:, [bool(variable.lag) for variable in variables]] == MISSING).any(axis=1)
    if lacking.all():
        empty = [shown(v.label) for v, cells in zip(variables, rows.states.T, strict=True) if (cells == MISSING).all()]
        cause = f"{some_of(empty, 4)} would be missing throughout. " * bool(empty)
        raise DataError(
            f"no row of {request.table.name} has all the earlier occasions that the lags need\n"
            f"  {cause}Is the model's `time` right? Each unit needs rows that follow each other"
        )
    if not lacking.any():
        return patterns
    count = counted(round(patterns.repeats @ lacking), "row")
    remarks.note(f"without a lagged cell, and so used as earlier occasions only: {count}")
    kept = patterns.take(~lacking)
    assert kept.design
    return Patterns.surveyed(kept.rows, kept.design)


def seem_in_time(
    variables: Sequence[Variable], frequencies: FrequencyTable, request: Request, remarks: Remarks
) -> bool:
    """Whether rows plainly depend on those before them, although nothing says so. `variables` are those read."""
    if frequencies.head is None or request.counts is not None or "cluster" in request.groups:
        return False
    visible = [j for j, variable in enumerate(variables) if variable.role == "visible"]
    correlations = autocorrelations(frequencies.head[:, visible])
    if correlations.any():
        names = some_of((shown(variables[visible[j]].label, 30) for j in np.flatnonzero(correlations)), 4)
        remarks.warn(
            "rows-in-time",
            f"Rows resemble the row before them (autocorrelation up to {correlations.max():.2f}, in {names}), so the "
            "errors take them for one series in time. To confirm that, add the line `time` to the model; for several "
            "series, `time by COLUMN`. If the rows only come in groups, name their column with --cluster.",
        )
    return bool(correlations.any())
