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
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError, LpsdslError, LpsdslWarning, some_of
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.fitting.comparison import Entry, FitComparison, RatioTest, likelihood_notes
from lpsdsl.fitting.goodness import exact_is_cheap, log_likelihood
from lpsdsl.fitting.methods import method_named
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.resampling import require_rows
from lpsdsl.fitting.restarts import SAME_VALUE
from lpsdsl.inference.evidence import blank, given_only
from lpsdsl.inference.likelihood import likelihood
from lpsdsl.inference.sampling import Sampler
from lpsdsl.inference.strata import Strata
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.schema import MISSING, Patterns, Rows

# With fewer, the p-value cannot reach 0.05.
FEWEST_REPLICATES, MOST_REPLICATES = 19, 100_000
MOST_CELLS = 200_000_000
_TASKS = 100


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

    def __call__(self, numbers: range) -> list[float | str]:
        """Each replicate's statistic, or why there is none."""
        kernels, patterns = self.small.kernels, self.patterns
        evidence = self._evidence()
        strata, found = Strata(kernels, evidence), list[float | str]()
        for number in numbers:
            rng = np.random.default_rng([*self.seed, number])
            which = np.repeat(np.arange(len(patterns)), patterns.counts.astype(np.intp))
            drawn = Sampler(kernels, self.theta, strata.rows, rng, watched=kernels.visible)
            rows = np.concatenate([block.states for block in drawn.draw(len(which), strata.of_row[which])])
            real = patterns.rows.take(which)
            answers = np.where(real.states[:, self.large.columns] == MISSING, MISSING, rows[:, self.small.columns])
            try:
                with np.errstate(all="ignore"):
                    gain = self.large.refitted(real, answers, rng) - self.small.refitted(
                        evidence.take(which), answers, rng
                    )
                found.append(2 * gain if np.isfinite(gain) else "the likelihood is not finite")
            except LpsdslError as error:
                found.append(error.cause)
        return found

    def _evidence(self) -> Rows:
        """Each pattern's given variables, as the smaller model reads them."""
        rows, reals = blank(self.small.kernels, len(self.patterns)), {}
        states = rows.states.astype(np.promote_types(rows.states.dtype, self.patterns.rows.states.dtype))
        own = self.small.kernels.given
        for v, theirs in zip(own.tolist(), _counterparts(self.small.kernels, own, self.large.kernels), strict=True):
            states[:, v] = self.patterns.rows.states[:, theirs]
            if theirs in self.patterns.rows.reals:
                reals[v] = self.patterns.rows.reals[theirs]
        return given_only(self.small.kernels, Rows(states, reals))


def _counterparts(kernels: Kernels, variables: Ints, other: Kernels) -> list[int]:
    """The other model's variables that read the same columns into the same states."""
    keys, theirs = ([(v.column or v.label, v.role, v.domain) for v in own.variables] for own in (kernels, other))
    if lacking := [kernels.variables[v].label for v in variables if keys[v] not in theirs]:
        raise FitError(f"--bootstrap needs the larger model to declare {some_of(lacking)} as the smaller one does")
    return [theirs.index(keys[v]) for v in variables]


def _replicator(small: Entry, large: Entry, patterns: Patterns, seed: tuple[int, ...]) -> _Replicator:
    if (cells := patterns.total * len(large.kernels.variables)) > MOST_CELLS:
        raise FitError(f"--bootstrap would draw {cells:,.0f} cells for each replicate, and the limit is {MOST_CELLS:,}")
    require_rows(patterns, "--bootstrap", 2)
    _counterparts(small.kernels, small.kernels.given, large.kernels)
    columns = small.kernels.visible, np.array(_counterparts(small.kernels, small.kernels.visible, large.kernels))
    first, second = (
        _Side(entry.kernels, replace(entry.record.options, method=entry.record.method), own)
        for entry, own in zip((small, large), columns, strict=True)
    )
    return _Replicator(first, second, small.record.theta, patterns, seed)


def with_bootstrap_tests(
    entries: Sequence[Entry], rows: Sequence[Patterns], replicates: int, seed: int, mapper: Mapper
) -> tuple[FitComparison, list[LpsdslWarning]]:
    """Each fit is tested against the next smaller one, which need not be nested in it. `rows` are each fit's own."""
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
            pairs.append((place, small, _replicator(small, large, rows[place], (seed, 3, place))))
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
            statistic = 2 * ((large.log_likelihood or 0.0) - (small.log_likelihood or 0.0))
            hits = sum(isinstance(result, str) or result >= statistic - 2 * SAME_VALUE for result in results)
            df = large.record.goodness.df_model - small.record.goodness.df_model
            tested[place] = replace(large, test=RatioTest(small.name, statistic, df, (hits + 1) / (replicates + 1)))
    note = (
        f"Each p-value comes from {replicates:,} data sets drawn from the smaller fit, "
        f"so the least possible is {1 / (replicates + 1):.2g}."
    )
    causes = some_of((f"{cause} ({count:,})" for cause, count in failures.most_common()), 3)
    message = f"{failures.total():,} replicates failed, and count against the larger model: {causes}."
    doubts = [LpsdslWarning("replicates-failed", message)] if failures else []
    return FitComparison(tuple(tested), (*likelihood_notes(entries), note), replicates), doubts
