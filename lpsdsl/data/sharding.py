"""Reading long data. Each file or partition is counted and packed where it is read, and stays there.

Only its legends come to the caller, which decides what the cells mean as it does for any table. Each part then maps
its codes to states, and deals its rows out by their hashes, so that equal rows meet in one shard.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lpsdsl.arrays import Floats, Ints, chunks
from lpsdsl.data.blocks import Block, Merger, Pile, recode
from lpsdsl.data.counting import CountedRows, block_tallies, merge, merger_for
from lpsdsl.data.design import surveyed
from lpsdsl.data.packing import merge_weighted
from lpsdsl.data.request import Request
from lpsdsl.data.states import StateReader, spread
from lpsdsl.data.table import Remarks
from lpsdsl.parallel.long_patterns import LongPatterns, shard_count
from lpsdsl.parallel.packed import Layout, Shard, compact, hashes, joined, merged
from lpsdsl.parallel.shards import LocalShards, Shards
from lpsdsl.patterns import Design, Patterns, Rows

_CELLS_IN_PIECE, _ROWS_IN_BATCH, _ROWS_SHOWN = 1 << 22, 1 << 17, 1 << 10


@dataclass(frozen=True, eq=False)
class _Piece:
    """Packed codes. `groups` has those of a survey's strata and clusters."""

    layout: Layout
    words: Ints
    groups: Ints
    counts: Floats | None

    def __len__(self) -> int:
        return len(self.groups)


@dataclass(frozen=True, eq=False)
class Part:
    """One table's rows: in `pieces` if they are many, and else in the `tally`, which has the legends either way."""

    tally: CountedRows
    pieces: Sequence[_Piece]
    width: int

    def __len__(self) -> int:
        return len(self.tally.block) + sum(map(len, self.pieces))

    def __sizeof__(self) -> int:
        return self.tally.block.codes.nbytes + sum(piece.words.nbytes for piece in self.pieces)

    def all_pieces(self) -> list[_Piece]:
        return [*self.pieces, *_packed(self.tally.block.codes, self.tally.counts, self.width)]


def can_shard(request: Request) -> bool:
    """Rows in time need their order."""
    return request.compact and not request.in_time and len(request.columns) > 0


def count_part(request: Request, most_rows: int) -> Part:
    """Equal rows are merged until over `most_rows` differ. From then on rows are only packed."""
    merger, width = merger_for(request), len(request.columns)
    assert merger
    pieces: list[_Piece] = []

    def merge_or_pack(codes: Ints, counts: Floats | None) -> tuple[Ints, Floats]:
        if not pieces and not _are_many(codes, counts, merger, most_rows):
            codes, counts = merger(codes, counts)
            if len(codes) <= most_rows:
                return codes, counts
        pieces.extend(_packed(codes, counts, width))
        return codes[:0].copy(), np.zeros((0,) if counts is None else (0, *counts.shape[1:]))

    tally = merge((tally for tally, _ in block_tallies(request)), request, merge_or_pack)
    if pieces or len(tally.block) > most_rows // 16:
        codes, counts = merge_or_pack(tally.block.codes, tally.counts)
        tally = replace(tally, block=Block(codes, tally.block.legends), counts=counts)
    return Part(tally, pieces, width)


def _are_many(codes: Ints, counts: Floats | None, merger: Merger, most_rows: int) -> bool:
    """Whether the first rows of a long table already show that it has too many patterns."""
    first = slice(2 * most_rows)
    return (
        len(codes) > 8 * most_rows
        and len(merger(codes[first], None if counts is None else counts[first])[0]) > most_rows
    )


def _packed(codes: Ints, counts: Floats | None, width: int) -> Iterator[_Piece]:
    for rows in chunks(len(codes), width, _CELLS_IN_PIECE):
        cells = np.ascontiguousarray(codes[rows, :width].T).T
        layout, amounts = Layout.of(Rows(cells)), None if counts is None else compact(counts[rows].copy())
        yield _Piece(layout, layout.pack(cells), codes[rows, width:].copy(), amounts)


@dataclass(frozen=True, eq=False)
class Outline:
    """What the caller needs of a part: its size, a few rows under all its legends, and its strata and clusters."""

    size: int
    shown: CountedRows
    groups: CountedRows | None


def outline(part: Part) -> Outline:
    pieces, tally, legends = part.all_pieces(), part.tally, part.tally.block.legends
    codes = [piece.layout.unpack(piece.words[:, :_ROWS_SHOWN]) for piece in pieces[:1]]
    if pieces:
        # Each level is shown at least once.
        listed = [np.fromiter(legend, int, len(legend)) for legend in legends[: part.width]]
        codes.append(np.column_stack([np.resize(each, min(max(map(len, listed)), 4 * _ROWS_SHOWN)) for each in listed]))
    block = Block(np.concatenate([np.zeros((0, part.width), np.int8), *codes]), legends[: part.width])
    groups = None
    if pieces and (first := pieces[0].counts) is not None and first.ndim == 2:
        sums = [merge_weighted(p.groups, _abridged(p.counts), True) for p in pieces if p.counts is not None]
        all_codes, all_sums = map(np.concatenate, zip(*sums, strict=True))
        codes_in_use, totals = merge_weighted(all_codes, all_sums, True)
        groups = CountedRows(Block(codes_in_use, legends[part.width :]), totals)
    return Outline(len(part), replace(tally, block=block, counts=None), groups)


