"""What `lpsdsl check` says of a model and its data, short of a fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslError, LpsdslWarning
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.checks.coverage import Coverage
from lpsdsl.fitting.forecast import Forecast, forecast
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.options import NAMES, FitOptions
from lpsdsl.patterns import Patterns


@dataclass(frozen=True)
class Outlook:
    """`terms` is the number of states that one iteration visits; None if the method is refused."""

    method: str
    terms: float | None
    remark: str


@dataclass(frozen=True)
class Diagnosis:
    n: float
    patterns: int
    cells: float
    coverage: Coverage | None
    auto: str
    reason: str
    outlooks: tuple[Outlook, ...]
    warnings: tuple[LpsdslWarning, ...]
    time: Forecast | None


def diagnose(kernels: Kernels, patterns: Patterns, options: FitOptions, timed: bool = True) -> Diagnosis:
    runner = Runner(kernels, patterns, replace(options, restarts=1))
    plan, causes = runner.preview()
    method, *others = plan.methods
    reason = plan.reason + "".join(f"; if that fit fails its check, `{other}` runs instead" for other in others)
    kept, sample = runner.rows_for(method)
    try:
        coverage = runner.coverage
    except LpsdslError:
        coverage = None
    outlooks = tuple(_outlook(runner, name, coverage, causes.get(name)) for name in NAMES)
    time = forecast(Runner(kernels, patterns, options), plan.methods) if timed else None
    cells = kernels.possible_cells(sample.strata.rows).max() if kernels.space.can_count else kernels.cells
    sizes = sample.n, len(sample.patterns), float(cells)
    return Diagnosis(*sizes, coverage, method, reason, outlooks, kept.warnings, time)


def _outlook(runner: Runner, name: str, coverage: Coverage | None, cause: str | None) -> Outlook:
    method = method_named(name, runner.options)
    try:
        terms, remark = method.cost(runner.rows_for(name)[1])
    except LpsdslError as error:
        return Outlook(name, None, f"refused: {error.cause}")
    cause = (coverage.against(name) if coverage else None) or cause
    return Outlook(name, float(terms), f"too sparse: {cause}" if cause else remark)
