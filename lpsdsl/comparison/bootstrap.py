"""The parametric bootstrap likelihood-ratio test (McLachlan 1987), for where the χ² law does not hold.

Data is drawn from the smaller fit, with the rows' own given variables and missing cells, and both models are fitted
to it as they were to the real data.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Floats, Ints
from lpsdsl.comparison.entries import Entry, FitComparison, RatioTest, gap, likelihood_notes
from lpsdsl.comparison.given_values import counterparts, given_values
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslError, LpsdslWarning, some_of
from lpsdsl.estimators.mle import exact_cost
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.goodness import exact_is_cheap, log_likelihood
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.resampling import require_rows
from lpsdsl.fitting.restarts import SAME_VALUE
from lpsdsl.inference.evidence import blank
from lpsdsl.inference.likelihood import likelihood
from lpsdsl.inference.sampler import Sampler
from lpsdsl.inference.strata import Strata
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import MISSING, Patterns, Rows

# With fewer, the p-value cannot reach 0.05.
FEWEST_REPLICATES, MOST_REPLICATES = 19, 100_000
MOST_CELLS = 200_000_000
_TASKS = 100
# Unasked, replicates are drawn until so many reach the statistic, or up to this number.
_HITS, MOST_BY_DEFAULT = 20, 399
# For one replicate's Newton step, in multiplications.
_MOST_WORK_BY_DEFAULT = 2e8
# With fewer, the noise in fitted margins makes the bootstrap reject too often. Then independence is permuted.
_FEWEST_ROWS_PER_WEIGHT = 2


def require_replicates(count: int) -> None:
    if not FEWEST_REPLICATES <= count <= MOST_REPLICATES:
        raise FitError(
            f"--bootstrap takes {FEWEST_REPLICATES} to {MOST_REPLICATES:,} replicates here, not {count:,}; "
            f"with fewer than {FEWEST_REPLICATES}, p could never reach 0.05"
        )


@dataclass(frozen=True, eq=False)
class _Side:
    """One of the two models. `columns` are its visible variables, in the order of the smaller model's."""

    kernels: Kernels
    options: FitOptions
    columns: Ints

    def refitted(self, evidence: Rows, answers: Ints, rng: np.random.Generator) -> float:
        """The log-likelihood of a fit to these answers."""
        states = evidence.widened(self.kernels.sizes)
        states[:, self.columns] = answers
        sample = Sample(self.kernels, Patterns.of(Rows(states, evidence.reals)))
        method = method_named(self.options.method, replace(self.options, seed=int(rng.integers(1 << 62))))
        theta = method.fit(sample, Penalty.of(sample)).solution.theta
        if exact_is_cheap(sample):
            return log_likelihood(sample, theta)[0]
        return sample.n * likelihood(self.kernels, theta, sample.patterns, rng).mean


@dataclass(frozen=True, eq=False)
class _Replicator:
    """Replicate i depends on the seed and on i alone. `patterns` are the data as the larger model reads them."""

    small: _Side
    large: _Side
    theta: Floats
    patterns: Patterns
    seed: tuple[int, ...]
    # If there are any, each of their columns is permuted, and nothing is drawn.
    answers: Ints | None

    def __call__(self, numbers: range) -> list[float | str]:
        """Each replicate's statistic, or why there is none."""
        kernels, patterns = self.small.kernels, self.patterns
        evidence = given_values(kernels, self.large.kernels, patterns.rows)
        strata, gains = Strata(kernels, evidence), list[float | str]()
        for number in numbers:
            rng = np.random.default_rng([*self.seed, number])
            which = np.repeat(np.arange(len(patterns)), patterns.counts.astype(np.intp))
            real = patterns.rows.take(which)
            if self.answers is None:
                drawn = Sampler(kernels, self.theta, strata.rows, rng, watched=kernels.visible)
                rows = np.concatenate([block.states for block in drawn.draw(len(which), strata.of_row[which])])
                answers = np.where(real.states[:, self.large.columns] == MISSING, MISSING, rows[:, self.small.columns])
            else:
                answers = rng.permuted(self.answers, axis=0)
            try:
                with np.errstate(all="ignore"):
                    gain = self.large.refitted(real, answers, rng) - self.small.refitted(
                        evidence.take(which), answers, rng
                    )
                gains.append(2 * gain if np.isfinite(gain) else "the likelihood is not finite")
            except LpsdslError as error:
                gains.append(error.cause)
            except np.linalg.LinAlgError as error:
                gains.append(f"the rows drawn are degenerate: {error}")
        return gains


def _rows(large: Entry) -> Patterns | None:
    """Complete rows without given variables need not be at hand: only their number matters."""
    if large.rows or len(large.kernels.given) or large.record.rows_incomplete:
        return large.rows
    return Patterns(Rows(np.zeros_like(blank(large.kernels).states)), np.array([large.record.n]))


def _replicator(small: Entry, large: Entry, seed: tuple[int, ...]) -> _Replicator:
    patterns = _rows(large)
    assert patterns
    if (cells := patterns.total * len(large.kernels.variables)) > MOST_CELLS:
        raise FitError(f"--bootstrap would draw {cells:,.0f} cells for each replicate, and the limit is {MOST_CELLS:,}")
    require_rows(patterns, "--bootstrap", 2)
    counterparts(small.kernels, small.kernels.given, large.kernels)
    columns = small.kernels.visible, np.array(counterparts(small.kernels, small.kernels.visible, large.kernels))
    first, second = (
        _Side(entry.kernels, replace(entry.record.options, method=entry.record.method), entry_columns)
        for entry, entry_columns in zip((small, large), columns, strict=True)
    )
    few = patterns.total < _FEWEST_ROWS_PER_WEIGHT * large.kernels.size
    return _Replicator(first, second, small.record.theta, patterns, seed, _margins(small) if few else None)


