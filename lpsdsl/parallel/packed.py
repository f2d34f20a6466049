"""Rows packed into a few bits for each cell, and the pieces that long data is kept in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, Ints, chunks, sums_by
from lpsdsl.patterns import Design, Patterns, Rows, state_dtype

_CELLS_IN_CACHE = 1 << 18


@dataclass(frozen=True, eq=False)
class Layout:
    """Column j lies between low[j] and high[j]. Neighbouring columns share a word: a byte, where that will do."""

    low: Ints
    high: Ints
    reals: Mapping[int, Floats] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows) -> Layout:
        return cls(rows.states.min(axis=0).astype(int), rows.states.max(axis=0).astype(int), rows.reals)

    def completed(self, variables: Ints, sizes: Ints) -> Layout:
        """For rows in which these variables are never missing, and may have any of their states."""
        among = np.isin(np.arange(len(self.low)), variables)
        return Layout(np.where(among, 0, self.low), np.where(among, sizes - 1, self.high), self.reals)

    @cached_property
    def _places(self) -> tuple[Any, Ints, Ints, Ints]:
        """The type of a word; and each column's word, shift and mask."""
        bits = [span.bit_length() for span in (self.high - self.low).tolist()]
        dtype, words, shifts, used = np.min_scalar_type((1 << max(bits, default=1)) - 1), [], [], 0
        for width in bits:
            room = 8 * dtype.itemsize - used % (8 * dtype.itemsize)
            used += room * (width > room)
            words.append(used // (8 * dtype.itemsize))
            shifts.append(used % (8 * dtype.itemsize))
            used += width
        masks = (1 << np.array(bits, int)) - 1
        return dtype, np.array(words, np.intp), np.array(shifts, dtype)[:, None], masks.astype(dtype)[:, None]

    def pack(self, states: Ints) -> Ints:
        """(rows, columns) → (words, rows)."""
        dtype, word, shifts, _ = self._places
        starts = np.searchsorted(word, np.arange(word.max(initial=0) + 2)).tolist()
        words, low = np.empty((len(starts) - 1, len(states)), dtype), self.low.astype(dtype)[:, None]
        for part in chunks(len(states), len(word), _CELLS_IN_CACHE):
            cells = states[part].T.astype(dtype, order="C")
            cells -= low
            cells <<= shifts
            for target, start, stop in zip(words[:, part], starts, starts[1:], strict=False):
                np.bitwise_or.reduce(cells[start:stop], axis=0, out=target)
        return words

    def unpack(self, words: Ints) -> Ints:
        """The inverse of `pack`. Each column is contiguous, as the kernels want it."""
        dtype, word, shifts, masks = self._places
        cells = words[word]
        cells >>= shifts
        cells &= masks
        signed = state_dtype(int(self.high.max(initial=0)) + 1)
        states = cells.view(signed) if signed.itemsize == dtype.itemsize else cells.astype(signed)
        if self.low.any():
            states += self.low.astype(signed)[:, None]
        return states.T


def hashes(words: Ints, seed: int = 0) -> Ints:
    """64 well-mixed bits for each packed row, by the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    together = 8 // words.itemsize
    padded = np.zeros((words.shape[1], -(-len(words) // together) * together), words.dtype)
    padded[:, : len(words)] = words.T
    keys = np.full(words.shape[1], (seed + 1) * 0x9E3779B97F4A7C15 % (1 << 64), np.uint64)
    for column in padded.view(np.uint64).T:
        keys ^= column
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
            keys ^= keys >> np.uint64(shift)
            keys *= np.uint64(factor)
        keys ^= keys >> np.uint64(31)
    return keys


def compact(counts: Floats) -> Any:
    """Counts as bytes, if they can be: most patterns of long data occur once."""
    small = counts.max(initial=0) < 256 and np.array_equal(whole := counts.astype(np.uint8), counts)
    return whole if small else counts.astype(float, copy=False)


@dataclass(frozen=True, eq=False)
class Shard:
    """Packed patterns. The entries of the `design` are in the order of their patterns."""

    layout: Layout
    words: Ints
    counts: Any
    design: Design | None = None

    def __len__(self) -> int:
        return len(self.counts)

    def __sizeof__(self) -> int:
        """Dask takes work to the data by this."""
        arrays = self.words, self.counts, *(self.design.by_entry.values() if self.design else ())
        return sum(array.nbytes for array in arrays)

    @classmethod
    def of(cls, layout: Layout, patterns: Patterns) -> Shard:
        design = patterns.design and patterns.design.entries(np.argsort(patterns.design.pattern, kind="stable"))
        return cls(layout, layout.pack(patterns.rows.states), compact(patterns.counts), design)

    def part(self, rows: slice) -> Shard:
        if design := self.design:
            design = design.entries(slice(*np.searchsorted(design.pattern, [rows.start, rows.stop])))
            design = replace(design, pattern=design.pattern - rows.start)
        return Shard(self.layout, self.words[:, rows], self.counts[rows], design)

    def take(self, which: Ints | Flags) -> Shard:
        """`which` must keep the order."""
        design = self.design and self.design.take(which, len(self))
        return Shard(self.layout, self.words[:, which], self.counts[which], design)

    def unpacked(self) -> Patterns:
        return Patterns(Rows(self.layout.unpack(self.words), self.layout.reals), self.counts.astype(float), self.design)

    def in_order(self, order: Ints) -> Shard:
        if design := self.design:
            pattern = np.argsort(order)[design.pattern]
            design = replace(design, pattern=pattern).entries(np.argsort(pattern, kind="stable"))
        return Shard(self.layout, self.words.take(order, axis=1), self.counts[order], design)

    def dealt(self, keys: Ints, count: int) -> list[Shard]:
        """In `count` pieces, by the remainder of each pattern's key."""
        piece = (keys % keys.dtype.type(count)).astype(np.uint16)
        ordered = self.in_order(np.argsort(piece, kind="stable"))
        ends = np.cumsum(np.bincount(piece, minlength=count)).tolist()
        # Copies could be freed sooner, but would leave the heap full of holes too small to use.
        return [ordered.part(slice(start, stop)) for start, stop in zip([0, *ends], ends, strict=False)]

    def dealt_by_hash(self, count: int) -> list[Shard]:
        """So that equal rows, from whichever shard, are in pieces of one number."""
        return self.dealt(hashes(self.words, seed=1 << 30), count)

    def entry_by_entry(self) -> Shard:
        """A row for each entry of the design, with its pattern's whole count."""
        assert self.design
        pattern, design = self.design.pattern, replace(self.design, pattern=np.arange(len(self.design.pattern)))
        return Shard(self.layout, self.words.take(pattern, axis=1), self.counts[pattern], design)


def joined(shards: Sequence[Shard]) -> Shard:
    words, counts = np.hstack([shard.words for shard in shards]), np.concatenate([shard.counts for shard in shards])
    if design := shards[0].design:
        firsts = np.cumsum([0, *map(len, shards)])
        parts = [
            replace(s.design, pattern=s.design.pattern + k) for s, k in zip(shards, firsts, strict=False) if s.design
        ]
        arrays: dict[str, Any] = {name: np.concatenate([getattr(p, name) for p in parts]) for name in design.by_entry}
        design = replace(design, **arrays)
    return Shard(shards[0].layout, words, counts, design)


def merged(shards: Sequence[Shard]) -> Shard:
    """With equal rows as one pattern, in the order of their hashes, and without counts of 0."""
    whole = joined(shards)
    whole = whole.in_order(np.argsort(hashes(whole.words)))
    opens = np.ones(len(whole), bool)
    opens[1:] = (whole.words[:, 1:] != whole.words[:, :-1]).any(axis=0)
    if not opens.all():
        pattern = np.cumsum(opens) - 1
        design = whole.design and replace(whole.design, pattern=pattern[whole.design.pattern])
        whole = Shard(whole.layout, whole.words.compress(opens, axis=1), sums_by(pattern, whole.counts, 0), design)
    whole = replace(whole, counts=compact(whole.counts))
    return whole if whole.counts.all() else whole.take(whole.counts > 0)
