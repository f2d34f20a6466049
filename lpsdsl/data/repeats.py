"""Long files of discrete data repeat their lines, so each distinct line need be split only once."""

from __future__ import annotations

from collections.abc import Callable
from itertools import repeat

import numpy as np

from lpsdsl.data.blocks import Block
from lpsdsl.data.counting import Pile

WORTH_REMEMBERING = 1 << 14
_MOST_BYTES = 1 << 24


class KnownLines:
    """`split` gives one row for each line, or None. Once lines prove too varied, this gives up for good."""

    def __init__(self, width: int, split: Callable[[bytes], Block | None]) -> None:
        self.split = split
        self.rows = Pile(width, compact=False)
        self.positions: dict[bytes, int] = {}
        self.size = 0
        self.useful = True

    def block(self, text: bytes) -> Block | None:
        if not self.useful or len(text) < WORTH_REMEMBERING:
            return None
        lines = text.split(b"\n")
        lines.pop()
        found = np.fromiter(map(self.positions.get, lines, repeat(-1)), np.intp, len(lines))
        if unknown := [lines[i] for i in np.flatnonzero(found < 0).tolist()]:
            if not self._learn(list(dict.fromkeys(unknown)), len(lines)):
                self.useful, self.positions = False, {}
                return None
            found[found < 0] = list(map(self.positions.__getitem__, unknown))
        return self.rows.total()[0].take(found)

    def _learn(self, new: list[bytes], among: int) -> bool:
        text = b"\n".join(new) + b"\n"
        self.size += len(text)
        if len(new) > 0.8 * among or self.size > _MOST_BYTES or (block := self.split(text)) is None:
            return False
        self.rows.add(block, None)
        self.positions.update(zip(new, range(len(self.positions), len(self.positions) + len(new)), strict=True))
        return True
