"""The Gibbs kernel: many chains at once, over the open cells of rows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.conditionals import Conditional
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.compiler.marginal import Batch, LogWeights
from lpsdsl.inference.evidence import open_variables, opened
from lpsdsl.inference.leaps import Leaps
from lpsdsl.inference.running_totals import RunningTotals
from lpsdsl.schema import MISSING, Rows

# A larger covariate's term may cancel against its intercept, which single precision would blur.
_LARGEST_REAL_IN_SINGLE = 100.0
AT_RANDOM = -1
_MOST_CONSTANT_STARTS = 8
_BELOW_ONE = 1 - 2.0**-22


class Chains:
    """One chain for each row of `evidence`: its MISSING cells are drawn from q at θ, and its other cells are held.

    A chain begins at its row of `start`, and at random where that is None or MISSING. No chain is ever in an
    impossible row: such a start is changed as little as the rules need.
    `states` is (variables, chains); read it, and change it only through `restart` and `flip`.
    """

    def __init__(
        self, kernels: Kernels, theta: Floats, evidence: Rows, rng: np.random.Generator, start: Rows | None = None
    ) -> None:
        self.kernels, self.evidence, self._rng = kernels, evidence, rng
        large = any(np.abs(reals).max(initial=0) > _LARGEST_REAL_IN_SINGLE for reals in evidence.reals.values())
        self._dtype: type[np.floating] = np.float64 if large else np.float32
        self._steps = kernels.sweep(open_variables(evidence))
        is_held = np.ascontiguousarray(evidence.states.T != MISSING)
        held = (is_held[step.kin.variables] for step in self._steps)
        self._held: list[Flags | None] = [own if own.any() else None for own in held]
        # Fresh memory for each step would take longer to map than to fill.
        height = max((len(step.kin.variables) for step in self._steps if step.kin.flips), default=0)
        self._scratch = np.empty((2, height, len(evidence)), self._dtype)
        self._totals = RunningTotals(kernels.tallies, self._dtype)
        rigid = (group for group in kernels.space.groups if not group.always_connected)
        self._leaps = [Leaps(kernels, group, evidence, rng) for group in rigid]
        self.restart(start)
        self.follow(theta)

    def restart(self, start: Rows | None = None) -> None:
        rows = self.kernels.space.filled(self.evidence, self._rng, start)
        self.states = np.ascontiguousarray(rows.states.T)
        self._totals.restart(Rows(self.states.T, rows.reals))
        self._values = self.kernels.columns.evaluate(rows, self._dtype)

    def follow(self, theta: Floats) -> None:
        """Go on from the present states, under other weights."""
        self._coefficients = self.kernels.weights.coefficients(theta)
        kernels, own = self.kernels, self._coefficients.astype(self._dtype)
        self._conditionals = [Conditional.of(step, own) for step in self._steps]
        self._alone = cache(lambda variable: Conditional.of(kernels.single_step(variable), own))
        self._totals.follow(self._coefficients)

    def rows(self, which: Ints | slice = slice(None)) -> Rows:
        return Rows(self.states[:, which].T.copy(), self.evidence.reals)

    def column_values(self, variables: Ints, which: Ints) -> Floats:
        """The basis columns of these variables, as (columns, the listed chains): what to watch for mixing."""
        return self._values[:, which][self.kernels.columns.of(variables)].astype(float)

    def joint(self) -> LogWeights:
        """log q(x, h) of the present states, and ϕ through `pull`, `push` and `gram`. Use it before the next sweep."""
        rows = Rows(self.states.T, self.evidence.reals)
        batch = Batch(self.kernels.joint, rows, self._values, self._totals.positions)
        return LogWeights(batch, self._coefficients, 1.0)

    def log_q(self) -> Floats:
        return self.joint().values.astype(float)

    def log_states(self) -> Floats:
        """The log of the number of states that each chain can be in: its log Z at beta = 0."""
        return self.kernels.space.log_counts(self.evidence)

    def sweep(self, beta: Floats | float = 1.0) -> None:
        """Draw each open cell once from q^beta, the hidden ones last. Each chain may have its own beta."""
        betas = None if np.ndim(beta) == 0 and beta == 1 else np.asarray(beta, self._dtype)
        for leaps in self._leaps:
            for variables, proposed in leaps.proposals(self.states):
                self._leap(variables, proposed, 1.0 if betas is None else betas)
        for conditional, held in zip(self._conditionals, self._held, strict=True):
            draw = self._draw_bits if conditional.step.kin.flips else self._draw_levels
            draw(conditional, held, betas)

    def flip(self, variables: Ints, which: Flags) -> None:
        """Change some two-state variables, as (variables, chains), of a model without totals."""
        self.states[variables] ^= which
        for kin in self.kernels.columns.kindred_among(variables):
            self._values[kin.columns[:, 0]] = kin.table[:, 0].astype(self._dtype).take(self.states[kin.variables])

    def _leap(self, variables: Ints, new: Ints, beta: Floats | float) -> None:
        """Metropolis's test. The monomials' gain is that of one change after another."""
        old, values = self.states[variables], self._values
        gain, possible = self._totals.change(variables, old, new, values)
        conditionals = [self._alone(variable) for variable in variables.tolist()]
        for conditional, states in zip(conditionals, new, strict=True):
            kin = conditional.step.kin
            after = kin.table.T.astype(self._dtype).take(states, axis=1)
            gain += np.einsum("cr,cr->r", after - values[kin.columns[0]], conditional.outer_fields(values))
            values[kin.columns[0]] = after
        new = np.where(possible & (beta * gain >= -self._rng.standard_exponential(len(gain))), new, old)
        for variable, conditional, was, now in zip(variables.tolist(), conditionals, old, new, strict=True):
            kin = conditional.step.kin
            self.states[variable], values[kin.columns[0]] = now, kin.table.T.take(now, axis=1)
            self._totals.move(variable, was, now)

    def _in_totals(self, variables: Ints) -> list[tuple[int, int]]:
        """The places and numbers of those that are in some total."""
        links = self._totals.links
        return [(i, v) for i, v in enumerate(variables.tolist()) if v in links] if links else []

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
        totals, in_totals = self._totals, dict(self._in_totals(kin.variables))
        if conditional.within is None:
            np.less(thresholds, 0, out=bits)
            for i, v in in_totals.items():
                field = np.zeros_like(thresholds[i])
                bits[i] = totals.draw_bit(v, self.states[v], field, thresholds[i], gap, self._values)
        else:
            if low:
                thresholds -= low * conditional.within.sum(axis=1, keepdims=True)
            bits[:] = self.states[kin.variables]
            for i, (couplings, threshold) in enumerate(zip(gap * conditional.within, thresholds, strict=True)):
                if (u := in_totals.get(i)) is None:
                    bits[i] = couplings.dot(bits) > threshold
                else:
                    bits[i] = totals.draw_bit(u, self.states[u], couplings.dot(bits), threshold, gap, self._values)
        self.states[kin.variables] = bits
        if (low, gap) != (0, 1):
            bits *= gap
            bits += low
        self._values[columns] = bits

    def _draw_levels(self, conditional: Conditional, held: Flags | None, beta: Floats | None) -> None:
        kin, logs = conditional.step.kin, conditional.energies(self._values)
        if beta is not None:
            logs *= beta
        # Variables that share a total are drawn one after another.
        for part in [slice(i, i + 1) for i in range(len(logs))] if self._in_totals(kin.variables) else [slice(None)]:
            variables, odds = kin.variables[part], logs[part]
            self._add_totals(variables, odds, 1.0 if beta is None else beta)
            odds -= odds.max(axis=1, keepdims=True)
            cumulative = np.tri(len(kin.table), dtype=self._dtype) @ np.exp(odds, out=odds)
            # The target stays below the sum even after rounding, so a last state without weight is never drawn.
            targets = self._rng.random((len(odds), 1, odds.shape[2]), self._dtype) * _BELOW_ONE * cumulative[:, -1:]
            drawn = (cumulative[:, :-1] <= targets).sum(axis=1, dtype=self.states.dtype)
            if held is not None:
                drawn = np.where(held[part], self.states[variables], drawn)
            self._totals.move(int(variables[0]), self.states[variables[0]], drawn[0])
            self.states[variables] = drawn
        self._values[kin.columns.T] = kin.table.T.astype(self._dtype).take(self.states[kin.variables], axis=1)

    def _add_totals(self, variables: Ints, logs: Floats, beta: Floats | float) -> None:
        """Adds the tables and the rules to log q^beta, which is (variables, states, chains)."""
        for i, variable in self._in_totals(variables):
            energies, forbidden = self._totals.by_state(variable, self.states[variable], self._values)
            logs[i] += np.where(forbidden, -np.inf, beta * energies)

    def conditionals(self) -> Iterator[tuple[Ints, Floats]]:
        """Open variables, and each one's distribution given all other cells, as (variables, states, chains)."""
        for conditional, held in zip(self._conditionals, self._held, strict=True):
            kin, energies = conditional.step.kin, conditional.energies(self._values).astype(float)
            self._add_totals(kin.variables, energies, 1.0)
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
    """A copy of the rows with their MISSING cells filled, all possible ways being equally likely."""
    return kernels.space.filled(rows, rng)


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
