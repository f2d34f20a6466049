"""Lines split into fields. This is the reader that defines the format; `shortcuts` only speeds it up."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass

WHITESPACE, NO_SEPARATOR = " ", ""


@dataclass(frozen=True)
class Records:
    """`lines[i]` is where `fields[i]` starts. Splitting ends at `stop`, early if there is a `fault`."""

    fields: list[list[str]]
    lines: list[int]
    stop: int
    fault: str | None = None
    open_quote: bool = False


def single_spaced(text: bytes) -> bytes:
    """A whitespace table with one space between its fields."""
    text = text.replace(b"\t", b" ")
    while b"  " in text:
        text = text.replace(b"  ", b" ")
    return text.replace(b" \n", b"\n").replace(b"\n ", b"\n").removeprefix(b" ")


def split_records(text: bytes, separator: str, first_line: int) -> Records:
    lines = (single_spaced(text) if separator == WHITESPACE else text).decode().split("\n")[:-1]
    if separator == NO_SEPARATOR:
        stop = first_line + len(lines)
        return Records([list(line.strip()) for line in lines], list(range(first_line, stop)), stop)
    records = _split(lines, separator, first_line)
    if records.fault and not records.open_quote:
        # Spaces after a closing quote, and R's \" for a quote, break the rules but are clear.
        padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
        mended = _split([padding.sub('"', line).replace('\\"', '""') for line in lines], separator, first_line)
        return mended if mended.stop > records.stop else records
    return records


def _is_remark(line: str, separator: str) -> bool:
    return line.startswith("# ") and line.count('"') % 2 == 1 and not line.endswith(('"', separator))


def _split(lines: list[str], separator: str, first_line: int) -> Records:
    fields, starts, line = [], [], first_line

    def fed() -> Iterator[str]:
        for number, text in enumerate(lines, first_line):
            # A quote in a comment opens no field. A line that continues a quoted cell is no comment.
            remark = number == line and text[:1] == "#" and _is_remark(text, separator)
            yield (text.replace('"', "'") if remark else text) + "\n"

    # Without `strict`, a stray quote would swallow the following rows in silence.
    reader = csv.reader(fed(), delimiter=separator, skipinitialspace=separator != " ", strict=True)
    try:
        for record in reader:
            fields.append(record)
            starts.append(line)
            line = first_line + reader.line_num
    except csv.Error as error:
        if "field limit" in str(error):
            fault = f"a cell is longer than {csv.field_size_limit():,} characters, or a quote is never closed"
            return Records(fields, starts, line, fault)
        if "end of data" in str(error):
            return Records(fields, starts, line, "a quote is never closed", open_quote=True)
        return Records(fields, starts, line, 'a quote is out of place; inside quotes, write " as ""')
    return Records(fields, starts, line)


def filled_width(fields: list[str]) -> int:
    """The number of fields, not counting empty ones at the end."""
    width = len(fields)
    while width and not fields[width - 1].strip():
        width -= 1
    return width