def _abridged(sums: Floats) -> Floats:
    """With the mean of any replicate weights in the place of them all. It is enough to check them."""
    return np.column_stack([sums[:, :3], *([sums[:, 3:].mean(axis=1)] if sums.shape[1] > 3 else [])]).astype(float)


@dataclass(frozen=True, eq=False)
class _Meaning:
    """Of one part's codes. Row k of `groups` has the stratum and the cluster of entry k of the `design`."""

    layout: Layout
    read: Sequence[int]
    states: Sequence[Mapping[int, int]]
    count: int
    replicates: int
    groups: Ints | None = None
    design: Design | None = None


def sharded(
    parts: Shards | list[Part], outlines: Sequence[Outline], reader: StateReader, rows: Rows, remarks: Remarks
) -> Patterns:
    """`reader` has read the outlines' rows together, as `rows`."""
    low, high = reader.state_ranges()
    layout, count = Layout(low, high, rows.reals), shard_count(sum(each.size for each in outlines))
    replicates = len(reader.requests[0].replicates)
    meanings = [
        _Meaning(layout, reader.read, reader.maps_for(each.shown.block.legends), count, replicates, groups, design)
        for each, (groups, design) in zip(outlines, _designs(outlines, reader.requests, remarks), strict=True)
    ]
    if isinstance(parts, list):
        # Batches of a part let threads share the work, and let each batch be freed once it is dealt out.
        batches = [(batch, meaning) for part, meaning in zip(parts, meanings, strict=True) for batch in _batches(part)]
        parts.clear()
        parts, meanings = (
            LocalShards([batch for batch, _ in batches], passing=True),
            [meaning for _, meaning in batches],
        )
        del batches
    return LongPatterns(parts.shuffled(_dealt, merged, count, meanings)).rescaled()


def _batches(part: Part) -> Iterator[Part]:
    pieces, empty = part.all_pieces(), CountedRows(Block(np.zeros((0, part.width), np.int8), []))
    for some in chunks(len(pieces), max(map(len, pieces), default=1), _ROWS_IN_BATCH):
        yield Part(empty, pieces[some], part.width)


def _designs(
    outlines: Sequence[Outline], requests: Sequence[Request], remarks: Remarks
) -> Iterator[tuple[Ints | None, Design | None]]:
    """For each part, the codes of its groups that have any weight, and a design with an entry for each of those."""
    if not requests[0].has_design:
        yield from [(None, None)] * len(outlines)
        return
    pile = Pile(len(requests[0].groups))
    for groups in filter(None, (each.groups for each in outlines)):
        pile.add(groups.block, groups.counts)
    tally = CountedRows(*pile.total())
    # With its number as its only state, each row of the tally can be found again among the entries.
    numbered = surveyed(
        Rows(np.arange(len(tally.block))[:, None]), tally, [replace(r, columns=()) for r in requests], remarks
    )
    assert numbered.design
    design = replace(numbered.design, factors=None)
    row, first = numbered.rows.states[design.pattern, 0], 0
    for each in outlines:
        codes = each.groups.block.codes if each.groups else np.zeros((0, len(requests[0].groups)), int)
        within = np.flatnonzero((row >= first) & (row < first + len(codes)))
        yield codes[row[within] - first], design.entries(within)
        first += len(codes)


def _dealt(part: Part, meaning: _Meaning) -> list[Shard]:
    nothing = np.zeros((0, part.width), np.int8)
    pieces = part.all_pieces() or [_Piece(meaning.layout, nothing, nothing, None)]
    return joined([_in_states(piece, meaning) for piece in pieces]).dealt_by_hash(meaning.count)


def _in_states(piece: _Piece, meaning: _Meaning) -> Shard:
    layout, design = meaning.layout, meaning.design
    if not len(piece):
        nothing = layout.pack(np.zeros((0, len(layout.low)), int))
        factors = np.zeros((0, meaning.replicates)) if meaning.replicates else None
        return Shard(layout, nothing, np.zeros(0), design and replace(design.entries(slice(0)), factors=factors))
    states = spread(recode(piece.layout.unpack(piece.words), meaning.states), meaning.read, len(layout.low))
    words, counts = layout.pack(states), np.ones(len(piece), np.uint8) if piece.counts is None else piece.counts
    if design is None or meaning.groups is None:
        return Shard(layout, words, counts)
    weighed = counts[:, 1] > 0
    rows, weight, square = counts[weighed, :3].T.astype(float)
    known, wanted = (_key(codes) for codes in (meaning.groups, piece.groups[weighed]))
    order = np.argsort(known)
    design = design.entries(order[np.searchsorted(known[order], wanted)])
    design = replace(design, pattern=np.arange(len(rows)), rows=rows, weight=weight, square=square)
    design = replace(design, factors=counts[weighed, 3:] / weight[:, None]) if design.replicates else design
    return Shard(layout, words[:, weighed], weight, design)


def _key(codes: Ints) -> Ints:
    """One number for each row of a few codes."""
    return hashes(np.ascontiguousarray(codes.T, np.int64).view(np.uint64))
