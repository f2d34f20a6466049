"""A survey fit's design effect, tests of fit and information criteria."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lpsdsl.errors import LpsdslWarning, counted
from lpsdsl.estimators.objective import Sample
from lpsdsl.fitting.boundary import cells_in_all
from lpsdsl.fitting.covariance.assessment import NO_DEGREES_OF_FREEDOM
from lpsdsl.fitting.estimation import Estimate, Uncertainty
from lpsdsl.fitting.goodness import TOLERATED_BIAS_IN_SURVEY, Goodness, deviance_bias
from lpsdsl.fitting.survey.rao_scott import table_tests
from lpsdsl.fitting.survey.record import Survey
from lpsdsl.inference.markov import is_start

MOST_WEIGHTS_TO_TEST, _MOST_CELLS = 500, 2_048
_FEWEST_DF = 8


def surveyed(fitted: Estimate, uncertainty: Uncertainty, goodness: Goodness) -> tuple[Survey | None, Goodness]:
    """Under a design a weight costs its design effect in AIC and BIC (Lumley and Scott 2015), or they are left out."""
    sample = fitted.sample
    if (design := sample.patterns.design) is None:
        return None, goodness
    survey, effect = Survey(design.df, sample.patterns.effective_total), uncertainty.design_effect
    survey = replace(survey, finite_population=design.population is not None, replicates=uncertainty.replicates)
    if design.replicates:
        survey = replace(survey, replicate_method=design.replicates.method, scale=design.replicates.scale)
    if goodness.aic is None or goodness.log_likelihood is None:
        return survey, goodness
    if sample.is_markov and _only_in_time(sample):
        return survey, goodness
    loss = -2 * goodness.log_likelihood
    if design.df and not (goodness.log_likelihood_se or sample.is_long or len(sample.patterns) > _MOST_CELLS):
        survey, goodness = _tested(fitted, survey, goodness)
    if not effect:
        return survey, replace(goodness, aic=None, bic=None)
    inverse, information = uncertainty.flatness.inverse, None
    if inverse is not None and len(inverse) <= MOST_WEIGHTS_TO_TEST:
        scale = np.outer(sample.scale, sample.scale)
        information = sample.n * np.linalg.pinv(inverse * scale, 1e-14, hermitian=True) * scale
    spent = effect * goodness.df_model
    goodness = replace(goodness, aic=loss + 2 * spent, bic=loss + spent * math.log(max(sample.n / effect, 1.0)))
    return replace(survey, design_effect=effect, information=information), goodness


def _tested(fitted: Estimate, survey: Survey, goodness: Goodness) -> tuple[Survey, Goodness]:
    """With the tests of fit, unless the table is sparse once its counts are divided by their design effect."""
    sample, deviance, df = fitted.sample, goodness.deviance, goodness.df_resid or 0
    if deviance is None or df < 1:
        return survey, goodness
    by_deviance, by_pearson = table_tests(sample, fitted.solution.theta, deviance, df)
    effect = deviance / df / by_deviance.statistic if by_deviance and deviance else 1.0
    reciprocals = float(np.sum(1 / (sample.patterns.counts / effect + 1)))
    if deviance_bias(reciprocals, (cells_in_all(sample) or 0) - len(sample.patterns), df) > TOLERATED_BIAS_IN_SURVEY:
        return survey, replace(goodness, sparse=True)
    return replace(survey, deviance_test=by_deviance, pearson_test=by_pearson), replace(goodness, sparse=False)


def _only_in_time(sample: Sample) -> bool:
    """Whether no cluster holds several series, and all weigh the same. A hidden chain's likelihood is then whole."""
    design, starts = sample.patterns.design, is_start(sample.kernels, sample.patterns.rows)
    assert design and design.cluster is not None
    return bool(np.ptp(sample.patterns.counts) < 1e-9 and np.bincount(design.cluster[starts]).max() == 1)


def survey_warnings(fitted: Estimate) -> Iterator[LpsdslWarning]:
    design, size = fitted.sample.patterns.design, fitted.sample.kernels.size
    if design is None or not design.clustered or design.df >= max(size, _FEWEST_DF):
        return
    cause = f"The clusters give {counted(design.df, 'degree')} of freedom"
    if design.df == 0:
        harm = f"There are no standard errors, intervals or tests: {NO_DEGREES_OF_FREEDOM}"
    elif design.df < size:
        harm = (
            f"{cause}, too few for {size:,} weights. Each interval holds on its own, but tests of several weights at "
            "once, AIC and BIC are unreliable. Write fewer terms"
        )
    else:
        harm = f"{cause}, so the standard errors are themselves rough, and the intervals may be too narrow"
    yield LpsdslWarning("few-clusters", harm + ".")
