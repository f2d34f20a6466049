"""Sums of products of functions that take the values 0, 1 and -1, from their bits. One word holds 64 draws.

`nonzero` and `negative` are (functions, words). If no function is ever negative, `negative` has no rows.
"""

from __future__ import annotations

from typing import Any

from lpsdsl.sampling.compiled.vectors import compiled, inlined, ones_in

# So many functions' words stay in the fastest cache.
_TILE = 8


@inlined
def _product_sum(nonzero: Any, negative: Any, first: int, second: int) -> int:
    total, left, right = 0, nonzero[first], nonzero[second]
    for word in range(len(left)):
        total += ones_in(left[word] & right[word])
    if len(negative):
        left_sign, right_sign = negative[first], negative[second]
        for word in range(len(left)):
            total -= 2 * ones_in(left[word] & right[word] & (left_sign[word] ^ right_sign[word]))
    return total


@compiled
def pair_sums(nonzero: Any, negative: Any, pairs: Any, sums: Any) -> None:
    """For each listed pair of functions."""
    for i in range(len(pairs)):
        sums[i] = _product_sum(nonzero, negative, pairs[i, 0], pairs[i, 1])


@compiled
def add_gram(nonzero: Any, negative: Any, start: int, stop: int, gram: Any) -> None:
    """For each function from `start` to `stop`, with every one before `stop`."""
    for tile in range(start, stop, _TILE):
        for second in range(stop):
            for first in range(tile, min(tile + _TILE, stop)):
                gram[first, second] += _product_sum(nonzero, negative, first, second)
