"""The parametric bootstrap likelihood-ratio test (McLachlan 1987), for where the χ² law does not hold.

Data is drawn from the smaller fit, with the rows' own given variables and missing cells, and both models are fitted
to it as they were to the real data.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.comparison.entries import Entry, FitComparison, RatioTest, gap, likelihood_notes
from lpsdsl.comparison.given_values import counterparts, given_values
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslWarning, some_of
from lpsdsl.estimators.mle import exact_cost
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.goodness import exact_is_cheap, log_likelihood
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.refitting import run_jobs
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


def _rows(large: Entry) -> Patterns | None:
    """Complete rows without given variables need not be at hand: only their number matters."""
    if large.rows or len(large.kernels.given) or large.record.rows_incomplete:
        return large.rows
    return Patterns(Rows(np.zeros_like(blank(large.kernels).states)), np.array([large.record.n]))


class NullData:
    """Data sets under the smaller fit, on the rows' own given values and missing cells."""

    def __init__(self, small: Entry, large: Entry) -> None:
        patterns, kernels = _rows(large), small.kernels
        assert patterns
        if (cells := patterns.total * len(large.kernels.variables)) > MOST_CELLS:
            raise FitError(
                f"--bootstrap would draw {cells:,.0f} cells for each replicate, and the limit is {MOST_CELLS:,}"
            )
        if not patterns.whole_counts:
            raise FitError(
                "--bootstrap draws rows, so the counts must be whole numbers. If they are sampling weights, "
                "give them with --weights, and compare without --bootstrap"
            )
        require_rows(patterns, "--bootstrap", 2)
        self._kernels, self._theta, self._counts = kernels, small.record.theta, patterns.counts.astype(np.intp)
        self._evidence = given_values(kernels, large.kernels, patterns.rows), patterns.rows
        self._columns = kernels.visible, np.array(counterparts(kernels, kernels.visible, large.kernels))
        self._margins = _margins(small) if patterns.total < _FEWEST_ROWS_PER_WEIGHT * large.kernels.size else None
        self.origin = "drawn from the smaller fit" if self._margins is None else "in which each column is permuted"

    def draw(self, rng: np.random.Generator) -> list[Rows]:
        """One data set, as the smaller model reads it and as the larger does."""
        which = np.repeat(np.arange(len(self._counts)), self._counts)
        small, large = (rows.take(which) for rows in self._evidence)
        if self._margins is None:
            strata = Strata(self._kernels, self._evidence[0])
            sampler = Sampler(self._kernels, self._theta, strata.rows, rng, watched=self._kernels.visible)
            drawn = Rows.joined(list(sampler.draw(len(which), strata.of_row[which]))).states[:, self._columns[0]]
            answers = np.where(large.states[:, self._columns[1]] == MISSING, MISSING, drawn)
        else:
            answers = rng.permuted(self._margins, axis=0)
        both = [Rows(rows.widened(self._kernels.sizes), rows.reals) for rows in (small, large)]
        for rows, columns in zip(both, self._columns, strict=True):
            rows.states[:, columns] = answers
        return both


def _refitted(kernels: Kernels, options: FitOptions, rows: Rows, rng: np.random.Generator) -> float:
    """The log-likelihood of a fit to these rows."""
    sample = Sample(kernels, Patterns.of(rows))
    method = method_named(options.method, replace(options, seed=int(rng.integers(1 << 62))))
    theta = method.fit(sample, Penalty.of(sample)).solution.theta
    if exact_is_cheap(sample):
        return log_likelihood(sample, theta)[0]
    return sample.n * likelihood(kernels, theta, sample.patterns, rng).mean


