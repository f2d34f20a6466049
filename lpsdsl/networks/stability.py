"""How far a centrality's order of the nodes survives the dropping of rows (Epskamp, Borsboom and Fried 2018)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lpsdsl.arrays import Floats

CORRELATION, CERTAINTY = 0.7, 0.95


@dataclass(frozen=True, eq=False)
class Correlations:
    """Between a measure on all rows and in the refits: for each share `dropped`, their mean and middle 95%.

    `cs` is the largest share at which 95% of the refits correlate above 0.7: 0 if there is none, and NaN if the
    measure does not tell the nodes apart in the first place.
    """

    dropped: Floats
    mean: Floats
    low: Floats
    high: Floats
    cs: float

    @classmethod
    def of(cls, values: Floats, refits: Floats, dropped: Floats) -> Correlations:
        """`refits` is (refits, nodes). One that failed, or tells no nodes apart, counts as uncorrelated."""
        shares, usable = np.unique(dropped), np.isfinite(values)
        if usable.sum() < 2 or not np.ptp(values[usable]) > 1e-12 * np.abs(values[usable]).max():
            return cls(shares, shares * np.nan, shares * np.nan, shares * np.nan, np.nan)
        with np.errstate(invalid="ignore", divide="ignore"):
            correlations = np.nan_to_num(_standardised(refits[:, usable]) @ _standardised(values[None, usable])[0])
        steps = [correlations[dropped == share] for share in shares]
        low, high = np.array([np.quantile(step, [0.025, 0.975]) for step in steps]).T
        stable = np.array([(step > CORRELATION).mean() >= CERTAINTY for step in steps])
        return cls(shares, np.array([step.mean() for step in steps]), low, high, float(shares[stable].max(initial=0.0)))


def _standardised(rows: Floats) -> Floats:
    centred = rows - rows.mean(axis=1, keepdims=True)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)
