"""`predict` and `score --rows`: a frame of answers for each block of rows. Short data is one block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import require_possible
from lpsdsl.api.core.model_at import ModelAt
from lpsdsl.arrays import Flags, Floats
from lpsdsl.budget import budget
from lpsdsl.data import Dataset, rows_to_frame, to_frame
from lpsdsl.data.table import Remarks
from lpsdsl.data.time.markov import Timeline
from lpsdsl.errors import DataError, FitError, LpsdslWarning, counted, some_of
from lpsdsl.inference.queries import Posteriors, posteriors
from lpsdsl.inference.sequences import focus_row, row_log_weights
from lpsdsl.inference.series import next_occasions, smoothed_posteriors
from lpsdsl.outputs.result import Columns, Result
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.schema import Variable

# To `predict`, an empty column is a question, and every row gets one answer whatever its count.
_USUAL_IN_PREDICTION = ("empty-column", "unread-counts")
_FEW_CHANGES, _SHARE_OF_SITES = 3, 0.1


class RowAnswers(Result):
    """For a dataset that was read in its order. The values and warnings are complete once all frames are taken."""

    def __init__(self, model: ModelAt, dataset: Dataset) -> None:
        self.model, self.dataset = model, dataset
        self.count = dataset.stream.count if dataset.stream else len(dataset.patterns)
        super().__init__(values={"n": self.count})

    def scores(self) -> Iterator[Any]:
        kernels, dataset, done, unscored = self.model.compiled.kernels, self.dataset, 0, 0
        if kernels.structure.hidden_lag is not None:
            raise FitError("a hidden lag ties the rows together, so none has a log weight of its own; leave out --rows")
        self.warnings += [*dataset.warnings, *self._fit_warnings()]
        for rows in dataset.stream or [dataset.patterns.rows]:
            values = row_log_weights(kernels, self.model.theta, rows)
            names = {"name": list(dataset.row_names)} if dataset.row_names else {"row": done + 1 + np.arange(len(rows))}
            yield to_frame({**names, "log_weight": values, **self._effects(values)}).fill_nan(None)
            done, unscored = done + len(rows), unscored + int(np.isnan(values).sum())
        if unscored:
            message = f"{unscored:,} of {counted(done, 'row')} have a missing cell, and so no score."
            self.warnings.append(LpsdslWarning("rows-unanswered", message))

    def predictions(self, seed: int) -> Iterator[Any]:
        model, dataset, rng = self.model, self.dataset, conditions.generator(seed)
        kernels, states = model.compiled.kernels, dataset.patterns.rows.states
        self.warnings += [warning for warning in dataset.warnings if warning.code not in _USUAL_IN_PREDICTION]
        self.warnings += self._fit_warnings()
        if dataset.series is None:
            yield from self._filled_in(rng)
            return
        is_chain = kernels.structure.hidden_lag is not None
        frame, chances = (_hidden_chain_frame if is_chain else _forecast_frame)(model, dataset, rng)
        self._note(chances)
        if not is_chain and (states[(states[:, kernels.given] != MISSING).all(axis=1)] == MISSING).any():
            # A unit's first row has no past, which is no cause for a warning.
            frame = next(RowAnswers(model, dataset)._filled_in(rng)).hstack(frame)
        yield frame

    def _fit_warnings(self) -> tuple[LpsdslWarning, ...]:
        if self.dataset.stream:
            return self.model.fit_warnings(beyond_data=True)
        return self.model.warnings_on(self.dataset.variables, self.dataset.patterns)

    def _note(self, chances: Posteriors) -> None:
        self.values["exact"] = self.values.get("exact", True) and not chances.se.any()
        self.warnings += [warning for warning in chances.warnings if warning not in self.warnings]

    def _effects(self, values: Floats) -> dict[str, Floats]:
        """The column of effects against the fit's focus, or else against the data's, if there is one."""
        kernels, names = self.model.compiled.kernels, self.dataset.row_names
        alignment, focus = self.dataset.alignment, focus_row(kernels.variables)
        if not focus and alignment and alignment.focus is not None:
            focus = self.dataset.patterns.rows.take(np.array([alignment.focus]))
        if not focus:
            return {}
        effects = values - row_log_weights(kernels, self.model.theta, focus)
        if outside := _changed_outside(self.dataset, focus):
            effects[outside] = np.nan
            message = (
                f"No effect is given for {some_of(names[row] for row in outside)}: each differs from the "
                "focus at a site that the model left out, where the focus has a small letter or a gap."
            )
            self.warnings.append(LpsdslWarning("rows-unanswered", message))
        return {"effect": effects}

    def _filled_in(self, rng: np.random.Generator) -> Iterator[Any]:
        """The posteriors of hidden variables and missing cells. A row that lacks a given value stays empty."""
        kernels, stream, first = self.model.compiled.kernels, self.dataset.stream, self.dataset.patterns.rows
        open_variables, unanswered = (stream or first).open_variables, 0
        wanted = np.setdiff1d(open_variables, kernels.given)
        if not len(wanted):
            raise DataError(
                "there is nothing to predict: the model has no hidden variable, and no visible cell is missing. "
                "To predict a column, leave it out of the data or leave its cells empty"
            )
        # All frames of a stream have the same columns, so `se` is there if any row might have to be sampled.
        with_se = kernels.summing(wanted).summation.work > budget().terms_per_row if stream else None
        for rows in stream or [first]:
            if stream:
                require_possible(replace(self.dataset, patterns=Patterns(rows, np.ones(len(rows)))), kernels.structure)
            answered = (rows.states[:, kernels.given] != MISSING).all(axis=1)
            chances = Posteriors(wanted, np.zeros((kernels.sizes[wanted].sum(), 0)), np.zeros(0))
            if answered.any():
                chances = posteriors(kernels, self.model.theta, rows.take(answered), rng, wanted)
            self._note(chances)
            unanswered += int((~answered).sum())
            yield _prediction_frame(kernels.variables, chances, answered, with_se)
        if unanswered:
            labels = some_of(kernels.variables[v].label for v in np.intersect1d(open_variables, kernels.given))
            lack = f"{unanswered:,} of {self.count:,} rows lack a given variable ({labels})"
            if unanswered == self.count:
                raise DataError(f"{lack}, so nothing can be predicted")
            self.warnings.append(LpsdslWarning("rows-unanswered", f"{lack}; their predictions are empty."))


def _changed_outside(dataset: Dataset, focus: Rows) -> list[int]:
    """The variants of the focus with a change that the model cannot see. A distant homologue is no variant."""
    changes = (dataset.patterns.rows.states != focus.states).sum(axis=1)
    if (alignment := dataset.alignment) is None or changes.min() > 0:
        return []
    reference = alignment.left_out(int(changes.argmin()) if alignment.focus is None else alignment.focus)
    variants = np.flatnonzero(changes <= max(_FEW_CHANGES, _SHARE_OF_SITES * focus.states.size))
    return [row for row in variants.tolist() if alignment.left_out(row) != reference]


def _hidden_chain_frame(model: ModelAt, dataset: Dataset, rng: np.random.Generator) -> tuple[Any, Posteriors]:
    """Rows before their series has all its given values stay empty."""
    assert dataset.series
    kernels, rows = model.compiled.kernels, dataset.patterns.rows
    timeline = Timeline.of(kernels.variables, rows, dataset.series, Remarks()).for_markov(kernels.variables)
    if not len(timeline.source):
        raise DataError("no unit has all the given values that the model needs, so nothing can be predicted")
    chances = smoothed_posteriors(kernels, model.theta, timeline.rows, timeline.present, rng)
    order = np.argsort(sources := timeline.source[timeline.present])
    chances = replace(chances, chances=chances.chances[:, order], se=chances.se[order])
    return _prediction_frame(kernels.variables, chances, np.isin(np.arange(len(rows)), sources)), chances


def _forecast_frame(model: ModelAt, dataset: Dataset, rng: np.random.Generator) -> tuple[Any, Posteriors]:
    """The occasion after each row, in columns such as `next(sleep)`. A row that lacks a lagged cell stays empty."""
    assert dataset.series
    kernels = model.compiled.kernels
    rows = next_occasions(kernels, dataset.patterns.rows, dataset.series)
    if not (known := (rows.states[:, kernels.given] != MISSING).all(axis=1)).any():
        raise DataError("no row has all the cells that the next occasion depends on, so nothing can be predicted")
    chances = posteriors(kernels, model.theta, rows.take(known), rng)
    frame = _prediction_frame([replace(v, label=f"next({v.label})") for v in kernels.variables], chances, known)
    return frame.rename({"se": "next_se"}, strict=False), chances


def _prediction_frame(
    variables: Sequence[Variable], posteriors: Posteriors, answered: Flags, with_se: bool | None = None
) -> Any:
    """Each variable's likeliest state and its states' probabilities; rows that are not `answered` stay empty."""
    from_answers = np.where(answered, np.cumsum(answered) - 1, -1)

    def padded(values: Any) -> Any:
        return to_frame({"": values}).to_series().extend_constant(None, 1).gather(from_answers)

    columns, start = Columns(), 0
    for v in posteriors.variables.tolist():
        variable = variables[v]
        chances = posteriors.chances[start : start + variable.domain.size]
        start += len(chances)
        likeliest = np.append(chances.argmax(axis=0), MISSING)[from_answers, None]
        columns.add(variable.label, rows_to_frame(Rows(likeliest), [variable], [0]).to_series())
        for state in range(variable.domain.is_two_state, len(chances)):
            columns.add(f"{variable.label}={variable.state_names[state]}", padded(chances[state]))
    if posteriors.se.any() if with_se is None else with_se:
        columns.add("se", padded(posteriors.se))
    return columns.frame()
