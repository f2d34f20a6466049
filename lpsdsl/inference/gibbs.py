"""The Gibbs kernel: many chains at once, over the open cells of rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.conditionals import Conditional
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch, LogWeights
from lpsdsl.inference.evidence import open_variables, opened
from lpsdsl.schema import MISSING, Rows

# A larger covariate's term may cancel against its intercept, which single precision would blur.
_LARGEST_REAL_IN_SINGLE = 100.0
AT_RANDOM = -1
_MOST_CONSTANT_STARTS = 8


class Chains:
    """One chain for each row of `evidence`: its MISSING cells are drawn from q at θ, and its other cells are held.

    A chain begins at its row of `start`, and at random where that is None or MISSING.
    `states` is (variables, chains); read it, and change it only through `restart`.
    """

    def __init__(
        self, kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator, start: Rows | None = None
    ) -> None:
        self.kernels, self.evidence, self._rng = kernels, evidence, rng
        large = any(np.abs(reals).max(initial=0) > _LARGEST_REAL_IN_SINGLE for reals in evidence.reals.values())
        self._dtype = np.float64 if large else np.float32
        self._steps = kernels.sweep(open_variables(evidence))
        is_held = np.ascontiguousarray(evidence.states.T != MISSING)
        held = (is_held[step.kin.variables] for step in self._steps)
        self._held: list[Flags | None] = [own if own.any() else None for own in held]
        # Fresh memory for each step would take longer to map than to fill.
        height = max((len(step.kin.variables) for step in self._steps if step.kin.flips), default=0)
        self._scratch = np.empty((2, height, len(evidence)), self._dtype)
        self.restart(start)
        self.follow(theta)

    def restart(self, start: Rows | None = None) -> None:
        states = self.evidence.widened(self.kernels.sizes)
        if start is not None:
            np.copyto(states, start.states, "unsafe", where=states == MISSING)
        rows = filled_at_random(self.kernels, Rows(states, self.evidence.reals), self._rng)
        self.states = np.ascontiguousarray(rows.states.T)
        self._values = self.kernels.columns.evaluate(rows).astype(self._dtype)

    def follow(self, theta: Floats) -> None:
        """Go on from the present states, under other weights."""
        self._coefficients = self.kernels.weights.coefficients(theta)
        own = self._coefficients.astype(self._dtype)
        self._conditionals = [Conditional.of(step, own) for step in self._steps]

    def rows(self, which: Ints | slice = slice(None)) -> Rows:
        return Rows(self.states[:, which].T.copy(), self.evidence.reals)

    def column_values(self, variables: Ints, which: Ints) -> Floats:
        """The basis columns of these variables, as (columns, the listed chains): what to watch for mixing."""
        return self._values[:, which][self.kernels.columns.of(variables)].astype(float)

    def joint(self) -> LogWeights:
        """log q(x, h) of the present states, and ϕ through `pull`, `push` and `gram`. Use it before the next sweep."""
        batch = Batch(self.kernels.joint, Rows(self.states.T, self.evidence.reals), self._values)
        return LogWeights(batch, self._coefficients, 1.0)

    def log_q(self) -> Floats:
        return self.joint().values.astype(float)

    def log_states(self) -> Floats:
        """The log of the number of states that each chain can be in: its log Z at beta = 0."""
        return (self.evidence.states == MISSING) @ np.log(np.maximum(self.kernels.sizes, 1))

    def sweep(self, beta: Floats | float = 1.0) -> None:
        """Draw each open cell once from q^beta, the hidden ones last. Each chain may have its own beta."""
        betas = None if np.ndim(beta) == 0 and beta == 1 else np.asarray(beta, self._dtype)
        for conditional, held in zip(self._conditionals, self._held, strict=True):
            draw = self._draw_bits if conditional.step.kin.flips else self._draw_levels
            draw(conditional, held, betas)

    def _draw_bits(self, conditional: Conditional, held: Flags | None, beta: Floats | None) -> None:
        """A variable goes to its second state if its field exceeds a logistic threshold."""
        kin = conditional.step.kin
        low, high = kin.table[:, 0].tolist()
        gap, columns = high - low, kin.columns[:, 0]
        thresholds, bits = self._scratch[:, : len(columns)]
        _fill_logistic(self._rng, thresholds, bits)
        if beta is not None or gap != 1:
            thresholds /= gap if beta is None else gap * np.maximum(beta, 1e-30)
        thresholds -= conditional.outer_fields(self._values, bits)
        if held is not None:
            np.copyto(thresholds, np.where(self.states[kin.variables] == 1, -np.inf, np.inf), "unsafe", where=held)
        if conditional.within is None:
            np.less(thresholds, 0, out=bits)
        else:
            if low:
                thresholds -= low * conditional.within.sum(axis=1, keepdims=True)
            bits[:] = self.states[kin.variables]
            for couplings, threshold, own in zip(gap * conditional.within, thresholds, bits, strict=True):
                own[:] = couplings.dot(bits) > threshold
        self.states[kin.variables] = bits
        if (low, gap) != (0, 1):
            bits *= gap
            bits += low
        self._values[columns] = bits

    def _draw_levels(self, conditional: Conditional, held: Flags | None, beta: Floats | None) -> None:
        kin, odds = conditional.step.kin, conditional.energies(self._values)
        if beta is not None:
            odds *= beta
        odds -= odds.max(axis=1, keepdims=True)
        cumulative = np.tri(len(kin.table), dtype=self._dtype) @ np.exp(odds, out=odds)
        uniform = self._rng.random((len(odds), 1, odds.shape[2]), self._dtype)
        drawn = (cumulative[:, :-1] <= uniform * cumulative[:, -1:]).sum(axis=1, dtype=self.states.dtype)
        if held is not None:
            drawn = np.where(held, self.states[kin.variables], drawn)
        self.states[kin.variables] = drawn
        self._values[kin.columns.T] = kin.table.T.astype(self._dtype).take(drawn, axis=1)

    def conditionals(self) -> Iterator[tuple[Ints, Floats]]:
        """Open variables, and each one's distribution given all other cells, as (variables, states, chains)."""
        for conditional, held in zip(self._conditionals, self._held, strict=True):
            kin, energies = conditional.step.kin, conditional.energies(self._values).astype(float)
            odds = np.exp(energies - energies.max(axis=1, keepdims=True))
            if held is not None:
                certain = self.states[kin.variables, None] == np.arange(len(kin.table))[:, None]
                odds = np.where(held[:, None], certain, odds)
            yield kin.variables, odds / odds.sum(axis=1, keepdims=True)

    def local_entropy(self) -> Floats:
        """Σ over open cells of the entropy given all others. Its mean is at most the joint entropy."""
        total = np.zeros(self.states.shape[1])
        for _, chances in self.conditionals():
            total -= (chances * np.log(np.maximum(chances, 1e-300))).sum(axis=(0, 1))
        return total