class BootstrapTest:
    """Of `large` against `small`. The replicates depend on the seed alone, and not on the workers."""

    def __init__(self, small: Entry, large: Entry, seed: Sequence[int]) -> None:
        self.null, self.statistic = NullData(small, large), 2 * gap(small, large)[0]
        self._models = [(e.kernels, replace(e.record.options, method=e.record.method)) for e in (small, large)]
        self._seed = int(np.random.default_rng(seed).integers(1 << 62))

    def _reaches(self, number: int, rng: np.random.Generator) -> Floats:
        pairs = zip(self._models, self.null.draw(rng), strict=True)
        small, large = (_refitted(kernels, options, rows, rng) for (kernels, options), rows in pairs)
        if not np.isfinite(large - small):
            raise FitError("the likelihood is not finite")
        return np.array(2 * (large - small) >= self.statistic - 2 * SAME_VALUE, float)

    def hits(self, count: int, mapper: Mapper, batch: int = 0) -> tuple[Flags, list[str]]:
        """Which replicates reach the statistic; and why some failed, which count against the larger model."""
        outcomes = run_jobs("Bootstrapping", self._reaches, count, (), (self._seed, batch), mapper)
        hits = np.ones(count, bool)
        hits[np.delete(np.arange(count), list(outcomes.failed))] = outcomes.figures > 0
        return hits, list(outcomes.failed.values())

    def sequential_p_value(self, mapper: Mapper) -> tuple[float, int]:
        """The p-value, and the replicates that it took. It is h/L if the L-th is the h-th to reach the statistic.

        That holds its level, and ends early where p is plainly large (Besag and Clifford 1991).
        """
        hits: list[bool] = []
        with progress.task("Bootstrapping", MOST_BY_DEFAULT) as advance:
            for batch, part in enumerate(chunks(MOST_BY_DEFAULT, 1, _HITS)):
                hits += self.hits(part.stop - part.start, mapper, batch)[0].tolist()
                advance(part.stop - part.start)
                if sum(hits) >= _HITS:
                    replicates = int(np.flatnonzero(hits)[_HITS - 1]) + 1
                    return _HITS / replicates, replicates
        return (sum(hits) + 1) / (len(hits) + 1), len(hits)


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


def as_option(replicates: int, entry: Entry) -> str:
    """What asks for the test. Saved fits must be given their rows again."""
    return f"--bootstrap {replicates}" + ("" if entry.rows else " with --data")


def default_obstacle(small: Entry, large: Entry) -> str | None:
    """Why the bootstrap does not run unasked, as advice."""
    if (patterns := _rows(large)) is None:
        return "Give the fitted rows with --data, and the bootstrap gives one."
    try:
        NullData(small, large)
    except FitError as error:
        return f"Nor can it be simulated: {error.cause}."
    sample, size = Sample(large.kernels, patterns), large.kernels.size
    work = size * (size**2 + exact_cost(sample)) + 100 * sample.n * len(large.kernels.variables)
    if not exact_is_cheap(sample) or work > _MOST_WORK_BY_DEFAULT:
        return f"{as_option(99, large)} gives one, from 99 further fits of each model."
    return None


def with_bootstrap_tests(
    entries: Sequence[Entry], replicates: int, seed: int, mapper: Mapper
) -> tuple[FitComparison, list[LpsdslWarning]]:
    """Each fit is tested against the next smaller one, which need not be nested in it."""
    for entry in entries:
        if entry.record.survey:
            raise FitError(
                "--bootstrap draws independent rows of equal weight, so its test does not hold for a survey's design "
                "or for rows in time; "
                "leave it out, and go by AIC and BIC, which allow for the design"
            )
        if entry.record.selection:
            raise FitError(f"--bootstrap cannot test {entry.name}, whose model was selected on the same data")
    pairs = []
    for place, large in enumerate(entries):
        if smaller := [entry for entry in entries if entry.kernels.size < large.kernels.size]:
            small = max(smaller, key=lambda entry: (entry.kernels.size, entry.log_likelihood))
            pairs.append((place, small, BootstrapTest(small, large, (seed, 3, place))))
    if not pairs:
        raise FitError("--bootstrap tests a model against a smaller one, and these all have as many weights")
    tested, failures, notes = list(entries), Counter[str](), list(likelihood_notes(entries))
    for place, small, test in pairs:
        large, (hits, failed) = entries[place], test.hits(replicates, mapper)
        failures.update(failed)
        p_value = (int(hits.sum()) + 1) / (replicates + 1)
        df = large.record.goodness.df_model - small.record.goodness.df_model
        tested[place] = replace(large, test=RatioTest(small.name, test.statistic, df, p_value, replicates))
    origins = " or ".join(dict.fromkeys(test.null.origin for _, _, test in pairs))
    notes.append(
        f"Each p-value comes from {replicates:,} data sets {origins}, "
        f"so the least possible is {1 / (replicates + 1):.2g}."
    )
    causes = some_of((f"{cause} ({count:,})" for cause, count in failures.most_common()), 3)
    message = f"{failures.total():,} replicates failed, and count against the larger model: {causes}."
    warnings = [LpsdslWarning("replicates-failed", message)] if failures else []
    return FitComparison(tuple(tested), tuple(notes), replicates), warnings
