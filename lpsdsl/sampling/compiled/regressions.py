"""A proposal's chain of logistic regressions: it draws bits one after another, and scores them."""

from __future__ import annotations

import math
from typing import Any

from lpsdsl.sampling.compiled.arguments import LANES
from lpsdsl.sampling.compiled.vectors import compiled, exp, load, maximum, store, uniform
from lpsdsl.sampling.logistic import LARGEST_LOGIT

# A product of so many chances stays within double precision.
_FACTORS = 48


@compiled
def regress(
    slopes: Any, follows: Any, leading: Any, bits: Any, is_open: Any, key: int, values: Any, product: Any, logs: Any
) -> None:
    """Adds the log chance of each chain's open bits to `logs`. Unless the `key` is negative, they are drawn first.

    Bit b has the logit slopes[b] · (the `leading` predictors, the bits before it). One that `follows` is asked only if
    the bit before it is set. `values` and `product` are room for one vector of chains.
    """
    lead, width = leading.shape
    for chain in range(0, width, LANES):
        for row in range(lead):
            store(values, row * LANES, load(leading, row * width + chain))
        one = load(values, 0)
        store(product, 0, one)
        for b in range(len(bits)):
            first = second = one * 0
            reach, row_slopes = min(lead + b, slopes.shape[1]), slopes[b]
            for k in range(reach // 2):
                first = first + load(values, 2 * k * LANES) * row_slopes[2 * k]
                second = second + load(values, (2 * k + 1) * LANES) * row_slopes[2 * k + 1]
            if reach % 2:
                first = first + load(values, (reach - 1) * LANES) * row_slopes[reach - 1]
            odds = exp(maximum(0 - maximum(0 - first - second, -LARGEST_LOGIT), -LARGEST_LOGIT))
            bit, free = load(bits, b * width + chain), load(is_open, b * width + chain)
            asked = free * load(values, (lead + b - 1) * LANES) if follows[b] else free
            if key >= 0:
                bit = bit * (1 - free) + asked * (uniform(key, b, chain) * (1 + odds) < odds)
                store(bits, b * width + chain, bit)
            store(values, (lead + b) * LANES, bit)
            chance = (bit * odds + (1 - bit)) / (1 + odds)
            store(product, 0, load(product, 0) * (asked * chance + (1 - asked)))
            if b % _FACTORS == _FACTORS - 1 or b == len(bits) - 1:
                for lane in range(LANES):
                    logs[chain + lane] += math.log(product[lane])
                store(product, 0, one)
