"""EM for a class model in which every table is free, so that its M step is a closed form.

It works on the square roots of the probabilities, where extrapolation (SQUAREM; Varadhan and Roland 2008) cannot leave
the space and the boundary is an ordinary point. Several starts share each pass over the rows. Arrays of probabilities
are (classes, starts, cells), with the class shares as cell 0.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from lpsdsl import progress
from lpsdsl.arrays import Flags, Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.latent.mixture import Mixture
from lpsdsl.patterns import Patterns, Rows

# No probability falls below this, so that it can always come back.
_FLOOR = 1e-10
# One that is below this and still falling is on the boundary, and goes to the rounding error of 1.
_VANISHING, _ZERO = 1e-6, float(np.exp(-36.0))
_STILL_GROWING = 1.005
# A start is given up if it would need this many more cycles like its last to draw level with the best.
_HOPELESS = 1e5
_MOST_DENSE = 1 << 24


class FreeMixture:
    """A Mixture of one stratum, with each row's share of the data. Only the weights in `moving` leave zero."""

    def __init__(self, mixture: Mixture, shares: Floats, moving: Flags) -> None:
        from scipy.sparse import csr_array

        tables = self.tables = mixture.tables
        self._shares, self._sizes = shares, np.diff(tables.starts)
        self._block = np.repeat(np.arange(len(self._sizes)), self._sizes)
        # A block that a row does not show at all has probability 1, and imputing it would only slow EM down.
        lengths = np.diff(np.append(mixture.starts, len(mixture.cell)))
        block_sizes = self._sizes[self._block[mixture.cell[mixture.starts]]]
        informative = np.flatnonzero((lengths < block_sizes) | (lengths == 1))
        cells = csr_array((np.ones(len(mixture.cell)), (mixture.answer, mixture.cell)))
        self._cells = _dense_if_small(cells[informative])
        self._answers = mixture.answers[:, informative]
        if len(informative) <= 8 * len(self._sizes):
            self._answers = _dense_if_small(self._answers)
        # Odds are against the first class; the tables of items are against their first state already.
        cell, state = np.divmod(np.arange(tables.design.shape[0]), tables.classes)
        self._kept = np.flatnonzero(np.where(cell == 0, state > 0, cell != tables.starts[self._block[cell]]))
        first = (cell[self._kept] == 0).astype(float)
        design = tables.design * moving
        design = design if isinstance(design, np.ndarray) else design.tocsr()
        self._design = design[self._kept] - csr_array(first[:, None]) @ design[[0]]
        self._offset = tables.offset[self._kept] - first * tables.offset[0]
        gram = _dense_if_small(self._design.T @ self._design)
        self._inverse = np.linalg.inv(gram + 1e-9 * np.diag(np.maximum(gram.diagonal(), 1.0)))

    @classmethod
    def of(cls, kernels: Kernels, patterns: Patterns) -> FreeMixture | None:
        """The model without the effects of given variables, or None unless that can state every set of tables."""
        if len(kernels.given):
            states = patterns.rows.states.copy()
            states[:, kernels.given] = states[0, kernels.given]
            patterns = Patterns.of(Rows(states, patterns.rows.reals), patterns.counts)
        if (mixture := Mixture.of(kernels, patterns.rows)) is None:
            return None
        free = cls(mixture, patterns.counts / patterns.total, kernels.statistics.degrees(kernels.given) == 0)
        odds = np.random.default_rng(0).standard_normal(len(free._kept))
        return free if np.allclose(free._design @ free._solved(odds), odds, rtol=0, atol=1e-8) else None

    def _solved(self, odds: Floats) -> Floats:
        theta = np.zeros(len(self._inverse))
        for _ in range(3):
            theta += self._inverse @ (self._design.T @ (odds - self._design @ theta))
        return theta

    def theta_of(self, chances: Floats) -> Floats:
        """The weights that give these (classes, cells) probabilities."""
        logs = np.log(chances)
        firsts = logs[:, self.tables.starts[:-1]]
        logs -= firsts[:, self._block]
        logs[:, 0] = firsts.sum(axis=1) - firsts[0].sum()
        return self._solved(logs.T.ravel()[self._kept] - self._offset)

    def near(self, theta: Floats) -> Floats:
        """The (classes, cells) probabilities at θ, moved off the boundary."""
        logs, starts = self.tables.at(theta).T, self.tables.starts[:-1]
        totals = np.logaddexp.reduceat(logs, starts, axis=1)
        chances = np.exp(logs - totals[:, self._block])
        chances[:, 0] = np.exp(totals.sum(axis=1) - np.logaddexp.reduce(totals.sum(axis=1)))
        return self.inside(chances)

    def inside(self, chances: Floats) -> Floats:
        return self._normalised(chances + 1e-3)

    def random(self, rng: np.random.Generator) -> Floats:
        chances = rng.uniform(0.02, 1.0, (self.tables.classes, len(self._block)))
        chances[:, 0] = 1.0
        return self._normalised(chances)

    def _normalised(self, counts: Floats) -> Floats:
        totals = np.add.reduceat(counts, self.tables.starts[:-1], axis=-1)
        totals[..., 0] = totals[..., 0].sum(axis=0)
        return np.maximum(counts / np.repeat(totals, self._sizes, axis=-1), _FLOOR)

    def _step(self, chances: Floats) -> tuple[Floats, Floats]:
        """The probabilities after one EM step, and each start's mean log-likelihood before it."""
        classes, starts, cells = chances.shape
        flat = chances.reshape(-1, cells)
        by_answer = flat @ self._cells.T
        logs, counts, total = np.log(by_answer), np.full(by_answer.shape, 1e-300), np.zeros(starts)
        for part in chunks(len(self._shares), len(flat), 1 << 15 if isinstance(self._answers, np.ndarray) else 1 << 22):
            answers = self._answers if part.stop - part.start == len(self._shares) else self._answers[part]
            joint = np.ascontiguousarray(logs @ answers.T).reshape(classes, starts, -1)
            top = joint.max(axis=0)
            joint -= top
            sums = np.exp(np.maximum(joint, -300.0, out=joint), out=joint).sum(axis=0)
            joint *= self._shares[part] / sums
            counts += joint.reshape(len(flat), -1) @ answers
            total += (top + np.log(sums)) @ self._shares[part]
        return self._normalised((flat * ((counts / by_answer) @ self._cells) + 1e-300).reshape(chances.shape)), total

    def maximise(self, starts: list[Floats], tol: float, cycles: int) -> list[tuple[Floats, float, int]]:
        """Each start's probabilities, mean log-likelihood and steps, once a cycle of three gains less than `tol`.

        A cycle takes two EM steps, with the first and second differences r and v, then one from x + 2·a·r + a²·v.
        The step length a is |r| / |v|, up to a limit that grows while it does well.
        """
        current, values = np.stack(starts, axis=1), np.full(len(starts), -np.inf)
        active, longest, steps = np.arange(len(starts)), np.ones(len(starts)), np.ones(len(starts), int)
        for _ in progress.track("EM", iter(range(cycles))):
            steps[active] += 3
            before = current[:, active]
            once, value = self._step(before)
            twice, better = self._step(once)
            root, middle = np.sqrt(before), np.sqrt(once)
            move, bend = middle - root, np.sqrt(twice) - 2 * middle + root
            length = np.sqrt((move**2).sum(axis=(0, 2)) / ((bend**2).sum(axis=(0, 2)) + 1e-300))
            length = length.clip(1.0, longest[active])[:, None]
            extrapolated = self._normalised((root + 2 * length * move + length**2 * bend) ** 2 + 1e-300)
            extrapolated, after = self._step(extrapolated)
            good = after >= better
            current[:, active] = np.where(good[:, None], extrapolated, twice)
            growth = np.where(length[:, 0] >= longest[active], 3, 1)
            longest[active] = np.where(good, longest[active] * growth, np.maximum(length[:, 0] / 3, 1))
            gain = np.where(good, after, better) - np.minimum(value, values[active])
            values[active] = np.where(good, after, better)
            growing = (twice > _STILL_GROWING * once).any(axis=(0, 2))
            active = active[((gain > tol) | growing) & (gain * _HOPELESS >= values.max() - values[active])]
            if not len(active):
                break
        last, values = self._step(current)
        last[(last < _VANISHING) & (last <= current)] = _ZERO
        return list(zip(last.swapaxes(0, 1), values.tolist(), steps.tolist(), strict=True))


def _dense_if_small(matrix: Any) -> Any:
    small = matrix.shape[0] * matrix.shape[1] <= _MOST_DENSE
    return matrix.toarray() if small and not isinstance(matrix, np.ndarray) else matrix
