"""A proposal for jumps: a distribution fitted to a model's draws, whose rows can be drawn and scored exactly.

A row is written as bits: bit k of a variable says whether its state exceeds k, and is asked only if the state
reaches k. The proposal draws a class, then each bit from a logistic regression on the covariates, the class and
the earlier bits. Classes carry the modes, and regressions the couplings within a mode.

The model knows no classes, so it is extended by r(class | row), a mixture's posterior. The `log density` of a
row is log proposal(class, row) - log r(class | row), and q / density has the mean Z over the proposal's draws.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.sampling.logistic import LARGEST_LOGIT, class_chances, regressions, softmax
from lpsdsl.schema import Rows

_CLASSES, _BITS_PER_CLASS = 8, 3
# With more bits than this the regressions would be costly and mostly noise, so bits depend on the class alone.
_MOST_PREDICTING_BITS = 400
_TRAINING_CELLS, _TRAINING_ROWS_PER_BIT, _FEWEST_TRAINING_ROWS = 1 << 21, 128, 1_024
_BLOCK, _CELLS, _REGRESSION_STEPS = 16, 1 << 18, 10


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
        bits = self._bits(states)
        self.classes = min(_CLASSES, 1 + len(bits) // _BITS_PER_CLASS)
        chances, self._shares = class_chances(bits, self.classes, rng)
        self._log_odds, self._log_off = np.log(chances / (1 - chances)), np.log1p(-chances)

        # Predictors: the constant, covariates, the class's bits, the row's bits.
        self._lead = 1 + len(given)
        self._head = self._lead + self.classes - 1
        self._width = self._head + len(bits) * is_autoregressive(kernels)
        self._training = self._values(bits, _pick(self._posterior(bits), rng), given)

    @cached_property
    def _slopes(self) -> Floats:
        """Fitted when first needed: chains that mix without jumps only ask for `membership`."""
        values = self._training
        del self._training
        reach = np.minimum(np.arange(self._lead, len(values)), self._width)
        asked = self._asked(values, None)
        return regressions(values[: self._width], values[self._lead :], asked, reach, _REGRESSION_STEPS)

    def __getstate__(self) -> dict[str, object]:
        """Workers get the slopes, and not the draws behind them."""
        return {"_slopes": self._slopes} | vars(self)

    def _bits(self, states: Ints) -> Floats:
        return (states[self._variable] > self._level).astype(np.float32)

    def _posterior(self, bits: Floats, seen: Flags | None = None) -> Floats:
        if seen is None:
            logs = self._log_odds @ bits + self._log_off.sum(axis=1, keepdims=True)
        else:
            logs = self._log_odds @ (bits * seen) + self._log_off @ seen.astype(np.float32)
        return softmax(logs + np.log(self._shares))

    def membership(self, states: Ints) -> Floats:
        """r, as (classes, chains): the slowest thing about a chain that is caught in one mode."""
        return self._posterior(self._bits(states))

    def _values(self, bits: Floats, classes: Ints, given: Floats) -> Floats:
        values = np.empty((self._head + len(bits), bits.shape[1]), np.float32)
        values[0], values[1 : self._lead] = 1, (given - self._centre) / self._spread
        values[self._lead : self._head], values[self._head :] = classes > np.arange(self.classes - 1)[:, None], bits
        return values

    def _asked(self, values: Floats, held: Flags | None) -> Floats:
        """Which bits are drawn, the class's first. A chain with held cells takes its class from those."""
        asked = np.ones((len(values) - self._lead, values.shape[1]), np.float32)
        class_bits = self.classes - 1
        asked[1:class_bits] = values[self._lead : self._head - 1]
        if not self._two_state:
            later = np.flatnonzero(self._level)
            asked[class_bits + later] = values[self._head + later - 1]
        if held is not None:
            asked[:class_bits] = 0
            asked[class_bits:] *= ~held[self._variable]
        return asked

    def _log_density(self, values: Floats, logits: Floats, r: Floats, held: Flags | None) -> Floats:
        """Overwrites `logits`."""
        bits, classes = values[self._head :], values[self._lead : self._head].sum(axis=0).astype(np.intp)
        np.clip(logits, -LARGEST_LOGIT, LARGEST_LOGIT, out=logits)
        logits *= 1 - 2 * values[self._lead :]
        np.exp(logits, out=logits)
        logits += 1
        losses = np.einsum("br,br->r", np.log(logits, out=logits), self._asked(values, held))
        own = (classes, np.arange(len(classes)))
        if held is not None:
            losses -= np.log(self._posterior(bits, held[self._variable])[own])
        return -losses - np.log(r[own])

    def log_density(self, states: Ints, given: Floats, held: Flags | None, rng: np.random.Generator) -> Floats:
        """Of these rows, each with a class drawn from r."""
        logs = np.empty(states.shape[1])
        for part in chunks(len(logs), len(self._slopes), _CELLS):
            bits = self._bits(states[:, part])
            r = self._posterior(bits)
            values = self._values(bits, _pick(r, rng), given[:, part])
            own = None if held is None else held[:, part]
            logs[part] = self._log_density(values, self._slopes @ values[: self._width], r, own)
        return logs

    def draw(self, states: Ints, given: Floats, held: Flags | None, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """A copy of `states` with new visible cells, and its log density."""
        drawn, logs = states.copy(), np.empty(states.shape[1])
        for part in chunks(len(logs), len(self._slopes), max(_CELLS, 2_048 * len(self._slopes))):
            own = None if held is None else held[:, part]
            values, logits = self._draw_bits(states[:, part], given[:, part], own, rng)
            bits = values[self._head :]
            logs[part] = self._log_density(values, logits, self._posterior(bits), own)
            wide = np.flatnonzero(np.diff(self._starts, append=len(bits)))
            drawn[self._visible[wide], part] = bits if self._two_state else np.add.reduceat(bits, self._starts[wide])
        return drawn, logs

    def _draw_bits(
        self, states: Ints, given: Floats, held: Flags | None, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        lead, class_bits, count = self._lead, self.classes - 1, states.shape[1]
        values = self._values(self._bits(states), np.zeros(count, np.intp), given)
        thresholds = _thresholds(rng, (len(self._slopes), count))
        if held is not None:
            seen = held[self._variable]
            classes = _pick(self._posterior(values[self._head :], seen), rng)
            thresholds[:class_bits] = np.where(classes > np.arange(class_bits)[:, None], -np.inf, np.inf)
            np.copyto(thresholds[class_bits:], np.where(values[self._head :], -np.inf, np.inf), "unsafe", where=seen)
        follows = np.r_[np.arange(class_bits) > 0, self._level[:, 0] > 0].tolist()
        logits = np.empty_like(thresholds)
        for block in chunks(len(logits), 1, _BLOCK):
            known = min(lead + block.start, self._width)
            np.matmul(self._slopes[block, :known], values[:known], out=logits[block])
            for b in range(block.start, block.stop):
                if (stop := min(lead + b, self._width)) > known:
                    logits[b] += np.dot(self._slopes[b, known:stop], values[known:stop])
                np.less(thresholds[b], logits[b], out=values[lead + b])
                if follows[b]:
                    values[lead + b] *= values[lead + b - 1]
        return values, logits


def _thresholds(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    """Logistic noise, made infinite in its tails: to compare a logit with it is to compare the clipped logit."""
    noise = rng.random(shape, np.float32)
    noise /= 1 - noise
    with np.errstate(divide="ignore"):
        np.log(noise, out=noise)
    if len(tails := np.flatnonzero(np.abs(noise) > LARGEST_LOGIT)):
        noise.flat[tails] *= np.inf
    return noise


def _pick(chances: Floats, rng: np.random.Generator) -> Ints:
    cumulative = np.tri(len(chances), dtype=np.float32) @ chances
    return (cumulative[:-1] <= rng.random(chances.shape[1], np.float32) * cumulative[-1]).sum(axis=0)
