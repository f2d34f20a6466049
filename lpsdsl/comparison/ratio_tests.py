"""Likelihood-ratio tests of nested fits: by the χ² law where it holds, and else by the parametric bootstrap."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.comparison.bootstrap import MOST_BY_DEFAULT, BootstrapTest, as_option, default_obstacle
from lpsdsl.comparison.entries import Entry, FitComparison, RatioTest, gap, likelihood_notes
from lpsdsl.comparison.nesting import is_nested, restated
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import some_of
from lpsdsl.fitting.goodness import TOLERATED_BIAS, TOLERATED_BIAS_IN_SURVEY
from lpsdsl.fitting.record import INFINITE, FitRecord
from lpsdsl.fitting.survey.figures import MOST_WEIGHTS_TO_TEST
from lpsdsl.fitting.survey.rao_scott import ratio_test
from lpsdsl.fitting.survey.record import FTest
from lpsdsl.inference.tails import chi_squared_tail, f_tail
from lpsdsl.parallel.tasks import Mapper

# Sparseness inflates a statistic by less than this factor, so a result that survives it needs no bootstrap.
_MOST_INFLATION, _OVERWHELMING = 3.0, 1e-3


def compare(entries: Sequence[Entry], seed: int, mapper: Mapper) -> FitComparison:
    """Each fit is tested against the largest of the others that is nested in it."""
    testable = [entry for entry in entries if not _untestable(entry)]
    by_size = sorted(testable, key=lambda entry: -entry.record.goodness.df_model)
    tested, notes = list(entries), []
    for place, large in enumerate(entries):
        smaller = (e for e in by_size if e.record.goodness.df_model < large.record.goodness.df_model)
        if large in testable and (small := next((e for e in smaller if is_nested(e.kernels, large.kernels)), None)):
            test, note = _test(small, large, (seed, 3, place), mapper)
            tested[place] = replace(large, test=test)
            notes += [note] if note else []
    return FitComparison(tuple(tested), (*_notes(tested), *notes))


def _untestable(entry: Entry) -> str | None:
    record, structure = entry.record, entry.kernels.structure
    if not entry.at_maximum:
        return f"for `{record.method}`, only at the maximum of the likelihood"
    if record.selection:
        return "after a selection on the same data"
    if any(
        family.prior and np.isnan(structure.fixed[family.start : family.stop]).any() for family in structure.families
    ):
        return "with a prior"
    if not entry.kernels.linear:
        return "with hidden variables" + ("" if record.survey else f". {as_option(99, entry)} gives one that does")
    if not record.converged or entry.log_likelihood is None:
        return "short of convergence"
    if record.survey and (record.survey.information is None or not np.isfinite(record.se).all()):
        return f"for a survey, unless it has at most {MOST_WEIGHTS_TO_TEST} weights and each has a standard error"
    return None


def _test(small: Entry, large: Entry, seed: tuple[int, ...], mapper: Mapper) -> tuple[RatioTest | None, str | None]:
    """The test, and a note if its p-value is not the usual one."""
    gain, error = gap(small, large)
    statistic, df = max(0.0, 2 * gain), large.record.goodness.df_model - small.record.goodness.df_model
    emptied = _empties_more(small.record, large.record)
    if not emptied:
        df = _rank(large.record) - _rank(small.record)
    if df <= 0:
        return None, f"{large.name} has no test: only cells that are empty could tell it from {small.name}."
    # Sampled likelihoods add noise. Each further degree of freedom adds 2 to the variance, and 1 to the mean.
    more, tolerated, note = round(2 * error**2), TOLERATED_BIAS, None
    test = RatioTest(small.name, statistic, df, chi_squared_tail(statistic + more, df + more))
    deflated = chi_squared_tail(statistic / _MOST_INFLATION + more, df + more)
    if large.record.survey:
        if (corrected := _corrected(statistic, df, small.kernels, large)) is None:
            return None, None
        note = f"The p-value of {large.name} has Rao and Scott's correction for the design: {corrected}."
        test, tolerated = replace(test, p_value=corrected.p_value), TOLERATED_BIAS_IN_SURVEY
        deflated = f_tail(corrected.statistic / _MOST_INFLATION, corrected.df, corrected.df_denominator)
    if not emptied and _bias(small, large, df) <= tolerated * math.sqrt(2 * (df + more)):
        return test, note
    sparse = f"The rows are too few for the χ² law to fit {large.name}"
    if deflated < _OVERWHELMING:
        rough = f"{sparse} closely. Its p-value is below {_OVERWHELMING:g}, but the figure is rough."
        return test, " ".join(filter(None, [note, rough]))
    if large.record.survey:
        return replace(test, p_value=None), f"{sparse} under the design, so it has no p-value."
    if obstacle := default_obstacle(small, large):
        return replace(test, p_value=None), f"{sparse}, so it has no p-value. {obstacle}"
    bootstrap = BootstrapTest(small, large, seed)
    p_value, replicates = bootstrap.sequential_p_value(mapper)
    note = f"{sparse}, so its p-value comes from {replicates} data sets {bootstrap.null.origin}"
    finer = f"; {as_option(10 * MOST_BY_DEFAULT + 9, large)} gives a finer one."
    return replace(test, p_value=p_value, replicates=replicates), note + finer


def _rank(record: FitRecord) -> int:
    """The number of weights that the cells with a positive fitted count determine."""
    if record.undetermined:
        return len(record.theta) - len(record.undetermined.directions)
    return record.goodness.df_model - int((record.status == INFINITE).sum())


def _empties_more(small: FitRecord, large: FitRecord) -> bool:
    """Whether the larger fit empties cells that the smaller fills. They are then empty by chance, and not by design."""
    adjusted = small.goodness.df_resid_adjusted, large.goodness.df_resid_adjusted
    if adjusted[0] is not None and adjusted[1] is not None:
        return adjusted[1] + _rank(large) < adjusted[0] + _rank(small)
    return large.goodness.df_model - _rank(large) > small.goodness.df_model - _rank(small)


def _bias(small: Entry, large: Entry, df: int) -> float:
    """About how far the statistic's mean lies above its degrees of freedom.

    Rare cells add Σ 1/(6·count), and the variance of a log odds ratio is Σ 1/count over its cells. Many weights
    in one variable's conditional add about df · weights / 2n, even where no cell is rare.
    """
    rarity = [float(np.nansum((entry.record.se * _steps(entry.kernels)) ** 2)) for entry in (small, large)]
    by_cells, survey = max(rarity[1] - rarity[0], 0.0) / 6, large.record.survey
    rows = large.record.n / ((survey and survey.design_effect) or 1.0)
    return by_cells + df * min(int(large.kernels.blanket_sizes.max()), large.kernels.size) / (2 * rows)


def _steps(kernels: Kernels) -> Floats:
    """The least contrast in each weight's statistic: 1 for bits, 4 for two spins, and 0 where it is continuous."""
    by_column = np.append(np.zeros(kernels.columns.count), 1.0)
    for column, values in kernels.columns.tables.items():
        by_column[column] = np.diff(np.unique(values)).min(initial=np.ptp(values))
    weights, steps = kernels.weights, np.full(kernels.size, np.inf)
    by_monomial = np.ones(weights.monomial_count)
    by_monomial[: len(kernels.columns.monomials)] = by_column[kernels.columns.monomials].prod(axis=1)
    np.minimum.at(steps, weights.weight, np.abs(weights.coefficient) * by_monomial[weights.monomial])
    return np.nan_to_num(steps, posinf=0.0)


def _corrected(statistic: float, df: int, small: Kernels, large: Entry) -> FTest | None:
    record = large.record
    assert record.survey and record.survey.information is not None and record.covariance is not None
    # θ = 0 and each unit vector of the smaller model, as weights of the larger.
    corners = np.array([restated(small, large.kernels, theta) for theta in np.eye(small.size + 1, small.size, -1)])
    within = (corners[1:] - corners[0]).T
    return ratio_test(statistic, record.survey.information, record.covariance, within, df, record.survey.df)


def _notes(entries: Sequence[Entry]) -> Iterator[str]:
    yield from likelihood_notes(entries)
    reasons = [(entry.name, reason) for entry in entries if (reason := _untestable(entry))]
    for reason in dict.fromkeys(reason for _, reason in reasons):
        names = some_of(name for name, its_reason in reasons if its_reason == reason)
        yield f"No likelihood-ratio test for {names}: it does not hold {reason}."
    tested = any(entry.test for entry in entries)
    if not tested and len(entries) - len(reasons) > 1:
        yield "There is no likelihood-ratio test, since no model is a smaller case of another."
    if tested and any(entry.se for entry in entries):
        yield "The p-values allow for the Monte Carlo errors of the likelihoods."
