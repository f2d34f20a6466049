"""The domain that suits a column's values."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

from lpsdsl.data import column_names as named
from lpsdsl.data.cells import TWO_STATES, Cell, Labelled, code_of, fold, is_number, key, labels_of, plain, shown, tidy
from lpsdsl.data.table import LevelOrder
from lpsdsl.data.values import numbers_are_clear
from lpsdsl.data.words import beside_a_scale, is_no, is_non_answer, is_tick, low_and_high, on_a_scale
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


def non_answers(cells: Sequence[str]) -> tuple[list[str], list[str]]:
    """The cells that are no answers by their words, and those that seem so since they stand apart from the rest."""
    sure = [cell for cell in cells if is_non_answer(cell)]
    rest = [cell for cell in cells if cell not in sure]
    if not rest:
        return [], []
    # `5+` and `10 or more` are answers.
    words = [cell for cell in rest if not is_number(code_of(cell)) and not any(map(str.isdigit, cell))]
    numbers = {key(cell) for cell in rest if is_number(cell)}
    apart = (
        words if len(numbers) >= max(2, len(words)) and len(rest) - len(words) >= len(numbers) else beside_a_scale(rest)
    )
    codes = sentinels([cell for cell in rest if cell not in apart])
    return sure, apart + [cell for cell in rest if key(code_of(cell)) in codes]


def tick_box(value: str, gaps: Collection[Cell]) -> ProposedDomain | None:
    """For a column with one value, whose other cells are `gaps`."""
    spellings = {tidy(cell or "") for cell in gaps}
    if is_no(value) or not (len(spellings) == 1 or ("" in spellings and is_tick(value))):
        return None
    # Beside blanks, another spelling such as N/A marks those who were not asked.
    blank = min(spellings)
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
    ranked = scale or (order and order.ranked) or sum(map(is_number, levels)) > len(levels) / 2
    if numbers and all(labelled) and ranked and numbers[-1] - numbers[0] < 2 * len(numbers):
        # A score that no row has keeps its place, and its label if it has one.
        labels = labels_of(cells)
        words = tuple(tidy(labels.get(str(code), str(code))) for code in range(numbers[0], numbers[-1] + 1))
        if is_range(numbers) and not any(map(is_non_answer, words)):
            return ProposedDomain(_labelled_scores(numbers[0], words))
    if numbers and len(numbers) == len(levels) and is_range(numbers) and numbers[-1] - numbers[0] < len(numbers):
        if not all(labelled) and named.NOMINAL.fullmatch(fold(name)):
            return ProposedDomain(Domain("categorical", levels), "read as unordered codes; for a score, write a range")
        # Scales are often labelled at their ends only.
        if not all(labelled) and (any(labelled) or levels == tuple(map(str, numbers))):
            return ProposedDomain(scores(numbers[0], numbers[-1]))
    if order and order.ranked and not any(labelled):
        places = [place for place, level in enumerate(order.levels) if key(level) in set(map(key, levels))]
        words = tuple(
            plain(tidy(level)) for level in order.levels[places[0] : places[-1] + 1] if not is_non_answer(level)
        )
        # Numbers as words would be mistaken for the scores themselves.
        if all(isinstance(key(word), str) for word in words):
            return ProposedDomain(scores(places[0] + 1, places[0] + len(words), words))
    if scale and not any(labelled):
        return ProposedDomain(scores(scale[0], scale[0] + len(scale[1]) - 1, scale[1]))
    return ProposedDomain(Domain("categorical", levels))


def _labelled_scores(lowest: int, words: tuple[str, ...]) -> Domain:
    """Where labels are numbers, the range starts so that none of them is another score."""
    spelt = [(int(word), place) for place, word in enumerate(words) if re.fullmatch("-?[0-9]{1,3}", word)]
    starts = [*(number - place for number, place in spelt), lowest, 1 + max(spelt, default=(0, 0))[0]]
    domains = (scores(start, start + len(words) - 1, words) for start in starts)
    return next(domain for domain in domains if numbers_are_clear(words, domain.levels))


def is_range(numbers: Sequence[int]) -> bool:
    """Years and the like are consecutive too, but are no scores."""
    return numbers[0] > -1000 and numbers[-1] < 1000


def scores(low: int, high: int, words: tuple[str, ...] = ()) -> Domain:
    return Domain("integer", tuple(map(str, range(low, high + 1))), words)
