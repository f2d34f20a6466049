"""`sample`: rows drawn from a model, at given values or at those of a table; or series, for a model with lags."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import Compiled, require_data_for
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.arrays import Floats, Ints, distinct_rows
from lpsdsl.data import Dataset, ReadOptions, read_in_order, reread_data, rows_to_frame, to_frame
from lpsdsl.data.cells import shown
from lpsdsl.data.table import Remarks
from lpsdsl.data.time.markov import Timeline
from lpsdsl.errors import DataError, FitError, LpsdslWarning, some_of
from lpsdsl.inference.sampler import GibbsOptions, Sampler
from lpsdsl.inference.series import drawn_forward
from lpsdsl.inference.temperature import draw_at
from lpsdsl.networks.graph import given_flags
from lpsdsl.outputs.result import whole_if_possible
from lpsdsl.patterns import MISSING, Patterns, Rows, Series
from lpsdsl.schema import with_role


@dataclass(frozen=True, eq=False)
class Samples:
    """`count` rows, in `blocks` that are drawn as they are taken. `frame` spells rows as the data did."""

    count: int
    blocks: Iterable[Rows]
    frame: Callable[[Rows], Any]
    sampler: Sampler
    warnings: tuple[LpsdslWarning, ...]
    in_time: bool = False


def gibbs_options(burn_in: Any, thin: Any, chains: Any) -> GibbsOptions:
    given = (("--burn-in", burn_in, 0), ("--thin", thin, 1), ("--chains", chains, 1))
    return GibbsOptions(*(None if v is None else conditions.whole_number(name, v, least) for name, v, least in given))


def samples(
    model: ModelAt,
    n: Any,
    values: Any,
    table: Any,
    *,
    reading: ReadOptions,
    missing: str | None,
    with_hidden: bool,
    temperature: Any,
    gibbs: GibbsOptions,
    seed: Any,
    dataset: Dataset | None = None,
) -> Samples:
    """`values` hold any variables, and `table` supplies the other given ones. `dataset` is the table, if it is read."""
    require_data_for(reading, table, missing)
    if missing not in (None, "drop", "error"):
        raise FitError(f"--missing is drop or error here, not `{missing}`")
    compiled, kernels, rng = model.compiled, model.compiled.kernels, conditions.generator(seed)
    row, temperature = conditions.held(compiled, values), conditions.temperature(temperature)
    lacking, warnings = conditions.lacking_given(compiled, row), dataset.warnings if dataset else ()
    # Where every lag is held at a value, the rows are independent draws of one occasion.
    if any(compiled.variables[v].lag for v in lacking):
        if temperature != 1:
            raise FitError("--temperature is for separate rows, and this model draws series in time")
        rows, series, sampler = _drawn_series(compiled, model.theta, n, row, table, reading, gibbs, rng)
        frame = partial(_with_keys, compiled, series, with_hidden)
        warnings += sampler.warnings + model.fit_warnings(beyond_data=True)
        return Samples(len(rows), [rows], frame, sampler, warnings, in_time=True)
    order: Ints
    if table is None or (dataset and not lacking):
        evidence, order = conditions.one_row(compiled, values, ", or a table of them"), np.zeros(1, np.intp)
        n = round(dataset.patterns.total) if dataset and n is None else n
    else:
        given, warnings = _given_rows(compiled, lacking, table, reading, dataset, rng)
        evidence, order = _merged(compiled, row, lacking, given, missing == "drop")
        n = len(order) if n is None else n
    count = conditions.whole_number("the number of rows", n, 1)
    if with_hidden and not len(kernels.hidden):
        raise FitError("--with-hidden adds the hidden variables, and the model has none")
    watched = None if with_hidden else kernels.visible
    sampler, blocks = draw_at(kernels, model.theta, temperature, count, evidence, order, rng, gibbs, watched)
    which = [*with_role(compiled.variables, "visible", "given"), *(kernels.hidden if with_hidden else ())]
    warnings += sampler.warnings + model.warnings_given(evidence, temperature)
    return Samples(count, blocks, lambda rows: rows_to_frame(rows, compiled.variables, which), sampler, warnings)


def _given_rows(
    model: Compiled, wanted: list[int], table: Any, reading: ReadOptions, read: Dataset | None, rng: np.random.Generator
) -> tuple[Rows, tuple[LpsdslWarning, ...]]:
    """The `wanted` variables of the table, in the order of their use; and the warnings from reading it."""
    if not wanted:
        reason = "all have their values" if len(model.kernels.given) else "the model declares none"
        raise FitError(f"a table supplies the values of `given` variables, and {reason}")
    if read:
        rows = read.patterns.rows
        rows = Rows(rows.states[:, wanted], {j: rows.reals[v] for j, v in enumerate(wanted) if v in rows.reals})
        return _shuffled(Patterns(rows, read.patterns.counts), rng), read.warnings
    in_order = reading.counts is None
    read = (read_in_order if in_order else reread_data)(table, [model.variables[v] for v in wanted], reading)
    return read.patterns.rows if in_order else _shuffled(read.patterns, rng), read.warnings


def _shuffled(patterns: Patterns, rng: np.random.Generator) -> Rows:
    """Counted rows have no order, and any part of them should be a fair sample."""
    if (patterns.counts % 1).any():
        raise DataError("the counts say how many rows to draw, so they must be whole numbers")
    return patterns.rows.take(rng.permutation(np.repeat(np.arange(len(patterns)), patterns.counts.astype(np.intp))))


def _merged(model: Compiled, row: Rows, wanted: list[int], table: Rows, drop: bool) -> tuple[Rows, Ints]:
    """`row` with the `wanted` values of each distinct row of the table, and the order of those in the table."""
    gaps = table.states == MISSING
    if gaps.any() and (not drop or gaps.any(axis=1).all()):
        labels = some_of(shown(model.variables[wanted[j]].label) for j in np.flatnonzero(gaps.any(axis=0)))
        raise DataError(
            f"{gaps.any(axis=1).sum():,} of {len(table):,} rows lack {labels}, and a given variable cannot be drawn"
            + ("" if gaps.any(axis=1).all() else "; --missing drop leaves such rows out")
        )
    complete = table.states[~gaps.any(axis=1)]
    first, rank = distinct_rows(complete)
    states = np.repeat(row.states.astype(np.promote_types(row.states.dtype, complete.dtype)), len(first), axis=0)
    states[:, wanted] = complete[first]
    return Rows(states, {**row.reals, **{wanted[j]: values for j, values in table.reals.items()}}), rank


def _drawn_series(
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


def _with_keys(model: Compiled, series: Series, with_hidden: bool, rows: Rows) -> Any:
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
