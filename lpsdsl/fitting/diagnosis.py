"""What `lpsdsl check` says of a model and its data, short of a fit."""

from __future__ import annotations

from dataclasses import dataclass, replace

from lpsdsl.compiler.kernels import Kernels, describe_cost
from lpsdsl.errors import LpsdslError, LpsdslWarning
from lpsdsl.estimators.cd import CHAINS, DEFAULT_STEPS
from lpsdsl.estimators.margins import Margins
from lpsdsl.estimators.mf import require_fully_pairwise
from lpsdsl.estimators.mle import exact_cost, require_exact
from lpsdsl.estimators.ps import require_normaliser
from lpsdsl.fitting.auto import Runner
from lpsdsl.fitting.estimation import require_localizable
from lpsdsl.fitting.options import METHOD_NAMES, FitOptions
from lpsdsl.fitting.reliability import Coverage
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


def diagnose(kernels: Kernels, patterns: Patterns, options: FitOptions) -> Diagnosis:
    runner = Runner(kernels, patterns, replace(options, restarts=1).checked())
    method, reason = runner.plan()
    against_lps = None
    if method == "lps" and kernels.size**2 * len(patterns) <= _QUICK_LPS_WORK:
        outcome, against_lps = runner.try_lps()
        method, reason = runner.beyond_lps(against_lps) if against_lps else ("lps", outcome.reason or reason)
    elif method == "lps":
        reason += f"; if its fit shows a bias, `{runner.beyond_lps(None)[0]}` runs instead"
    kept, sample = runner.rows_for(method)
    try:
        coverage = runner.coverage
    except LpsdslError:
        coverage = None
    doubts = {"lps": coverage.against_lps or against_lps, "halo": coverage.against_halo} if coverage else {}
    outlooks = tuple(_outlook(runner, name, doubts.get(name)) for name in METHOD_NAMES)
    return Diagnosis(sample.n, len(sample.patterns), kernels.cells, coverage, method, reason, outlooks, kept.warnings)


def _outlook(runner: Runner, method: str, doubt: str | None) -> Outlook:
    try:
        terms, remark = _cost(runner, method)
    except LpsdslError as error:
        cause = str(error.mistakes[0].cause if hasattr(error, "mistakes") else error)
        return Outlook(method, None, "refused: " + cause.split(". Use ")[0].removeprefix(f"`{method}` "))
    return Outlook(method, terms, f"too sparse: {doubt}" if doubt else remark)


def _cost(runner: Runner, method: str) -> tuple[float, str]:
    kernels, sample = runner.kernels, runner.rows_for(method)[1]
    patterns, moves = float(len(sample.patterns)), float((kernels.sizes[kernels.visible] - 1).sum())
    if method == "cd":
        return CHAINS * (moves + len(kernels.hidden)), f"{DEFAULT_STEPS:,} stochastic steps"
    if method in ("pmm", "mf"):
        margins = Margins(sample)
        margins.linked(method) if method == "pmm" else require_fully_pairwise(margins)
        return patterns, "closed form, approximate" + " unless the graph is a tree" * (method == "pmm")
    per_state = max(1.0, kernels.psi.summation.cost)
    if method == "mle":
        require_exact(sample, method)
        return exact_cost(sample) + patterns * per_state, "exact"
    if method == "ps":
        require_normaliser(sample)
        listed = exact_cost(sample) if kernels.linear else kernels.cells * sample.strata.count * per_state
        return listed + patterns * per_state, "robust to outliers"
    if method in ("lps", "halo"):
        require_localizable(sample, method)
    hidden = f"; each state sums {describe_cost(per_state)} hidden terms" if per_state > 1 else ""
    if method == "lps":
        return patterns * per_state, "the observed patterns" + hidden
    return patterns * (1 + moves) * per_state, "the observed patterns and their neighbours" + hidden
