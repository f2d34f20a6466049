"""Passes over the millions of weights of a pairwise model. `estimators/mcmle/whitening.py` describes the first two."""

from __future__ import annotations

from typing import Any

from lpsdsl.sampling.compiled.vectors import compiled, load_32, store, total

RANK = 32


@compiled
def standardise(
    pairs: Any, scales: Any, means: Any, mains: Any, basis: Any, gradient: Any, out: Any, image: Any
) -> None:
    """out = G̃, and image += G̃ · basis. A weight of one column has -1 for its second, and the scale 0."""
    for w in range(len(pairs)):
        a, b = pairs[w, 0], pairs[w, 1]
        out[w] = (gradient[w] - means[a] * mains[b] - means[b] * mains[a]) * scales[w]
        if b >= 0:
            store(image, a * RANK, load_32(image, a * RANK) + load_32(basis, b * RANK) * out[w])
            store(image, b * RANK, load_32(image, b * RANK) + load_32(basis, a * RANK) * out[w])


@compiled
def deflate(pairs: Any, scales: Any, means: Any, basis: Any, stiff: Any, out: Any, shifts: Any) -> None:
    """out = (G̃ - stiff · basisᵀ - basis · stiffᵀ) · scale, and shifts += out · means."""
    for w in range(len(pairs)):
        a, b = pairs[w, 0], pairs[w, 1]
        if b >= 0:
            both = load_32(stiff, a * RANK) * load_32(basis, b * RANK) + load_32(stiff, b * RANK) * load_32(
                basis, a * RANK
            )
            out[w] = (out[w] - total(both)) * scales[w]
            shifts[a] += out[w] * means[b]
            shifts[b] += out[w] * means[a]


@compiled
def scatter(source: Any, places: Any, first: Any, second: Any, out: Any) -> None:
    """out[first] = out[second] = source[places], without numpy's copies of the indices."""
    for i in range(len(places)):
        out[first[i]] = out[second[i]] = source[places[i]]
