"""The Gibbs kernel: many chains at once, over the open cells of rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints
from lpsdsl.compiler.conditionals import Conditional
from lpsdsl.sampling.running_totals import RunningTotals
from lpsdsl.sampling.state import ChainState, precision_for

_BELOW_ONE = 1 - 2.0**-22


def assign(chains: ChainState, variables: Ints, new: Ints) -> tuple[Floats, Flags]:
    """Sets some variables, as (variables, chains). Gives the change in log q, and whether the rules are met."""
    before = chains.joint().values
    chains.states[variables] = new
    after = chains.joint().values
    return np.where(after > -np.inf, after - before, 0.0), after > -np.inf


class Gibbs:
    """Draws each of `variables` once, given all the others, the hidden ones last."""

    def __init__(self, chains: ChainState, variables: Ints) -> None:
        self._rng, self._dtype, self._theta = chains.rng, precision_for(chains.evidence), chains.theta[:0]
        self._steps = chains.kernels.sweep(variables)
        held = (chains.held[step.kin.variables] for step in self._steps)
        self._held: list[Flags | None] = [own if own.any() else None for own in held]
        height = max((len(step.kin.variables) for step in self._steps if step.kin.flips), default=0)
        self._scratch = np.empty((2, height, len(chains)), self._dtype)
        self._totals = RunningTotals(chains.kernels.tallies, self._dtype)

    def _load(self, chains: ChainState) -> None:
        if chains.theta is not self._theta:
            self._theta, coefficients = chains.theta, chains.kernels.weights.coefficients(chains.theta)
            self._conditionals = [Conditional.of(step, coefficients.astype(self._dtype)) for step in self._steps]
            self._totals.follow(coefficients)
        self.states, self._values = chains.states, chains.kernels.columns.evaluate(rows := chains.rows(), self._dtype)
        self._totals.restart(rows)

    def step(self, chains: ChainState) -> None:
        self._load(chains)
        betas = None if np.ndim(chains.beta) == 0 and chains.beta == 1 else np.asarray(chains.beta, self._dtype)
        for conditional, held in zip(self._conditionals, self._held, strict=True):
            draw = self._draw_bits if conditional.step.kin.flips else self._draw_levels
            draw(conditional, held, betas)
        chains.moved()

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

    def conditionals(self, chains: ChainState) -> Iterator[tuple[Ints, Floats]]:
        """Open variables, and each one's distribution given all other cells, as (variables, states, chains)."""
        self._load(chains)
        for conditional, held in zip(self._conditionals, self._held, strict=True):
            kin, energies = conditional.step.kin, conditional.energies(self._values).astype(float)
            self._add_totals(kin.variables, energies, 1.0)
            odds = np.exp(energies - energies.max(axis=1, keepdims=True))
            if held is not None:
                certain = self.states[kin.variables, None] == np.arange(len(kin.table))[:, None]
                odds = np.where(held[:, None], certain, odds)
            yield kin.variables, odds / odds.sum(axis=1, keepdims=True)


def _fill_logistic(rng: np.random.Generator, noise: Floats, spare: Floats) -> None:
    """Standard logistic noise, from 32 random bits each, which reach ±22."""
    # The size of a word gives the chance of the nearer tail, where single precision is finest; its sign, the side.
    spare[:] = rng.bit_generator.random_raw((noise.size + 1) // 2).view(np.int32)[: noise.size].reshape(noise.shape)
    spare += 0.5
    np.divide(2.0**32, np.abs(spare, out=noise), out=noise)
    noise -= 1
    np.copysign(np.log(noise, out=noise), spare, out=noise)
