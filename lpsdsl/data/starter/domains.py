"""The domain that suits a column's values."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

from lpsdsl.data import column_names as named
from lpsdsl.data.cells import TWO_STATES, Cell, Labelled, code_of, fold, key, plain, shown, tidy
from lpsdsl.data.starter.words import is_no, is_tick, low_and_high, on_a_scale
from lpsdsl.data.table import LevelOrder
from lpsdsl.schema import Domain

_BARE_PAIRS = {frozenset(map(key, pair)) for pair in ("01", ("no", "yes"), "ny", ("false", "true"), "ft")}
_HIGH_SENTINELS = {
    int(digits)
    for n in range(5)
    for digits in ("9" * n + "7", "9" * n + "8", "9" * n + "9", "7" * n + "7", "8" * n + "8")
}


@dataclass(frozen=True)
class ProposedDomain:
    """`remark` goes beside the declaration, and says what was guessed."""

    domain: Domain
    remark: str | None = None


def whole_numbers(cells: Collection[str]) -> list[int] | None:
    """The cells' numbers, or the codes behind their labels, in ascending order."""
    keys = [key(code_of(cell)) for cell in cells]
    numbers = {int(each) for each in keys if isinstance(each, Decimal) and abs(each) < 10**9 and each == int(each)}
    return sorted(numbers) if numbers == set(keys) else None


def sentinels(cells: Collection[str]) -> list[int]:
    """Codes such as -9 and 99 that stand apart from two or more other values, as codes for "no answer" do."""
    numbers = whole_numbers(cells) or []
    low = [number for number in numbers if number < 0]
    rest = numbers[len(low) :]
    # Negative codes lie clear of the others, and do not mirror them as the scores -2, -1, 1, 2 do.
    if not (low and rest and rest[0] - low[-1] > 1 and (low[0] != -rest[-1] or len(low) < len(rest))):
        low, rest = [], numbers
    high: list[int] = []
    for place in reversed(range(2, len(rest))):
        if rest[place] not in _HIGH_SENTINELS:
            break
        # Counts of things thin out towards their end too, so the gap must be the only one, or a wide one.
        gap, holes = rest[place] - rest[place - 1], rest[place - 1] - rest[0] + 1 - place
        if gap > rest[place - 1] - rest[0] + 1 or (gap > 1 and not holes and rest[-1] >= 9):
            high = rest[place:]
    return low + high if len(rest) - len(high) > 1 else []


def tick_box(value: str, gaps: Collection[Cell]) -> ProposedDomain | None:
    """For a column with one value, whose other cells are `gaps`."""
    spellings = {tidy(cell or "") for cell in gaps}
    if len(spellings) != 1 or is_no(value):
        return None
    blank = spellings.pop()
    if not (is_tick(value) or (blank == "" and isinstance(key(value), str))):
        return None
    remark = f"tick boxes: {shown(blank) if blank else 'an empty cell'} is read as not ticked, and not as missing"
    return ProposedDomain(Domain("binary", (blank, value)), remark)


def propose(name: str, levels: tuple[str, ...], cells: Collection[str], order: LevelOrder | None) -> ProposedDomain:
    """`levels` are two or more, sorted. `cells` are their spellings in the source, which may have its own `order`."""
    keys = frozenset(map(key, levels))
    listed = [level for level in order.levels if key(level) in keys] if order else []
    if len(listed) == len(levels):
        spelling = {key(level): level for level in levels}
        levels = tuple(spelling[key(level)] for level in listed)
    else:
        order = None
    if keys == {-1, 1}:
        return ProposedDomain(Domain("spin"))
    if len(levels) == 2:
        return _two_levels(levels, order)
    if keys <= TWO_STATES.keys() - {-1} and any(
        pair <= keys for pair in _BARE_PAIRS - {frozenset("ny"), frozenset("ft")}
    ):
        return ProposedDomain(Domain("binary"))
    return _several_levels(name, levels, cells, order)


def _two_levels(levels: tuple[str, ...], order: LevelOrder | None) -> ProposedDomain:
    by_meaning = None if order and order.ranked else low_and_high(levels)
    if frozenset(map(key, levels)) in _BARE_PAIRS and (by_meaning or TWO_STATES[key(levels[0])] == 0):
        return ProposedDomain(Domain("binary"))
    if by_meaning or (order and order.ranked):
        return ProposedDomain(Domain("binary", by_meaning or levels))
    low, high = (shown(level, 20) for level in levels)
    origin = "the source's own" if order else "a guess"
    return ProposedDomain(Domain("binary", levels), f"the order is {origin}: {low} is 0 and {high} is 1")


def _several_levels(
    name: str, levels: tuple[str, ...], cells: Collection[str], order: LevelOrder | None
) -> ProposedDomain:
    numbers, scale = whole_numbers(cells), on_a_scale(levels)
    labelled = [isinstance(cell, Labelled) for cell in cells]
    if numbers and len(numbers) == len(levels) and is_range(numbers) and numbers[-1] - numbers[0] < len(numbers):
        if all(labelled) and (scale or (order and order.ranked)):
            return ProposedDomain(scores(numbers[0], numbers[-1], levels))
        if not all(labelled) and named.NOMINAL.fullmatch(fold(name)):
            return ProposedDomain(Domain("categorical", levels), "read as unordered codes; for a score, write a range")
        # Scales are often labelled at their ends only.
        if not all(labelled) and (any(labelled) or levels == tuple(map(str, numbers))):
            return ProposedDomain(scores(numbers[0], numbers[-1]))
    if order and order.ranked and not any(labelled):
        places = [place for place, level in enumerate(order.levels) if key(level) in set(map(key, levels))]
        words = tuple(plain(tidy(level)) for level in order.levels[places[0] : places[-1] + 1])
        # Numbers as words would be mistaken for the scores themselves.
        if all(isinstance(key(word), str) for word in words):
            return ProposedDomain(scores(places[0] + 1, places[-1] + 1, words))
    if scale and not any(labelled):
        return ProposedDomain(scores(scale[0], scale[0] + len(levels) - 1, scale[1]))
    return ProposedDomain(Domain("categorical", levels))


def is_range(numbers: Sequence[int]) -> bool:
    """Years and the like are consecutive too, but are no scores."""
    return numbers[0] > -1000 and numbers[-1] < 1000


def scores(low: int, high: int, words: tuple[str, ...] = ()) -> Domain:
    return Domain("integer", tuple(map(str, range(low, high + 1))), words)
