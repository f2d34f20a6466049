"""The fits in a comparison, and whether they can be compared at all."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import DataError, FitError, some_of
from lpsdsl.fitting.methods import method_class
from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.record import FitRecord
from lpsdsl.fitting.simulation import TRUTH
from lpsdsl.patterns import Patterns


@dataclass(frozen=True, eq=False)
class Entry:
    """A fit, with its `rows` if they are at hand. `record.goodness` holds the log-likelihood, if that is known.

    Bridged log-likelihoods share a part of their Monte Carlo error. That part is a random walk along the bridges,
    and `walked` is its signed variance at this fit.
    """

    name: str
    kernels: Kernels
    record: FitRecord
    rows: Patterns | None = None
    walked: float = 0.0
    test: RatioTest | None = None

    @property
    def log_likelihood(self) -> float | None:
        return self.record.goodness.log_likelihood

    @property
    def se(self) -> float:
        """The Monte Carlo error that matters in this comparison; 0 if nothing was sampled."""
        return self.record.goodness.log_likelihood_se or 0.0

    @property
    def at_maximum(self) -> bool:
        return method_class(self.record.method).maximises_likelihood or self.record.near_maximum


def gap(small: Entry, large: Entry) -> tuple[float, float]:
    """The gain in log-likelihood from `small` to `large`, and its Monte Carlo error."""
    apart = small.se**2 - abs(small.walked) + large.se**2 - abs(large.walked) + abs(large.walked - small.walked)
    return (large.log_likelihood or 0.0) - (small.log_likelihood or 0.0), math.sqrt(max(apart, 0.0))


@dataclass(frozen=True)
class RatioTest:
    """Against the fit named `against`. The p-value is None where no test would hold its level.

    It comes from the χ² law; or under a survey's design from Rao and Scott's F; or from so many bootstrap `replicates`.
    """

    against: str
    statistic: float
    df: int
    p_value: float | None
    replicates: int | None = None


@dataclass(frozen=True, eq=False)
class FitComparison:
    entries: tuple[Entry, ...]
    notes: tuple[str, ...]
    # Of the bootstrap, if the user asked for it.
    replicates: int | None = None


def require_comparable(entries: Sequence[Entry]) -> None:
    for entry in entries:
        if entry.record.method == TRUTH:
            raise FitError(f"{entry.name} holds true weights, and was fitted to no data; use `score` on it")
    for first, entry in combinations(entries, 2):
        if difference := _difference(first, entry):
            raise DataError(
                f"{first.name} and {entry.name} were fitted to different data, so their likelihoods "
                f"cannot be compared: {difference}"
            )


def _difference(first: Entry, second: Entry) -> str | None:
    if first.record.data_digest == second.record.data_digest:
        if first.record.design_df != second.record.design_df:
            return "they have other clusters or strata; give both the same --weights, --cluster and --strata"
        others = second.record.given_digests
        unlike = [
            f"`{name}`" for name, digest in first.record.given_digests.items() if others.get(name, digest) != digest
        ]
        return f"they have other values in the given column {some_of(unlike)}" if unlike else None
    mine, theirs = ({v.column_name for v in e.kernels.variables if v.role == "visible"} for e in (first, second))
    if mine != theirs:
        return f"only one of them models the column {some_of(f'`{name}`' for name in sorted(mine ^ theirs))}"
    if first.record.n == second.record.n:
        return "they have as many rows, but other values, levels or weights"
    counts = f"they have {amount(first.record.n)} and {amount(second.record.n)} rows"
    if first.record.rows_dropped != second.record.rows_dropped:
        if first.record.given_digests.keys() != second.record.given_digests.keys():
            return f"{counts}, since some lack a given variable; compare the models' .bm files, with --data"
        return f"{counts}, since rows with missing cells were dropped; fit both with the same --missing"
    return counts


def likelihood_notes(entries: Sequence[Entry]) -> Iterator[str]:
    if unknown := [entry.name for entry in entries if entry.log_likelihood is None]:
        yield (
            f"No log-likelihood is saved in {some_of(unknown)}, since the exact one is costly, and an estimate "
            "needs the rows themselves: give the fitted data with --data."
        )
    if short := [e.name for e in entries if e.log_likelihood is not None and e.record.goodness.aic is None]:
        yield f"AIC and BIC presume the maximum of the likelihood, which was not sought or reached in {some_of(short)}."
        if entries[0].record.survey:
            yield "For a survey they also need the formula's standard errors, which give the design effect."
    if not all(entry.at_maximum for entry in entries) and len({entry.record.method for entry in entries}) > 1:
        yield "The methods differ, so a gap in log-likelihood may be due to them and not to the models."
