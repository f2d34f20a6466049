"""The shrunken fits that a contrast compares. Without shrinkage a rare item's edges swing so far that nothing shows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.solving import DEFAULT_MAX_ITER
from lpsdsl.fitting.methods import method_class
from lpsdsl.fitting.methods.minimising import Minimising, minimising
from lpsdsl.fitting.options import FitOptions
from lpsdsl.fitting.resampling import split, with_counts
from lpsdsl.fitting.selection.candidates import Candidates
from lpsdsl.fitting.selection.rules import rule_class
from lpsdsl.fitting.selection.rules.base import Selector
from lpsdsl.fitting.selection.rules.ridge import RidgeSelector
from lpsdsl.fitting.selection.standardised import Standardised
from lpsdsl.fitting.starts import independent_start
from lpsdsl.networks.contrast import Weigh
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.patterns import Patterns
from lpsdsl.solvers.working_set import GroupSolver

# In units of log-likelihood.
_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """`words` tell the user how `weigh` fits. `prior` is the statement that it adds to the model, or empty."""

    weigh: Weigh
    words: str
    prior: str = ""


def contrasting_method(options: FitOptions) -> str:
    """`pl` stands in for `auto`, and for a method that minimises no risk."""
    return options.method if options.method != "auto" and issubclass(method_class(options.method), Minimising) else "pl"


def compares_selections(options: FitOptions, patterns: Patterns) -> bool:
    """Whether the networks are those of --select. The bootstrap of a design needs fits that vary smoothly."""
    return bool(options.select and rule_class(options.select).shrinks and not patterns.design)


def shrinkage(pooled: Sample, options: FitOptions, mapper: Mapper) -> Shrinkage:
    """All that is tuned is tuned on the pooled rows, which no permutation changes."""
    if options.select and compares_selections(options, pooled.patterns):
        selector = rule_class(options.select).of(pooled, options, None, mapper)
        return Shrinkage(partial(_by_selector, selector, pooled), f"the fits of --select {options.select}")
    method, structure, prior = minimising(contrasting_method(options), options), pooled.kernels.structure, ""
    words = f"`{method.name}` fits under the model's prior"
    loose = (pooled.kernels.statistics.orders >= 2) & ~Penalty.of(pooled).covers
    if terms := tuple(structure.families_of(structure.free[loose])):
        tuning = replace(options, method=method.name, select="cv", ridge=True, penalize=terms)
        folds = split(pooled.patterns, np.random.default_rng(options.seed))
        chosen = RidgeSelector(pooled, tuning, None, mapper).choose(pooled, folds, mapper)
        pooled = Sample(chosen.kernels, pooled.patterns)
        prior = f"prior {', '.join(terms)} ~ normal(0, {chosen.selection.penalties[chosen.selection.chosen]:g})"
        words = f"`{method.name}` fits under `{prior}`, a width cross-validated on the pooled rows"
    if options.select:
        words += f"; --select {options.select} serves only the fits that -o saves"
    pooled = Sample(pooled.kernels, replace(pooled.patterns, design=None))
    candidates = Candidates(pooled, None)
    rough = _under_prior(pooled, method, candidates, candidates.to_eta(independent_start(pooled)))
    start = candidates.to_eta(independent_start(pooled)) if rough is None else rough
    return Shrinkage(partial(_by_prior, pooled, method, candidates, start), words, prior)


def _by_selector(selector: Selector, pooled: Sample, counts: Floats | Ints) -> Floats | None:
    refitted = selector.refit(with_counts(pooled, counts), None, selector.method)
    return None if refitted is None else refitted.theta


def _by_prior(
    pooled: Sample, method: Minimising, candidates: Candidates, start: Floats, counts: Floats | Ints
) -> Floats | None:
    eta = _under_prior(with_counts(pooled, counts), method, candidates, start)
    return None if eta is None else candidates.to_theta @ eta


def _under_prior(sample: Sample, method: Minimising, candidates: Candidates, start: Floats) -> Floats | None:
    """η. A selection's wide guard keeps the threshold finite of an item that one group never has."""
    problem, groups = Standardised(sample, method, candidates), candidates.groups
    solver = GroupSolver(problem, groups, _TOLERANCE / sample.n, method.options.max_iter or DEFAULT_MAX_ITER)
    eta = solver.refit(start, np.ones(groups.count + 1, bool)).theta
    return eta if solver.converged else None
