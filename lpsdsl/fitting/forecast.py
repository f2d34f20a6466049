"""How long a fit will take, from running its first moments on this machine."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from time import perf_counter

from lpsdsl import progress
from lpsdsl.errors import LpsdslError
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.covariance.assessment import MAX_COVARIANCE_WEIGHTS
from lpsdsl.fitting.covariance.dense import LARGE, error_seconds
from lpsdsl.fitting.descent import ignores_gaps, is_rigid
from lpsdsl.fitting.methods import method_named

# A trial ends after so many seconds if it has a step to judge by, and after several times that in any case.
TRIAL_SECONDS = 2.0
_PATIENCE = 4
# A table whose variables nearly determine each other takes far more steps than its method usually does.
_RIGID_STEPS = (400, 1_500)


@dataclass(frozen=True)
class Forecast:
    """Seconds for the estimates, without reading the data; `high` is infinite if the trial could set no bound.

    `errors` is what the standard errors add, where the weights are so many that it matters.
    """

    low: float
    high: float
    errors: float = 0.0

    @property
    def measured(self) -> bool:
        """Whether the trials ran to their end."""
        return self.low == self.high


class _TimeIsUp(Exception):
    pass


@dataclass(eq=False)
class _Task:
    """`marks` holds the time of each report, with the work done by then."""

    total: float | None
    marks: list[tuple[float, float]] = field(default_factory=list)


class _Stopwatch:
    """Takes the place of the progress bars, and ends the fit from there."""

    def __init__(self) -> None:
        self._start, self._open = perf_counter(), list[_Task]()
        self.outermost = _Task(None)

    @property
    def seconds(self) -> float:
        return perf_counter() - self._start

    @contextmanager
    def task(self, description: str, total: float | None) -> Iterator[progress.Advance]:
        task = _Task(total)

        def advance(amount: float) -> None:
            task.marks.append((self.seconds, amount + (task.marks[-1][1] if task.marks else 0)))
            self.outermost = self._open[0]
            if self.seconds > TRIAL_SECONDS * (1 if len(self.outermost.marks) > 1 else _PATIENCE):
                raise _TimeIsUp

        self._open.append(task)
        try:
            yield advance
        finally:
            self._open.pop()


def forecast(runner: Runner, methods: Sequence[str]) -> Forecast | None:
    """For `methods` tried in turn until one passes its check. None if the fit would be refused."""
    spent, high, is_certain = 0.0, 0.0, True
    rigid = is_rigid(Sample(runner.kernels, runner.patterns))
    for name in methods:
        own, watch = Runner(runner.kernels, runner.patterns, replace(runner.options, method=name)), _Stopwatch()
        try:
            with progress.shown_on(watch.task):
                fitted = own.fit()
            least = most = watch.seconds
        except _TimeIsUp:
            steps = _RIGID_STEPS if rigid else method_named(name, own.options).usual_steps
            fitted, (least, most) = None, _extrapolated(watch, steps)
        except LpsdslError:
            return None
        spent, high = spent + least * is_certain, high + most
        if fitted and not fitted.doubt and fitted.solution.converged:
            break
        # Whether the next method runs at all is known only if this one came to its end.
        is_certain &= fitted is not None
    size = runner.kernels.size
    has_errors = size <= MAX_COVARIANCE_WEIGHTS and not (rigid or ignores_gaps(runner.kernels))
    errors = error_seconds(size, len(runner.patterns)) if has_errors and size >= LARGE else 0.0
    return Forecast(spent, high, errors)


def _extrapolated(watch: _Stopwatch, usual_steps: tuple[int, int]) -> tuple[float, float]:
    marks, total, now = watch.outermost.marks, watch.outermost.total, watch.seconds
    if len(marks) < 2:
        return now, math.inf
    (start, first), (end, done) = marks[0], marks[-1]
    pace = (end - start) / (done - first)
    # A known total may be only a limit, or the first of several rounds.
    fewest, most = (total / 4, 2 * total) if total else usual_steps
    return now + pace * max(fewest - done, 0), max(now + pace * (most - done), 3 * now)