def _margins(small: Entry) -> Ints | None:
    """Rows with the data's margins, if the model is that of independence. Its fit has those margins."""
    kernels, record = small.kernels, small.record
    plain = len(kernels.visible) == len(kernels.variables) and not (kernels.total_factors or record.rows_incomplete)
    if not (plain and kernels.statistics.orders.max(initial=0) == 1 and kernels.size == (kernels.sizes - 1).sum()):
        return None
    columns = []
    for variable, size in enumerate(kernels.sizes):
        states = np.zeros((size, len(kernels.sizes)), np.intp)
        states[:, variable] = np.arange(size)
        psi = kernels.psi.on(Rows(states)).at(record.theta).values
        counts = record.n * np.exp(psi - np.logaddexp.reduce(psi))
        if np.abs(counts - counts.round()).max() > 1e-3:
            return None
        columns.append(np.repeat(np.arange(size), counts.round().astype(np.intp)))
    return np.column_stack(columns)


def default_obstacle(small: Entry, large: Entry) -> str | None:
    """Why the bootstrap does not run unasked, as advice."""
    if (patterns := _rows(large)) is None:
        return "Give the fitted rows with --data, and the bootstrap gives one."
    try:
        _replicator(small, large, ())
    except FitError as error:
        return f"Nor can it be simulated: {error.cause}."
    sample, size = Sample(large.kernels, patterns), large.kernels.size
    work = size * (size**2 + exact_cost(sample)) + 100 * sample.n * len(large.kernels.variables)
    if not exact_is_cheap(sample) or work > _MOST_WORK_BY_DEFAULT:
        return "--bootstrap 99 gives one, from 99 further fits of each model."
    return None


def sequential_p_value(small: Entry, large: Entry, seed: tuple[int, ...], mapper: Mapper) -> tuple[float, int]:
    """The p-value, and the replicates that it took. It is h/L if the L-th is the h-th to reach the statistic.

    That holds its level, and ends early where p is plainly large (Besag and Clifford 1991).
    """
    replicator, statistic = _replicator(small, large, seed), 2 * gap(small, large)[0]
    hits: list[bool] = []
    with progress.task("Bootstrapping", MOST_BY_DEFAULT) as advance:
        while len(hits) < MOST_BY_DEFAULT:
            stop = min(len(hits) + _HITS, MOST_BY_DEFAULT)
            for part in mapper(replicator, [range(i, min(i + 5, stop)) for i in range(len(hits), stop, 5)]):
                hits += [_reaches(result, statistic) for result in part]
                advance(len(part))
            if sum(hits) >= _HITS:
                replicates = int(np.flatnonzero(hits)[_HITS - 1]) + 1
                return _HITS / replicates, replicates
    return (sum(hits) + 1) / (len(hits) + 1), len(hits)


def _reaches(result: float | str, statistic: float) -> bool:
    """A replicate that failed counts against the larger model."""
    return isinstance(result, str) or result >= statistic - 2 * SAME_VALUE


def with_bootstrap_tests(
    entries: Sequence[Entry], replicates: int, seed: int, mapper: Mapper
) -> tuple[FitComparison, list[LpsdslWarning]]:
    """Each fit is tested against the next smaller one, which need not be nested in it."""
    for entry in entries:
        if entry.record.survey:
            raise FitError(
                "--bootstrap draws independent rows of equal weight, so its test does not hold for a survey's design; "
                "leave it out, and go by AIC and BIC, which allow for the design"
            )
        if entry.record.selection:
            raise FitError(f"--bootstrap cannot test {entry.name}, whose model was selected on the same data")
    pairs = []
    for place, large in enumerate(entries):
        if smaller := [entry for entry in entries if entry.kernels.size < large.kernels.size]:
            small = max(smaller, key=lambda entry: (entry.kernels.size, entry.log_likelihood))
            pairs.append((place, small, _replicator(small, large, (seed, 3, place))))
    if not pairs:
        raise FitError("--bootstrap tests a model against a smaller one, and these all have as many weights")
    tested, failures, step = list(entries), Counter[str](), -(-replicates // _TASKS)
    with progress.task("Bootstrapping", replicates * len(pairs)) as advance:
        for place, small, replicator in pairs:
            large, results = entries[place], list[float | str]()
            for part in mapper(replicator, [range(i, min(i + step, replicates)) for i in range(0, replicates, step)]):
                results += part
                advance(len(part))
            failures.update(result for result in results if isinstance(result, str))
            statistic = 2 * gap(small, large)[0]
            p_value = (sum(_reaches(result, statistic) for result in results) + 1) / (replicates + 1)
            df = large.record.goodness.df_model - small.record.goodness.df_model
            tested[place] = replace(large, test=RatioTest(small.name, statistic, df, p_value, None, replicates))
    note = (
        f"Each p-value comes from {replicates:,} data sets drawn from the smaller fit, "
        f"so the least possible is {1 / (replicates + 1):.2g}."
    )
    causes = some_of((f"{cause} ({count:,})" for cause, count in failures.most_common()), 3)
    message = f"{failures.total():,} replicates failed, and count against the larger model: {causes}."
    warnings = [LpsdslWarning("replicates-failed", message)] if failures else []
    return FitComparison(tuple(tested), (*likelihood_notes(entries), note), replicates), warnings
