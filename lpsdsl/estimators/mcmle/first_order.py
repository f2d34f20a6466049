"""Many cheap steps along the whitened gradient, for models too large for Newton's (Younes 1989).

An update is θ -= rate · W·g, for the gradient g of the risk and the `Whitening` W.
The rate falls over a round, so that the chains catch up with θ, and the last steps are averaged.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.estimators.mcmle.draws import weighted_gradient
from lpsdsl.estimators.mcmle.search import Search
from lpsdsl.parallel.long_patterns import LongPatterns
from lpsdsl.patterns import Rows
from lpsdsl.progress import Advance
from lpsdsl.sampling.layout import layout_of

UPDATES_PER_STEP = 10
# An update's noise costs a row about rate · weights / (2 · chains) in log-likelihood, which must stay below a limit.
# Hidden variables have a long way to go, and so are allowed more.
_MOST_RATE, _MOST_NOISE, _MOST_NOISE_IF_HIDDEN = 0.3, 5.0, 20.0
_WARMING_UPDATES, _LAST_RATE, _AVERAGED = 10, 0.1, 0.3
# A gradient whose whitened square is over so many times that of its noise gets a shorter step.
_LONGEST = 4.0
_UPDATES_PER_WHITENING = 50


def first_round(kernels: Kernels, most_steps: int) -> int:
    """Its steps. Hidden variables take far more to find their parts."""
    return max(1, most_steps // (10 if kernels.linear else 2))


def sweeps_per_update(kernels: Kernels) -> int:
    """A protein's chains mix slowly, and its updates cost as much as several sweeps."""
    return 4 if len(layout_of(kernels).tabled) else 2


class FirstOrderSearch(Search):
    def run(self, effort: int, most_steps: int, advance: Advance) -> Floats:
        """One round, with `effort` times the draws of the first, up to `most_steps` in all. It advances by about 1."""
        steps = min(first_round(self.target.kernels, most_steps) * effort, most_steps - self.steps)
        self.descend(steps * UPDATES_PER_STEP, advance)
        self.steps += steps
        return self.theta

    def descend(self, updates: int, advance: Advance) -> None:
        """Moves θ to its mean over the last updates."""
        target, batches = self.target, self._batches()
        noise = _MOST_NOISE if target.kernels.linear else _MOST_NOISE_IF_HIDDEN
        total, averaged = np.zeros(len(self.theta), target.dtype), max(1, round(_AVERAGED * updates))
        due, trust = 0, 1.0
        for update in range(updates):
            if update == 0 or (update >= due and not target.kernels.linear):
                inverse, made = target.whitening(self.theta, self.gaps, self.rng), update
                by_chance, due = max(inverse.effective, 1) / len(target.evidence), update + _UPDATES_PER_WHITENING
                rate = min(_MOST_RATE, 2 * noise / by_chance)
            step = inverse(gradient := self._gradient(batches))
            # Hidden units that all learn one feature soon move together, and then a stale whitening overshoots.
            excess = 0.0 if target.kernels.linear else float(gradient @ step) / (_LONGEST * (by_chance + 2))
            if excess > 1:
                due = min(due, made + _WARMING_UPDATES // 2)
            trust = max(0.8 * trust, _LAST_RATE) if excess > 1 else min(1.02 * trust, 1.0)
            schedule = min(1, (update + 1) / _WARMING_UPDATES, _LAST_RATE + 2 * (1 - update / updates))
            step *= rate * schedule * trust / max(excess, 1)
            self.theta = self.theta - step
            # The chains need not copy a θ that cannot change.
            self.theta.flags.writeable = False
            if update >= updates - averaged:
                total += self.theta
            advance(1 / updates)
        self.theta = total / averaged

    def _gradient(self, batches: Iterator[Rows]) -> Floats:
        target, theta = self.target, self.theta
        self.follow(len(target.evidence) / 2)
        self.model.sweep(sweeps_per_update(target.kernels))
        parts, weights = [self.model.rows()], [target.model.weights]
        if self.gaps and target.gaps:
            self.gaps.sweep(1)
            parts, weights = [*parts, self.gaps.rows()], [*weights, -target.gaps.weights]
        # With hidden variables the data's part depends on θ, so a batch of the complete rows stands for them all.
        if batched := not target.kernels.linear and len(target.whole):
            parts.append(batch := next(batches))
            weights.append(np.full(len(batch), -target.held.shares[target.whole].sum() / len(batch)))
        drawn = weighted_gradient(target.kernels, theta, Rows.joined(parts), np.concatenate(weights))
        return drawn + target.prior_slope(theta) if batched else target.gradient(theta, drawn)

    def _batches(self) -> Iterator[Rows]:
        """Complete patterns, as many at a time as there are chains. Each pass has every one as often as its count.

        A pass over long data is one over a new subsample.
        """
        target, size, every = self.target, len(self.target.evidence), self.target.sample.patterns
        patterns = target.held.patterns.take(target.whole)
        count = size * max(1, round(min(target.held.n, 1e6) / size))
        while True:
            if target.by_blocks and isinstance(every, LongPatterns):
                patterns = every.subsample(len(target.whole), int(self.rng.integers(1 << 30)))
            sums = np.cumsum(patterns.counts)
            places = (np.arange(count) + self.rng.random()) / count * sums[-1]
            order = self.rng.permutation(np.searchsorted(sums[:-1], places))
            yield from map(patterns.rows.take, order.reshape(-1, size))
