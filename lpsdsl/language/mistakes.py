"""Raising mistakes at nodes, and gathering them so that one run reports many.

Code that meets a mistake raises a Rejection, which holds Faults at nodes of the syntax tree. The MistakeLog
catches it at the end of the statement, turns each node into a line and column, and goes on to the next.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, islice
from typing import TypeVar

import numpy as np

from lpsdsl.errors import Mistake, ModelError, Span, did_you_mean
from lpsdsl.language.syntax import Node, is_call, walk
from lpsdsl.symbolic.limits import TooLarge, TooSlow

MOST_REPORTED = 40

Item = TypeVar("Item")
Result = TypeVar("Result")


def _blanked(text: str) -> str:
    """Nothing that a terminal would act on, and one character for each, so that carets stay under their place."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)


def shortened(text: str) -> str:
    return text if len(text) <= 60 else f"{text[:59]}…"


def nearest(word: str, candidates: Iterable[str]) -> str | None:
    """`did_you_mean`, with a bound on its work."""
    return did_you_mean(word[:100], (text for text in islice(candidates, 5_000) if len(text) <= 100))


class Source:
    """A model's text, with one kind of line end, and the way from offsets in it to spans."""

    def __init__(self, text: str, file: str) -> None:
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.file = file

    @cached_property
    def _lines(self) -> list[str]:
        return [_blanked(line) for line in self.text.split("\n")]

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self._lines[:-1])]

    def span(self, node: Node) -> Span:
        line = bisect_right(self._starts, node.start)
        column = node.start - self._starts[line - 1] + 1
        return Span(self.file, line, column, node.end - node.start, self._lines[line - 1])

    def one_line(self, node: Node) -> str:
        """The node's whole text, without its comments."""
        pieces = re.findall(r'(?:"(?:[^"\\\n]|\\.)*"|[^\s#"])+|#.*', self.text[node.start : node.end])
        return _blanked(" ".join(piece for piece in pieces if not piece.startswith("#")))

    def quote(self, node: Node) -> str:
        """The node's text, on one short line."""
        return shortened(_blanked(" ".join(self.text[node.start : min(node.end, node.start + 400)].split())))


@dataclass(frozen=True)
class Fault:
    """A mistake at a node. `on_data` marks one that other columns or levels might make go away."""

    cause: str
    node: Node
    mend: str | None = None
    on_data: bool = False


class Rejection(Exception):
    """Gives up on a part of the model. With no faults, the cause has been reported elsewhere."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__(*faults)
        self.faults = faults


def rejection(cause: str, node: Node, mend: str | None = None, on_data: bool = False) -> Rejection:
    return Rejection(Fault(cause, node, mend, on_data))


def for_all(items: Iterable[Item], attempt: Callable[[Item], Result]) -> list[Result]:
    """Try every item, and only then refuse, with the faults of them all."""
    results: list[Result] = []
    rejections: list[Rejection] = []
    for item in items:
        try:
            results.append(attempt(item))
        except Rejection as refused:
            rejections.append(refused)
            if len(rejections) >= MOST_REPORTED:
                break
    if rejections:
        raise Rejection(*(fault for refused in rejections for fault in refused.faults))
    return results


class MistakeLog:
    """The mistakes found so far. `skipped` has the statements that were too large to check in haste, with the cause."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._mistakes: dict[Mistake, None] = {}
        self.gave_up = False
        self.skipped: dict[Node, str] = {}

    @property
    def is_full(self) -> bool:
        return len(self._mistakes) > MOST_REPORTED

    @property
    def is_clean(self) -> bool:
        return not self._mistakes and not self.gave_up

    def copy(self) -> MistakeLog:
        other = MistakeLog(self._source)
        other.take_over(self)
        return other

    def take_over(self, other: MistakeLog) -> None:
        self._mistakes, self.gave_up, self.skipped = dict(other._mistakes), other.gave_up, dict(other.skipped)

    def add(self, cause: str, node: Node, mend: str | None = None) -> None:
        self.include(Mistake(cause, self._source.span(node), mend))

    def include(self, *mistakes: Mistake) -> None:
        self._mistakes.update(dict.fromkeys(mistakes))

    @contextmanager
    def attempt(self, node: Node, is_guess: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """Record a rejection and carry on. If the statement used stand-ins for data, drop the faults `on_data`."""
        try:
            # Overflow is looked for in the results, where it can be given a place.
            with np.errstate(all="ignore"):
                yield
        except TooSlow as error:
            self.gave_up, self.skipped[Node(node.start, node.end)] = True, str(error)
        except (Rejection, TooLarge) as error:
            self.gave_up = True
            too_large = Fault(f"this is too large to build: it has {error}", node, on_data=True)
            for fault in error.faults if isinstance(error, Rejection) else [too_large]:
                if not (is_guess() and (fault.on_data or any(is_call(x, "size") for x in walk(fault.node)))):
                    self.add(fault.cause, fault.node, fault.mend)

    def raise_if_any(self) -> None:
        def place(mistake: Mistake) -> tuple[float, int]:
            return (mistake.span.line, mistake.span.column) if mistake.span else (np.inf, 0)

        if self._mistakes:
            more = ["There are more mistakes; mend these first."] if self.is_full else []
            raise ModelError(*sorted(self._mistakes, key=place)[:MOST_REPORTED], *more)