def _fill_logistic(rng: np.random.Generator, noise: Floats, spare: Floats) -> None:
    """Standard logistic noise, from 32 random bits each, which reach ±22."""
    # The size of a word gives the chance of the nearer tail, where single precision is finest; its sign, the side.
    spare[:] = rng.bit_generator.random_raw((noise.size + 1) // 2).view(np.int32)[: noise.size].reshape(noise.shape)
    spare += 0.5
    np.divide(2.0**32, np.abs(spare, out=noise), out=noise)
    noise -= 1
    np.copysign(np.log(noise, out=noise), spare, out=noise)


def filled_at_random(kernels: Kernels, rows: Rows, rng: np.random.Generator) -> Rows:
    """A copy of the rows with a uniform draw in each MISSING cell."""
    states, variables = rows.widened(kernels.sizes), open_variables(rows)
    drawn = rng.integers(kernels.sizes[variables], size=(len(rows), len(variables)), dtype=states.dtype)
    states[:, variables] = np.where(states[:, variables] == MISSING, drawn, states[:, variables])
    return Rows(states, rows.reals)


def randomized(kernels: Kernels, rows: Rows, variables: Ints, rng: np.random.Generator) -> Rows:
    """A copy of the rows with uniform draws for `variables`."""
    return filled_at_random(kernels, opened(kernels, rows, variables), rng)


def dispersed_starts(kernels: Kernels, evidence: Rows) -> Ints:
    """The kinds of start for `starting_rows`: AT_RANDOM, then 0, 1, … for constant states from low to high.

    An ordered mode that no random start finds often holds a constant state.
    """
    levels = int(kernels.sizes[open_variables(evidence)].max(initial=1))
    return np.arange(AT_RANDOM, min(levels, _MOST_CONSTANT_STARTS))


def starting_rows(kernels: Kernels, evidence: Rows, kinds: Ints) -> Rows:
    """A `start` for Chains, with one of `dispersed_starts` for each row."""
    spaced = kinds[:, None] * (kernels.sizes - 1) // max(1, dispersed_starts(kernels, evidence)[-1])
    return Rows(np.where(kinds[:, None] == AT_RANDOM, MISSING, spaced), evidence.reals)
