"""What `lpsdsl check` says of a model and its data, short of a fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslError, LpsdslWarning
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.coverage import Coverage
from lpsdsl.fitting.forecast import Forecast, forecast
from lpsdsl.fitting.methods import NAMES, method_named
from lpsdsl.fitting.options import FitOptions
from lpsdsl.schema import Patterns

# `lps` is tried, to measure its bias, only where that takes a moment.
_QUICK_LPS_WORK = 2e9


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
    plan, against_lps = runner.plan(), None
    if plan.methods[0] == "lps" and kernels.size**2 * len(patterns) <= _QUICK_LPS_WORK:
        fitted, against_lps = runner.try_lps()
        plan = runner.beyond_lps(against_lps) if against_lps else replace(plan, reason=str(fitted.reason))
    elif plan.methods[0] == "lps":
        plan = replace(plan, methods=("lps", *runner.beyond_lps(None).methods))
    method, *others = plan.methods
    reason = plan.reason + "".join(f"; if that fit fails its check, `{other}` runs instead" for other in others)
    kept, sample = runner.rows_for(method)
    try:
        coverage = runner.coverage
    except LpsdslError:
        coverage = None
    doubts = {"lps": coverage.against_lps or against_lps, "halo": coverage.against_halo} if coverage else {}
    outlooks = tuple(_outlook(runner, name, doubts.get(name)) for name in NAMES)
    time = forecast(Runner(kernels, patterns, options), plan.methods) if timed else None
    cells = kernels.possible_cells(sample.strata.rows).max() if kernels.space.can_count else kernels.cells
    sizes = sample.n, len(sample.patterns), float(cells)
    return Diagnosis(*sizes, coverage, method, reason, outlooks, kept.warnings, time)


def _outlook(runner: Runner, method: str, doubt: str | None) -> Outlook:
    try:
        terms, remark = method_named(method, runner.options).cost(runner.rows_for(method)[1])
    except LpsdslError as error:
        return Outlook(method, None, f"refused: {error.cause}")
    return Outlook(method, float(terms), f"too sparse: {doubt}" if doubt else remark)
