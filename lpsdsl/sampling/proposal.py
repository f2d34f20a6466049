"""A proposal for jumps: a distribution fitted to a model's draws, whose rows can be drawn and scored exactly.

A row is written as bits: bit k of a variable says whether its state exceeds k, and is asked only if the state
reaches k. The proposal draws a class, then each bit from a logistic regression on the covariates, the class and
the earlier bits. Classes carry the modes, and regressions the couplings within a mode.

The model knows no classes, so it is extended by r(class | row), a mixture's posterior. The `log density` of a
row is log proposal(class, row) - log r(class | row), and q / density has the mean Z over the proposal's draws.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.columns import as_slice
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.patterns import Rows
from lpsdsl.sampling.compiled.arguments import LANES
from lpsdsl.sampling.layout import aligned, padded
from lpsdsl.sampling.logistic import class_chances, regressions, softmax

_CLASSES, _BITS_PER_CLASS = 8, 3
# With more bits than this the regressions would be costly and mostly noise, so bits depend on the class alone.
_MOST_PREDICTING_BITS = 400
_TRAINING_CELLS, _TRAINING_ROWS_PER_BIT, _FEWEST_TRAINING_ROWS = 1 << 21, 128, 1_024
_REGRESSION_STEPS = 10


def covariates(kernels: Kernels, rows: Rows) -> Floats:
    """The basis columns of the given variables, as (columns, rows)."""
    if not len(kernels.given):
        return np.zeros((0, len(rows)))
    return kernels.columns.evaluate(rows)[kernels.columns.of(kernels.given)]


def is_autoregressive(kernels: Kernels) -> bool:
    """If not, a proposal knows only the modes, and is far from the model within each."""
    return int((kernels.sizes[kernels.visible] - 1).sum()) <= _MOST_PREDICTING_BITS


def training_size(kernels: Kernels) -> int:
    """The draws that a Proposal can make use of."""
    bits = int((kernels.sizes[kernels.visible] - 1).sum()) + 1
    return max(_FEWEST_TRAINING_ROWS, min(_TRAINING_ROWS_PER_BIT * bits, _TRAINING_CELLS // bits))


class Proposal:
    """Its methods take `states` and `held` as (variables, chains), and the chains' `covariates`.

    A held cell keeps its state and adds nothing to the density. `held` is None if only given variables are.
    """

    def __init__(self, kernels: Kernels, draws: Rows, rng: np.random.Generator) -> None:
        draws = draws.take(rng.permutation(len(draws))[: training_size(kernels)])
        self._visible, widths = kernels.visible, kernels.sizes[kernels.visible] - 1
        self._variable, self._starts = np.repeat(kernels.visible, widths), np.cumsum(widths) - widths
        self._level = (np.arange(widths.sum()) - np.repeat(self._starts, widths)).astype(np.int16)[:, None]
        self._two_state = bool((widths == 1).all())
        states, given = np.ascontiguousarray(draws.states.T), covariates(kernels, draws)
        self._centre, self._spread = given.mean(axis=1)[:, None], given.std(axis=1)[:, None]
        self._spread[self._spread == 0] = 1
        bits = self._bits(states).astype(np.float32)
        self.classes = min(_CLASSES, 1 + len(bits) // _BITS_PER_CLASS)
        chances, self._shares = class_chances(bits, self.classes, rng)
        self._log_odds, self._log_off = np.log(chances / (1 - chances)), np.log1p(-chances)
        # A class is written in bits too, which come first.
        self._follows = np.r_[np.arange(self.classes - 1) > 0, self._level[:, 0] > 0]
        self._predicting = self.classes - 1 + len(bits) * is_autoregressive(kernels)
        self._training = self._leading(given), np.vstack([self._class_bits(_pick(self._posterior(bits), rng)), bits])
        self._slopes: Floats | None = None

    def trained(self) -> Floats:
        """The slopes, fitted when first needed: chains that mix without jumps only ask for `membership`."""
        if self._slopes is None:
            leading, bits = self._training
            asked, later = np.ones_like(bits), np.flatnonzero(self._follows)
            asked[later] = bits[later - 1]
            predictors = np.vstack([leading, bits[: self._predicting]])
            reach = np.minimum(len(leading) + np.arange(len(bits)), len(predictors))
            self._slopes = regressions(predictors, bits, asked if len(later) else None, reach, _REGRESSION_STEPS)
        return self._slopes

    def membership(self, states: Ints) -> Floats:
        """r, as (classes, chains): the slowest thing about a chain that is caught in one mode."""
        return self._posterior(self._bits(states))

    def log_density(self, states: Ints, given: Floats, held: Flags | None, rng: np.random.Generator) -> Floats:
        """Of these rows, each with a class drawn from r."""
        bits = self._bits(states)
        r = self._posterior(bits)
        classes = _pick(r, rng)
        logs = self._regress(classes, bits, given, held, -1)[2] - np.log(r[classes, np.arange(len(classes))])
        return logs if held is None else logs + np.log(self._posterior(bits, held)[classes, np.arange(len(classes))])

    def draw(self, states: Ints, given: Floats, held: Flags | None, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """A copy of `states` with new visible cells, and its log density. A chain's held cells choose its class."""
        bits, chains = self._bits(states), np.arange(states.shape[1])
        by_held = None if held is None else self._posterior(bits, held)
        classes = np.zeros_like(chains) if by_held is None else _pick(by_held, rng)
        classes, bits, logs = self._regress(classes, bits, given, held, int(rng.integers(1 << 63)))
        logs += (0.0 if by_held is None else np.log(by_held[classes, chains])) - np.log(
            self._posterior(bits)[classes, chains]
        )
        drawn, wide = states.copy(), np.flatnonzero(np.diff(self._starts, append=len(bits)))
        drawn[as_slice(self._visible[wide])] = (
            bits if self._two_state else np.add.reduceat(bits, self._starts[wide], dtype=np.int16)
        )
        return drawn, logs

    def _regress(
        self, classes: Ints, bits: Flags, given: Floats, held: Flags | None, key: int
    ) -> tuple[Ints, Flags, Floats]:
        """The classes and the bits, drawn anew unless the key is negative; and the regressions' log chance of them."""
        from lpsdsl.sampling.compiled.regressions import regress

        count, head, leading = len(classes), self.classes - 1, padded(self._leading(given), np.float32)
        all_bits = padded(np.vstack([self._class_bits(classes), bits]), np.int8)
        is_open, logs = np.ones_like(all_bits), np.zeros(all_bits.shape[1])
        if held is not None:
            is_open[:head], is_open[head:, :count] = 0, ~held[self._variable]
        room = aligned((len(leading) + len(all_bits), LANES), np.float32), aligned((LANES,), np.float64)
        regress(self.trained(), self._follows, leading, all_bits, is_open, key, *room, logs)
        return all_bits[:head, :count].sum(axis=0), all_bits[head:, :count], logs[:count]

    def _bits(self, states: Ints) -> Flags:
        return states[as_slice(self._variable)] > self._level.astype(states.dtype)

    def _class_bits(self, classes: Ints) -> Flags:
        return classes > np.arange(self.classes - 1)[:, None]

    def _leading(self, given: Floats) -> Floats:
        """The constant and the covariates."""
        return np.vstack([np.ones(given.shape[1]), (given - self._centre) / self._spread], dtype=np.float32)

    def _posterior(self, bits: Flags | Floats, held: Flags | None = None) -> Floats:
        """Each class's chance given the bits, or given those of the `held` cells."""
        values = bits.astype(np.float32, copy=False)
        if held is None:
            logs = self._log_odds @ values + self._log_off.sum(axis=1, keepdims=True)
        else:
            seen = held[self._variable].astype(np.float32)
            logs = self._log_odds @ (values * seen) + self._log_off @ seen
        return softmax(logs + np.log(self._shares))


def _pick(chances: Floats, rng: np.random.Generator) -> Ints:
    cumulative = np.tri(len(chances), dtype=np.float32) @ chances
    return (cumulative[:-1] <= rng.random(chances.shape[1], np.float32) * cumulative[-1]).sum(axis=0)
