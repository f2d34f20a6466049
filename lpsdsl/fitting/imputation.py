"""Fills missing cells with draws, for the risks that cannot sum them out."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks, distinct_rows, sums_by
from lpsdsl.budget import budget
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.blockwise import blockwise
from lpsdsl.estimators.mle import exact_is_affordable
from lpsdsl.estimators.objective import Sample
from lpsdsl.estimators.pairwise.risk import pseudo_likelihood
from lpsdsl.estimators.penalty import Penalty
from lpsdsl.estimators.solving import solve
from lpsdsl.fitting.estimation import Method
from lpsdsl.fitting.starts import independent_start, random_start
from lpsdsl.inference.evidence import opened
from lpsdsl.parallel.long_patterns import LongPatterns
from lpsdsl.patterns import MISSING, Patterns, Rows
from lpsdsl.sampling.chains import Chains

# Each incomplete row is filled in so many times, unless that makes too many rows.
_IMPUTATIONS, _MOST_DRAWS = 5, 500_000
_SWEEPS, _SWEEPS_FROM_SCRATCH = 3, 12
_MOST_ROUNDS, _ROUNDS_IF_HIDDEN = 30, 15
# EM forgets its start by the missing share of the information in each round. It ends when this much is left.
_LEFT_OF_START = 0.03
# With fewer rows in a state, its share of missing cells is mostly chance.
_FEWEST_ROWS = 50


def sums_out_quickly(sample: Sample) -> bool:
    """Whether a selection had better follow the exact likelihood than impute.

    That holds for a table of moderate size, and where hidden variables or rules would slow the imputing chains.
    """
    kernels = sample.kernels
    simple = kernels.linear and kernels.space.connected
    most = budget().likelihood_terms_on_path if simple else budget().likelihood_terms
    return exact_is_affordable(sample) and kernels.partition.summation.cost <= most


def observed_together(sample: Sample) -> Floats:
    """The share of the rows that show both of two variables, as (variables, variables). Hidden ones count as shown."""
    return sample.summed(_shown_together) / sample.n


def _shown_together(block: Sample) -> Floats:
    states, count = block.patterns.rows.states, len(block.kernels.variables)
    together = np.zeros((count, count))
    for part in chunks(len(states), count):
        shown = (states[part] != MISSING).astype(float)
        shown[:, block.kernels.hidden] = 1.0
        together += (shown.T * block.patterns.counts[part]) @ shown
    return together


def imputations(sample: Sample) -> float:
    """How many times an incomplete row is filled in. A pattern is filled in at least once."""
    return min(_IMPUTATIONS, _MOST_DRAWS / sample.incomplete_rows)


def usable(sample: Sample, method: Method) -> Sample:
    """With its missing cells imputed, unless the method sums them out."""
    return sample if method.maximises_likelihood else imputed(sample, method.options.seed)


def imputed(sample: Sample, seed: int = 0) -> Sample:
    """The same rows, with the same n and design, but with each missing cell drawn from a fit of the whole model.

    This is stochastic EM (Celeux and Diebolt 1985), with Gibbs sweeps as its E step and pseudo-likelihood as its M
    step. A row's several imputations are stacked, and share its count.
    """
    kernels, patterns = sample.kernels, sample.patterns
    if not sample.has_gaps or kernels.ignores_gaps:
        return sample
    rng, times = np.random.default_rng([seed, 5]), imputations(sample)
    theta = independent_start(sample) if kernels.linear else random_start(sample, rng)
    imputer = None if sample.is_long else _Imputer(kernels, patterns, theta, times, rng)
    # Under a standard normal prior on the interactions, few rows cannot make an imputation certain.
    penalty = Penalty.of(sample)
    tight = (kernels.statistics.orders > 1) & ~penalty.covers
    precision = np.where(tight, sample.scale**2 / sample.resolution, penalty.softened(sample).precision)
    penalty = replace(penalty, precision=precision)
    for rounds_left in range(_rounds(sample), -1, -1):
        if imputer:
            filled = Sample(kernels, imputer.filled(theta, _SWEEPS))
        else:
            assert isinstance(patterns, LongPatterns)
            layout = patterns.layout.completed(kernels.visible, kernels.sizes)
            filled = Sample(kernels, patterns.changed(_filled, layout, kernels, theta, times, rng.integers(1 << 62)))
        if rounds_left:
            risk = blockwise(filled, partial(pseudo_likelihood, dtype=np.float32))
            theta = solve(risk, penalty, theta, max_iter=6, roughly=0.1 / sample.resolution).theta
    return filled


class _Imputer:
    """A chain for each imputation of the incomplete patterns."""

    def __init__(self, kernels: Kernels, patterns: Patterns, theta: Floats, times: float, rng: Any) -> None:
        self._kernels, self._patterns = kernels, patterns
        self._draws = np.ceil(patterns.repeats * kernels.incomplete(patterns.rows) * times).astype(np.intp)
        self._chains = Chains(kernels, theta, patterns.rows.take(np.repeat(np.arange(len(patterns)), self._draws)), rng)

    def filled(self, theta: Floats, sweeps: int) -> Patterns:
        self._chains.follow(theta)
        self._chains.sweep(count=sweeps)
        return _stacked(self._patterns, self._draws, opened(self._kernels, self._chains.rows(), self._kernels.hidden))


def _filled(block: Patterns, kernels: Kernels, theta: Floats, times: float, seed: int) -> Patterns:
    """A block of long data keeps no chains between the rounds."""
    if not block.may_lack(kernels.visible):
        return block
    return _Imputer(kernels, block, theta, times, block.generator(seed)).filled(theta, _SWEEPS_FROM_SCRATCH)


def _rounds(sample: Sample) -> int:
    """The weight that lacks most information is that of a pair, or of a variable beside a state that hides it."""
    together = observed_together(sample)
    missing_share = max(1 - float(together[together > 0].min()), _most_hidden(sample.pilot), _LEFT_OF_START)
    rounds = math.ceil(math.log(_LEFT_OF_START) / math.log(min(missing_share, 0.99)))
    return min(rounds, _MOST_ROUNDS) if sample.kernels.linear else _ROUNDS_IF_HIDDEN


def _most_hidden(sample: Sample) -> float:
    """The largest share of the rows in some state that lack one variable. A state that always skips it tells none."""
    from scipy.sparse import csr_array

    kernels, states, counts = sample.kernels, sample.patterns.rows.states, sample.patterns.counts
    row, variable = np.nonzero((states != MISSING) & (kernels.sizes > 0))
    category = (np.cumsum(kernels.sizes) - kernels.sizes)[variable] + states[row, variable]
    by_state = csr_array((counts[row], (category, row)), (kernels.sizes.sum(), len(states)))
    rows, lacking = by_state.sum(axis=1), by_state @ (states[:, kernels.visible] == MISSING)
    shares = lacking[rows >= _FEWEST_ROWS] / rows[rows >= _FEWEST_ROWS, None]
    return float(shares[shares < 1 - 1e-9].max(initial=0.0))


def _stacked(patterns: Patterns, draws: Ints, drawn: Rows) -> Patterns:
    """Pattern i gives way to its `draws[i]` rows of `drawn`, or stays if it has none."""
    copies = np.maximum(draws, 1)
    origin = np.repeat(np.arange(len(patterns)), copies)
    states = patterns.rows.states.astype(drawn.states.dtype)[origin]
    states[draws[origin] > 0] = drawn.states
    first, rank = distinct_rows(states)
    rows, counts = Rows(states[first], drawn.reals), sums_by(rank, (patterns.counts / copies)[origin], len(first))
    if (design := patterns.design) is None:
        return Patterns(rows, counts)
    # An entry of the design takes a few of its pattern's copies, so that the entries do not multiply beyond bounds.
    taken = np.minimum(np.ceil(design.rows * _IMPUTATIONS).astype(np.intp), copies[design.pattern])
    entry = np.repeat(np.arange(len(taken)), taken)
    entry = entry[np.argsort(design.pattern[entry], kind="stable")]
    pattern = design.pattern[entry]
    copy = (np.cumsum(copies) - copies)[pattern] + np.arange(len(entry)) % copies[pattern]
    sizes = {name: (getattr(design, name) / taken)[entry] for name in ("rows", "weight", "square")}
    return Patterns.weighted(rows, replace(design.entries(entry), pattern=rank[copy], **sizes))
