"""How long a fit will take, from timing its first steps on this machine."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from time import perf_counter

from lpsdsl.errors import LpsdslError
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.covariance.assessment import MAX_COVARIANCE_WEIGHTS
from lpsdsl.fitting.covariance.dense import error_seconds
from lpsdsl.fitting.descent import is_nearly_deterministic
from lpsdsl.fitting.estimation import Estimate
from lpsdsl.fitting.methods import method_named
from lpsdsl.solvers.symmetric import LARGE

# Trials take ever more steps, until one ends the fit or lasts this long.
TRIAL_SECONDS = 0.7
_FIRST_STEPS, _GROWTH = 2, 4
# The range of a fit's time, in first steps. A table whose variables nearly determine each other takes far more.
_USUAL_STEPS, _DETERMINISTIC_STEPS = (6, 40), (400, 1_500)


@dataclass(frozen=True)
class Forecast:
    """Seconds for the estimates, without reading the data.

    `errors` is what the standard errors add, where the weights are so many that it matters.
    """

    low: float
    high: float
    errors: float = 0.0

    @property
    def measured(self) -> bool:
        """Whether the trials ran to their end."""
        return self.low == self.high


def forecast(runner: Runner, methods: Sequence[str]) -> Forecast | None:
    """For `methods` tried in turn until one passes its check. None if the fit would be refused."""
    spent, high, is_certain = 0.0, 0.0, True
    deterministic = is_nearly_deterministic(Sample(runner.kernels, runner.patterns))
    for name in methods:
        try:
            fitted, least, most = _trial(runner, name, deterministic)
        except LpsdslError:
            return None
        spent, high = spent + least * is_certain, high + most
        if fitted and not fitted.warning and fitted.solution.converged:
            break
        # Whether the next method runs at all is known only if this one came to its end.
        is_certain &= fitted is not None
    size = runner.kernels.size
    has_errors = size <= MAX_COVARIANCE_WEIGHTS and not (deterministic or runner.kernels.ignores_gaps)
    errors = error_seconds(size, len(runner.patterns)) if has_errors and size >= LARGE else 0.0
    return Forecast(spent, high, errors)


def _trial(runner: Runner, name: str, deterministic: bool) -> tuple[Estimate | None, float, float]:
    """The fit if it ended, and the least and the most seconds that it takes."""
    method = method_named(name, runner.options)
    if (seconds := method.seconds(runner.rows_for(name)[1])) is not None:
        return None, seconds / 2, seconds * 2
    steps, before = _FIRST_STEPS, (0, 0.0)
    while True:
        options, start = replace(runner.options, method=name, max_iter=steps), perf_counter()
        fitted = Runner(runner.kernels, runner.patterns, options).fit()
        seconds = perf_counter() - start
        if fitted.solution.converged or steps > _DETERMINISTIC_STEPS[1]:
            return fitted, seconds, seconds
        if seconds > TRIAL_SECONDS:
            # The first trial's time includes the work before the first step.
            pace = max(seconds - before[1], seconds / 2) / (steps - before[0])
            fewest, most = _DETERMINISTIC_STEPS if deterministic else _USUAL_STEPS
            return None, seconds + pace * max(fewest - steps, 0), max(seconds + pace * (most - steps), 3 * seconds)
        steps, before = _GROWTH * steps, (steps, seconds)
