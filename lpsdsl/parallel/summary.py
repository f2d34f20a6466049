"""What the calling process knows of long data without holding its rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lpsdsl.parallel.packed import Layout, Shard
from lpsdsl.parallel.shards import added
from lpsdsl.patterns import Design

_SUMS = ("patterns", "total", "entries", "rows", "square", "factor_products", "held")


@dataclass(frozen=True)
class Summary:
    """A `design` is kept without its entries. The fields after it are their number, and sums over them."""

    layout: Layout
    patterns: int
    total: float
    smallest_count: float
    whole_counts: bool
    design: Design | None = None
    entries: int = 0
    rows: float = 0.0
    square: float = 0.0
    factor_products: Any = None
    held: Any = None
    # The clusters that have entries. In one shard's summary, each has its stratum in its upper 32 bits.
    clusters: Any = None

    @classmethod
    def of(cls, shard: Shard) -> Summary:
        counts, design = shard.counts, shard.design
        rows = design.rows if design else counts
        whole = rows.dtype.kind == "u" or bool((rows % 1 == 0).all())
        smallest = float(counts.min()) if len(counts) else np.inf
        plain = shard.layout, len(shard), float(counts.sum(dtype=float)), smallest, whole
        if design is None:
            return cls(*plain)
        sums = len(design.rows), float(design.rows.sum()), float(design.square.sum()), design.factor_products
        if design.cluster is None:
            return cls(*plain, design.entries(np.arange(0)), *sums, held=design.held)
        keys = np.unique(design.stratum.astype(np.int64) << 32 | design.cluster)
        return cls(*plain, design.entries(np.arange(0)), *sums, clusters=keys)

    @staticmethod
    def joined(parts: Sequence[Summary]) -> Summary:
        sums = {name: added(getattr(part, name) for part in parts) for name in _SUMS}
        smallest, whole = min(part.smallest_count for part in parts), all(part.whole_counts for part in parts)
        if (design := parts[0].design) and design.clustered:
            # One cluster's entries may lie in several shards.
            keys = np.unique(np.concatenate([part.clusters for part in parts]))
            sums |= {"held": np.bincount(keys >> 32, minlength=len(design.sizes)), "clusters": keys & 0xFFFFFFFF}
        return replace(parts[0], smallest_count=smallest, whole_counts=whole, **sums)
