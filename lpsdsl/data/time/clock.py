"""The cells of a column of times, as numbers: numbers themselves, dates, and names such as `wave3`."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.data.blocks import Legend
from lpsdsl.data.cells import Key, code_of, tidy
from lpsdsl.data.numbers import BadCell, looks_numeric, plain_numbers, read_numbers, refuse_missing
from lpsdsl.data.table import Remarks

_NUMBERED = re.compile(r"([^\W\d]+[ _.]?)([0-9]{1,9})")
_DATE = re.compile(r"([0-9]{1,4})[./-]([0-9]{1,2})[./-]([0-9]{1,4})(?:,? +(\S+)(?: ([AaPp])[Mm])?)?")
_MEND = "a time is a number, a date such as 2024-03-31 or 2024-03-31 09:30, or a numbered name such as wave3"
DAY = 86_400


def read_times(legend: Legend, missing: Collection[Key], separator: str | None, name: str) -> tuple[Floats, str]:
    """A number for each code of the legend, in its order, and their unit: "", "month" or "second"."""
    numbers = plain_numbers(legend, missing, separator)
    if numbers is not None and not np.isnan(numbers).any():
        return numbers, ""
    refuse_missing(legend, missing, "every row needs its time", "fill it in, or delete the row")
    texts = {code: tidy(code_of(cell or "")) for code, cell in legend.items()}
    if 2 * sum(map(looks_numeric, texts.values())) > len(texts):
        return read_numbers(legend, missing, separator, name, Remarks()), ""
    names = [_NUMBERED.fullmatch(text) for text in texts.values()]
    if all(names) and len({match[1].casefold() for match in names if match}) == 1:
        return np.array([float(match[2]) for match in names if match]), ""
    moments = _moments(texts, legend)
    if {(moment.day, moment.time()) for moment in moments} == {(moments[0].day, moments[0].time())} or all(
        (moment + timedelta(1)).day == 1 for moment in moments
    ):
        return np.array([12.0 * moment.year + moment.month for moment in moments]), "month"
    return np.array([(moment - datetime(1970, 1, 1)).total_seconds() for moment in moments]), "second"


def _moments(texts: Mapping[int, str], legend: Legend) -> list[datetime]:
    """The whole column must be dates of one kind, which may tell 01/02 as a day and a month."""
    orders = _ordered(0, 1, 2), _ordered(2, 1, 0), _ordered(2, 0, 1)
    kinds = [_parsed(texts, parse) for parse in (_iso, _with_month_name, *orders)]
    whole = [list(kind.values()) for kind in kinds if len(kind) == len(texts)]
    if not whole:
        unread = texts.keys() - max(kinds, key=len).keys()
        raise BadCell([legend[code] for code in unread], "cannot be read as a time", _MEND)
    # Dates with points always put the day first.
    if whole[0] != whole[-1] and not all("." in text.partition(" ")[0] for text in texts.values()):
        unclear = [legend[code] for code, one, other in zip(texts, whole[0], whole[-1], strict=True) if one != other]
        raise BadCell(unclear, "could have its day or its month first", "save the dates as 2024-03-31")
    return whole[0]


def _parsed(texts: Mapping[int, str], parse: Callable[[str], datetime]) -> dict[int, datetime]:
    moments = {}
    for code, text in texts.items():
        with suppress(ValueError):
            moments[code] = parse(text)
    return moments


def _iso(text: str) -> datetime:
    moment = datetime.fromisoformat(f"{text}-01" if len(text) == len("2024-03") else text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _with_month_name(text: str) -> datetime:
    """As spreadsheets, SPSS and Stata show dates: 31-Mar-24, March 31, 2024 or 31mar2024."""
    first, second, year = re.findall(r"[0-9]+|[A-Za-z]+", text)
    day, month = sorted((first, second))
    return datetime.strptime(f"{day} {month[:3]} {year}", "%d %b %y" if len(year) == 2 else "%d %b %Y")


def _ordered(year: int, month: int, day: int) -> Callable[[str], datetime]:
    def parse(text: str) -> datetime:
        if not (match := _DATE.fullmatch(text)) or len(match[year + 1]) not in (4, 2 * (year > 0)):
            raise ValueError(text)
        numbers = [int(match[place + 1]) for place in (year, month, day)]
        hours, minutes, seconds = [*map(float, (match[4] or "0").split(":")), 0.0, 0.0][:3]
        hours = hours % 12 + 12 * (match[5].lower() == "p") if match[5] else hours
        date = datetime(numbers[0] + 2000 * (numbers[0] < 100), numbers[1], numbers[2])
        return date + timedelta(hours=hours, minutes=minutes, seconds=seconds)

    return parse
