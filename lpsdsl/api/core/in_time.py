"""`sample` and `predict` for a model with lags."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import Compiled
from lpsdsl.api.core.frames import prediction_frame
from lpsdsl.arrays import Floats
from lpsdsl.data import Dataset, ReadOptions, rows_to_frame, to_frame
from lpsdsl.data.cells import shown
from lpsdsl.data.table import Remarks
from lpsdsl.data.time.markov import Timeline
from lpsdsl.errors import DataError, FitError, some_of
from lpsdsl.inference.queries import Posteriors, posteriors
from lpsdsl.inference.sampler import GibbsOptions, Sampler
from lpsdsl.inference.series import drawn_forward, next_occasions, smoothed_posteriors
from lpsdsl.networks.graph import given_flags
from lpsdsl.outputs.result import whole_if_possible
from lpsdsl.patterns import MISSING, Rows, Series
from lpsdsl.schema import with_role


def drawn_series(
    model: Compiled,
    theta: Floats,
    n: Any,
    row: Rows,
    table: Any,
    reading: ReadOptions,
    options: GibbsOptions,
    rng: np.random.Generator,
) -> tuple[Rows, Series, Sampler]:
    """One series of n occasions; or else the units, times, covariates and first answers of the `table`."""
    if table is None:
        count = conditions.whole_number("the number of rows", n, 1)
        rows, series = row.repeated(count), Series(np.zeros(count, np.intp), np.arange(count))
        series = replace(series, step=next(v.lag.step or 1.0 for v in model.variables if v.lag))
    elif n is not None:
        raise FitError("a series is drawn for each unit of the data, at its occasions, so it takes no number of rows")
    else:
        dataset = model.rows_to_complete(table, reading)
        assert dataset.series
        rows, series = dataset.patterns.rows, dataset.series
    timeline = Timeline.of(model.variables, rows, series, Remarks())
    covariates = [v.role == "given" and not v.lag for v in model.variables]
    evidence = np.where((row.states == MISSING) & covariates, timeline.rows.states, row.states)
    if lacking := [model.variables[v] for v in np.flatnonzero((evidence == MISSING).any(axis=0) & covariates)]:
        raise DataError(
            f"each series needs {some_of(shown(v.label) for v in lacking)}: pass `given` ({given_flags(lacking)}), "
            "or data in which every unit has it"
        )
    reals = {**rows.reals, **row.reals}
    reals |= {
        v: reals[conditions.variable_named(model.variables, each.lag.of)]
        for v, each in enumerate(model.variables)
        if each.lag and each.domain.kind == "real" and v not in row.reals
    }
    drawn, sampler = drawn_forward(
        model.kernels, theta, Rows(evidence, reals), timeline.starts, timeline.rows, rng, options
    )
    in_file = np.flatnonzero(timeline.present)[np.argsort(timeline.source[timeline.present])]
    return drawn.take(in_file), series, sampler


def with_keys(model: Compiled, series: Series, with_hidden: bool, rows: Rows) -> Any:
    """Units and times are numbered from 1, so that the rows can be read again."""
    variables, time = model.variables, model.program.time
    assert time
    which = [v for v in with_role(variables, "visible", "given") if not variables[v].lag]
    frame = rows_to_frame(rows, variables, [*which, *(with_role(variables, "hidden") if with_hidden else ())])
    step = whole_if_possible(series.step)
    keys = dict.fromkeys(time.units, series.unit + 1) | ({time.column: (series.time + 1) * step} if time.column else {})
    columns: dict[str, Any] = {name: values for name, values in keys.items() if name not in frame.columns}
    columns.update(frame.to_dict())
    return to_frame(columns)


def hidden_chain_frame(
    model: Compiled, theta: Floats, dataset: Dataset, rng: np.random.Generator
) -> tuple[Any, Posteriors]:
    """Rows before their series has all its given values stay empty."""
    assert dataset.series
    rows = dataset.patterns.rows
    timeline = Timeline.of(model.variables, rows, dataset.series, Remarks()).for_markov(model.variables)
    if not len(timeline.source):
        raise DataError("no unit has all the given values that the model needs, so nothing can be predicted")
    chances = smoothed_posteriors(model.kernels, theta, timeline.rows, timeline.present, rng)
    order = np.argsort(sources := timeline.source[timeline.present])
    chances = replace(chances, chances=chances.chances[:, order], se=chances.se[order])
    return prediction_frame(model.variables, chances, np.isin(np.arange(len(rows)), sources)), chances


def forecast_frame(
    model: Compiled, theta: Floats, dataset: Dataset, rng: np.random.Generator
) -> tuple[Any, Posteriors]:
    """The occasion after each row, in columns such as `next(sleep)`. A row that lacks a lagged cell stays empty."""
    assert dataset.series
    rows = next_occasions(model.kernels, dataset.patterns.rows, dataset.series)
    if not (known := (rows.states[:, model.kernels.given] != MISSING).all(axis=1)).any():
        raise DataError("no row has all the cells that the next occasion depends on, so nothing can be predicted")
    chances = posteriors(model.kernels, theta, rows.take(known), rng)
    frame = prediction_frame([replace(v, label=f"next({v.label})") for v in model.variables], chances, known)
    return frame.rename({"se": "next_se"}, strict=False), chances
