"""`sample`: rows drawn from a model, at given values or at those of a table."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import Compiled, require_data_for
from lpsdsl.api.core.in_time import drawn_series, with_keys
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.arrays import Ints, distinct_rows
from lpsdsl.data import Dataset, ReadOptions, read_in_order, reread_data, rows_to_frame
from lpsdsl.data.cells import shown
from lpsdsl.errors import DataError, FitError, LpsdslWarning, some_of
from lpsdsl.inference.sampler import GibbsOptions, Sampler
from lpsdsl.inference.temperature import draw_at
from lpsdsl.patterns import MISSING, Patterns, Rows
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
        rows, series, sampler = drawn_series(compiled, model.theta, n, row, table, reading, gibbs, rng)
        frame = partial(with_keys, compiled, series, with_hidden)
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
