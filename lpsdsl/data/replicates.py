"""A survey's replicate weights.

Rows whose weights every replicate scales alike form a cluster, so the rest of the design's machinery serves as it is.
"""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data.blocks import Column
from lpsdsl.data.cells import shown
from lpsdsl.errors import DataError

METHODS = "jk1, brr, fay=RHO, sdr or bootstrap"
# Files round their weights, so equal factors differ in later digits.
_DIGITS = 5


def variance_scale(method: object, count: int) -> float:
    """c in Var = c Σ (θᵣ - θ)², for `count` replicates (Wolter 2007; Fay and Train 1995)."""
    name, _, rho = str(method).lower().replace(" ", "").partition("=")
    scales = {"jk1": (count - 1) / count, "brr": 1 / count, "sdr": 4 / count, "bootstrap": 1 / (count - 1)}
    if name in scales and not rho:
        return scales[name]
    if name == "fay" and rho.replace(".", "", 1).isdecimal() and float(rho) < 1:
        return 1 / (count * (1 - float(rho)) ** 2)
    asked = "" if method is None else f", not {shown(str(method))}"
    raise DataError(f"--replicate-weights needs the survey's --replicate-method: {METHODS}, with RHO below 1{asked}")


def likely_method(factors: Floats) -> str:
    """From each replicate's weights over the full ones, as (rows, replicates)."""
    low, middle, high = np.quantile(factors, [0.15, 0.5, 0.85])
    zeros = float((factors == 0).mean())
    if 0 < zeros < 2 / factors.shape[1]:
        return "jk1"
    if abs(low + high - 2) < 0.2 and (abs(factors - 1) < (1 - low) / 2).mean() < 0.1:
        return "brr" if low < 0.05 else f"fay={low:.1f}"
    return "sdr" if zeros < 0.05 and abs(middle - 1) < 0.1 else "bootstrap"


def cluster_column(weights: Floats, replicated: Floats) -> Column:
    """A name for each row's factors that is the same in every block and file."""
    factors = np.rint(replicated / np.where(weights > 0, weights, 1.0)[:, None] * 10**_DIGITS).astype(np.int64)
    mixing = np.random.default_rng(0).integers(1 << 62, size=factors.shape[1]) | 1
    hashes, codes = np.unique(factors @ mixing, return_inverse=True)
    return codes, {code: f"c{value}" for code, value in enumerate(hashes.tolist())}


def factors_of(weight: Floats, replicated: Floats, name: str) -> Floats:
    """From each entry's weight and replicate weights."""
    if not 0.5 < (ratio := float(replicated.mean(axis=1).sum() / weight.sum())) < 2:
        raise DataError(
            f"{name}: the replicate weights are {ratio:.3g} times the weights on average\n"
            "  they must be whole weights; if they are factors, multiply them by the weights"
        )
    return replicated / weight[:, None]
