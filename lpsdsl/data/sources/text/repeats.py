"""Long files of discrete data repeat their lines, so each distinct line need be split only once."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from lpsdsl.arrays import Ints, chunks
from lpsdsl.data.blocks import Block, Pile

WORTH_REMEMBERING = 1 << 14
SLOT_BITS = 20
_MOST_BYTES = 1 << 24
# Every line is padded to the longest, which must not be many times the usual one.
_MOST_PADDING = 4
# If so many first lines nearly all differ, as with a survey's weights, the rest need not be looked at.
_SAMPLED = 20_000

Words = NDArray[np.uint64]


class KnownLines:
    """`split` gives one row for each line, or None. Once lines prove too varied, this gives up for good.

    A hash guesses each line's position, for many lines at once. Every guess is checked byte for byte, and the
    few wrong ones are looked up by their text.
    """

    def __init__(self, width: int, split: Callable[[bytes], Block | None]) -> None:
        self.split = split
        self.rows = Pile(width)
        self.positions: dict[bytes, int] = {}
        self.words: Words = np.zeros((0, 0), np.uint64)
        self.guesses = np.zeros(0, np.int32)
        self.useful = True

    def block(self, text: bytes) -> Block | None:
        if not self.useful or len(text) < WORTH_REMEMBERING:
            return None
        if (known_lines := self._positions_in(text)) is None:
            self.useful, self.positions, self.words = False, {}, np.zeros((0, 0), np.uint64)
            return None
        return self.rows.total()[0].take(known_lines)

    def _positions_in(self, text: bytes) -> Ints | None:
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1
        if not self.positions and len(ends) > _SAMPLED:
            first = text[: ends[_SAMPLED]].split(b"\n")
            if len(set(first)) > 0.98 * len(first):
                return None
        lengths = np.diff(ends, prepend=0)
        width = max(self.words.shape[1], -(-int(lengths.max()) // 8))
        if 8 * width * len(ends) > _MOST_PADDING * len(text) or 8 * width * len(self.words) > _MOST_BYTES:
            return None
        if width > self.words.shape[1]:
            self.words = np.pad(self.words, [(0, 0), (0, width - self.words.shape[1])])
        starts, lines = ends - lengths, _PaddedLines(text, width)
        positions = np.full(len(ends), -1, np.intp)
        for part in chunks(len(ends), width, 1 << 15) if self.positions else ():
            positions[part] = self._guess(lines.at(starts[part], lengths[part]))
        if len(missed := np.flatnonzero(positions < 0)):
            texts = [text[a:b] for a, b in zip(starts[missed].tolist(), ends[missed].tolist(), strict=True)]
            if new := {line: i for line, i in zip(texts, missed.tolist(), strict=True) if line not in self.positions}:
                samples = list(new.values())
                if len(new) > 0.8 * len(ends) or (block := self.split(b"".join(new))) is None:
                    return None
                self._learn(list(new), lines.at(starts[samples], lengths[samples]), block)
            positions[missed] = list(map(self.positions.__getitem__, texts))
        return positions

    def _guess(self, words: Words) -> Ints:
        """The position of each line, or -1."""
        guessed = self.guesses.take(_slots(words))
        guessed[np.flatnonzero(self.words.take(guessed, axis=0) != words) // words.shape[1]] = -1
        return guessed

    def _learn(self, lines: list[bytes], words: Words, block: Block) -> None:
        positions = range(len(self.positions), len(self.positions) + len(lines))
        if not self.positions:
            self.guesses = np.zeros(1 << SLOT_BITS, np.int32)
        self.guesses[_slots(words)] = positions
        self.words = np.concatenate([self.words, words])
        self.positions.update(zip(lines, positions, strict=True))
        self.rows.add(block, None)


class _PaddedLines:
    """Lines as rows of 8-byte words, with zeros after the line's end."""

    def __init__(self, text: bytes, width: int) -> None:
        size = 8 * width
        self.windows = _windows(text + bytes(size), size)
        self.masks = _windows(b"\xff" * size + bytes(size), size)

    def at(self, starts: Ints, lengths: Ints) -> Words:
        words = self.windows[starts].view(np.uint64)
        words &= self.masks[self.masks.itemsize - lengths].view(np.uint64)
        return words.reshape(len(starts), -1)


def _windows(text: bytes, size: int) -> NDArray[np.void]:
    return sliding_window_view(np.frombuffer(text, np.uint8), size).view(f"V{size}")[:, 0]


def _slots(words: Words) -> Ints:
    """Words of padding add nothing, so a line keeps its slot when a longer one widens the rows."""
    return (words @ _multipliers(words.shape[1]) >> np.uint64(64 - SLOT_BITS)).view(np.int64)


@lru_cache(maxsize=1)
def _multipliers(count: int) -> Words:
    return np.random.PCG64(0).random_raw(count) | np.uint64(1)
