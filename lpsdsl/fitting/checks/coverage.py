"""How densely the patterns lie, which decides whether the localized methods can be trusted."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.errors import LpsdslWarning, Refusal, some_of
from lpsdsl.estimators.neighbourhood import Neighbourhood
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.boundary import cells_in_all
from lpsdsl.fitting.checks.reliability import likelihood_method
from lpsdsl.fitting.estimation import Method

# In simulations on 30 to 60 spins, `halo` came nearer to the truth than `pl` from about 97% on.
LPS_ROWS = 0.985
LPS_SPACE = 0.9
HALO_ROWS = 0.97
HALO_PATTERNS = 0.8


def percent(share: float) -> str:
    return f"{np.floor(share * 1000 + 1e-9) / 10:g}%"


@dataclass(frozen=True)
class Coverage:
    patterns: int
    weights: int
    space_share: float
    rows_seen_once: float
    rows_with_neighbour: float
    patterns_with_neighbour: float

    @classmethod
    def of(cls, sample: Sample) -> Coverage:
        near, counts = Neighbourhood(sample).has_neighbour, sample.patterns.repeats
        space = len(counts) / (cells_in_all(sample) or sample.kernels.cells * sample.strata.count)
        once, rows = float(sample.shares @ (counts == 1)), float(sample.shares @ near)
        return cls(len(counts), sample.kernels.size, space, once, rows, float(near.mean()))

    def _too_few_rows(self, needed: float) -> str | None:
        if self.rows_seen_once > 1 - 1e-12:
            return "no row occurs twice"
        if self.rows_with_neighbour < needed:
            return f"only {percent(self.rows_with_neighbour)} of the rows have an observed neighbour"
        return None

    def against(self, method: str) -> str | None:
        """Why patterns that lie like these would not serve that method, as far as can be told before a fit."""
        return {"lps": self.against_lps, "halo": self.against_halo}.get(method)

    @property
    def against_lps(self) -> str | None:
        if too_few := self._too_few_rows(LPS_ROWS):
            return too_few
        if self.patterns < 2 * self.weights and self.space_share < LPS_SPACE:
            return f"there are only {self.patterns:,} patterns for {self.weights:,} weights"
        return None

    @property
    def against_halo(self) -> str | None:
        if self.rows_with_neighbour < HALO_ROWS:
            return self._too_few_rows(HALO_ROWS)
        if self.patterns_with_neighbour < HALO_PATTERNS:
            return f"only {percent(self.patterns_with_neighbour)} of the patterns have an observed neighbour"
        return None


def localization_obstacle(sample: Sample) -> str | None:
    """Why `lps` and `halo` do not apply, if they do not."""
    kernels = sample.kernels
    if reals := [variable.label for variable in kernels.variables if variable.domain.kind == "real"]:
        return f"compares rows that agree on the given variables, which a real one ({some_of(reals)}) rules out"
    if not sample.patterns.design and not sample.patterns.whole_counts:
        return "reads counts as repeats, so they must be whole numbers"
    return None


def require_localizable(sample: Sample, method: str) -> None:
    if obstacle := localization_obstacle(sample):
        raise Refusal(method, obstacle, "Use `--method auto`")


def sparse_warning(method: Method, sample: Sample, cause: str, harm: str) -> LpsdslWarning:
    better = method.options.advised(likelihood_method(sample) or "pl")
    message = f"`{method.name}` needs denser patterns than this data has: {cause}. {harm}; use {better}."
    return LpsdslWarning("sparse-patterns", message)
