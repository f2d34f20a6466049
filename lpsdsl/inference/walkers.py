"""Gibbs chains over the open cells of rows, and the path of temperatures that leads them to the model."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.compiler.conditionals import Conditional
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import FitError
from lpsdsl.inference.evidence import open_variables
from lpsdsl.inference.gibbs import Chains
from lpsdsl.schema import MISSING, Rows

AT_RANDOM = -1
_MOST_CONSTANT_STARTS = 8
_SCOUTED_ROWS, _SCOUTS = 8, 64
_STEP_LENGTH, _FEWEST_STEPS, _MOST_STEPS = 0.25, 32, 2_000


class Walkers:
    """One chain for each row. A chain starts at random, or with every open cell in the state `starts` names."""

    def __init__(
        self,
        kernels: Kernels,
        coefficients: Floats,
        evidence: Rows,
        rng: np.random.Generator,
        starts: Ints | None = None,
    ) -> None:
        self._base, self._coefficients, self._rng = kernels.joint.base, coefficients, rng
        variables, states = open_variables(evidence), evidence.widened(kernels.sizes)
        sizes, is_open = kernels.sizes[variables], evidence.states[:, variables] == MISSING
        first = rng.integers(sizes, size=is_open.shape)
        if starts is not None:
            spaced = starts[:, None] * (sizes - 1) // max(1, _constant_starts(sizes) - 1)
            first = np.where(starts[:, None] == AT_RANDOM, first, spaced)
        states[:, variables] = np.where(is_open, first, states[:, variables])
        self.chains = Chains(kernels, Rows(states, evidence.reals))
        self.log_states: Floats = is_open @ np.log(sizes)
        self._steps = kernels.sweep(variables).at(coefficients)
        self._held = None if is_open.all() else np.ascontiguousarray(evidence.states.T != MISSING)
        self._flips = _Flips([step for step in self._steps if _Flips.takes(step)], evidence)
        self._others = [step for step in self._steps if not _Flips.takes(step)]

    def sweep(self, beta: Floats | float = 1.0) -> None:
        chains, betas = self.chains, np.asarray(beta)
        self._flips.sweep(chains, self._rng, betas)
        if self._held is None:
            chains.sweep(self._others, self._rng, betas)
            return
        for step in self._others:
            variables, columns = step.kin.variables, step.kin.columns
            held, states, values = self._held[variables], chains.states[variables], chains.values[columns]
            chains.sweep([step], self._rng, betas)
            chains.states[variables] = np.where(held, states, chains.states[variables])
            chains.values[columns] = np.where(held[:, None], values, chains.values[columns])

    def log_q(self) -> Floats:
        return self._base.value(self.chains.values, self._coefficients)

    def local_entropy(self) -> Floats:
        """Σ over open cells of the entropy given all others. Its mean is at most the joint entropy."""
        total = np.zeros(self.chains.states.shape[1])
        for step in self._steps:
            kin, energies = step.kin, step.log_odds(self.chains.values)
            odds = np.exp(energies)
            entropy = np.log(odds.sum(axis=1)) - (odds * energies).sum(axis=1) / odds.sum(axis=1)
            total += (entropy if self._held is None else entropy * ~self._held[kin.variables]).sum(axis=0)
        return total


class _Flips:
    """Steps that draw one two-state variable each. A dense model has many, and the overhead of each is their cost."""

    def __init__(self, steps: list[Conditional], evidence: Rows) -> None:
        self._steps = []
        for step in steps:
            table = np.ascontiguousarray(step.kin.table[:, 0])
            logit = step.on_columns[0] * (table[1] - table[0])
            self._steps.append((logit, int(step.kin.variables[0]), int(step.kin.columns[0, 0]), table))
        states = evidence.states.T[[variable for _, variable, _, _ in self._steps]]
        self._shape, self._held = states.shape, np.nonzero(states != MISSING)
        self._unreachable = np.where(states[self._held] == 1, -np.inf, np.inf)

    @staticmethod
    def takes(step: Conditional) -> bool:
        plain = step.cofactors is None and isinstance(step.on_columns, np.ndarray)
        return plain and len(step.kin.variables) == 1 and step.kin.table.shape == (2, 1)

    def sweep(self, chains: Chains, rng: np.random.Generator, beta: Floats) -> None:
        thresholds = rng.random(self._shape)
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log(thresholds / (1.0 - thresholds), out=thresholds)
            thresholds /= beta
        thresholds[self._held] = self._unreachable
        states, values = chains.states, chains.values
        for (logit, variable, column, table), threshold in zip(self._steps, thresholds, strict=True):
            states[variable] = high = logit @ values > threshold
            table.take(high.view(np.int8), out=values[column], mode="clip")


def _constant_starts(sizes: Ints) -> int:
    return min(int(sizes.max(initial=1)), _MOST_CONSTANT_STARTS)


def dispersed_starts(kernels: Kernels, evidence: Rows) -> Ints:
    """Random and constant starts. An ordered mode that no random start finds often holds a constant state."""
    return np.arange(AT_RANDOM, _constant_starts(kernels.sizes[open_variables(evidence)]))


def representatives(evidence: Rows) -> Rows:
    """A few rows, on which to tune the sampling of all."""
    return evidence.take(np.unique(np.linspace(0, len(evidence) - 1, _SCOUTED_ROWS).round().astype(np.intp)))


def repeated(rows: Rows, times: int) -> Rows:
    return Rows(np.repeat(rows.states, times, axis=0), rows.reals)


@dataclass(frozen=True, eq=False)
class Path:
    """Inverse temperatures from 0 to 1, and the distance ∫ sd(log q) dβ at which each lies."""

    betas: Floats
    distances: Floats

    @property
    def length(self) -> float:
        return float(self.distances[-1])

    def spaced(self, steps: int) -> Floats:
        """steps + 1 inverse temperatures, such that neighbours overlap equally."""
        return np.interp(np.linspace(0, self.length, steps + 1), self.distances, self.betas)


def find_path(kernels: Kernels, coefficients: Floats, evidence: Rows, rng: np.random.Generator) -> Path:
    """Cool a few chains, in steps that are short where log q varies much."""
    rows = representatives(evidence)
    walkers = Walkers(kernels, coefficients, repeated(rows, _SCOUTS // min(len(rows), 4)), rng)
    betas, distances = [0.0], [0.0]
    while betas[-1] < 1:
        # The 1 keeps some steps where the chains have frozen and log q seems not to vary.
        speed = 1.0 + float(np.sqrt(walkers.log_q().reshape(len(rows), -1).var(axis=1, ddof=1).mean()))
        if not np.isfinite(speed):
            raise FitError("the model's log weights overflow; a weight or a given value is far too large")
        step = min(_STEP_LENGTH / speed, 1 / _FEWEST_STEPS)
        if len(betas) > _MOST_STEPS:
            step = max(step, betas[-1] / _FEWEST_STEPS)
        step = min(step, 1 - betas[-1])
        betas.append(betas[-1] + step if step < 1 - betas[-1] else 1.0)
        distances.append(distances[-1] + speed * step)
        walkers.sweep(betas[-1])
    return Path(np.array(betas), np.array(distances))
