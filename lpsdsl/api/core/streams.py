"""`predict` and `score --rows` on a table that is too long to hold: one frame for each block of its rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lpsdsl.api.core import conditions
from lpsdsl.api.core.compiled import require_possible
from lpsdsl.api.core.frames import prediction_frame
from lpsdsl.api.core.model_at import NOTHING_TO_PREDICT, USUAL_IN_PREDICTION, ModelAt, lack_of_given
from lpsdsl.api.core.row_scores import unscored_warning
from lpsdsl.budget import budget
from lpsdsl.data import Dataset, to_frame
from lpsdsl.errors import DataError, LpsdslWarning
from lpsdsl.inference import evidence as known
from lpsdsl.inference import queries
from lpsdsl.inference.sequences import row_log_weights
from lpsdsl.patterns import MISSING, Patterns


@dataclass(eq=False)
class Streamed:
    """For a dataset that has a `stream`. `exact` and `warnings` are complete once the frames have all been taken."""

    model: ModelAt
    dataset: Dataset
    exact: bool = True
    warnings: list[LpsdslWarning] = field(default_factory=list)

    def scores(self) -> Iterator[Any]:
        assert self.dataset.stream
        model, done, unscored = self.model, 0, 0
        for rows in self.dataset.stream:
            values = row_log_weights(model.compiled.kernels, model.theta, rows)
            yield to_frame({"row": np.arange(done + 1, done + len(rows) + 1), "log_weight": values}).fill_nan(None)
            done, unscored = done + len(rows), unscored + int(np.isnan(values).sum())
        self.warnings = [
            *self.dataset.warnings,
            *model.fit_warnings(beyond_data=True),
            *unscored_warning(unscored, done),
        ]

    def predictions(self, seed: int) -> Iterator[Any]:
        """Every frame has the same columns, so `se` is there if any row might have to be sampled."""
        model, stream, compiled = self.model, self.dataset.stream, self.model.compiled
        assert stream
        kernels, rng = compiled.kernels, conditions.generator(seed)
        if not len(wanted := np.setdiff1d(stream.open_variables, kernels.given)):
            raise DataError(NOTHING_TO_PREDICT)
        may_sample = known.summing(kernels, wanted).summation.work > budget().terms_per_row
        self.warnings = [warning for warning in self.dataset.warnings if warning.code not in USUAL_IN_PREDICTION]
        self.warnings += model.fit_warnings(beyond_data=True)
        unanswered = 0
        for rows in stream:
            require_possible(replace(self.dataset, patterns=Patterns(rows, np.ones(len(rows)))), compiled.structure)
            answered = (rows.states[:, kernels.given] != MISSING).all(axis=1)
            chances = queries.Posteriors(wanted, np.zeros((kernels.sizes[wanted].sum(), 0)), np.zeros(0))
            if answered.any():
                chances = queries.posteriors(kernels, model.theta, rows.take(answered), rng, wanted)
            yield prediction_frame(compiled.variables, chances, answered, may_sample)
            self.exact, unanswered = self.exact and not chances.se.any(), unanswered + int((~answered).sum())
            self.warnings += [warning for warning in chances.warnings if warning not in self.warnings]
        if unanswered:
            lacking = np.intersect1d(stream.open_variables, kernels.given)
            self.warnings.append(lack_of_given(compiled.variables, lacking, unanswered, stream.count))
