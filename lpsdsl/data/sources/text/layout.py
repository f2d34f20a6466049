"""Where the header and the rows of a text table are, judged from its first lines.

The sample only proposes a layout. Every later row is checked against it as it is read.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest

from lpsdsl.data.cells import TWO_STATES, Key, fold, is_number, key, shown, tidy
from lpsdsl.data.sources.text.records import NO_SEPARATOR, WHITESPACE, filled_width, split_records
from lpsdsl.data.sources.text.separators import ONE_COLUMN, asked_separator, guess_separator, separator_name
from lpsdsl.data.table import Header, Remarks, check_width, counts_up, named_header
from lpsdsl.errors import DataError

_SEP_LINE = re.compile(rb'"?sep=([ -~\t])"?[,;\t ]*\n', re.IGNORECASE)
_SURVEY_LABEL = re.compile(r'(open-ended )?response|\{"importid".*')
_COLUMNS_JUDGED = 64


@dataclass(frozen=True)
class Hints:
    """What the user said, and the folded names of the columns that the model asks for."""

    separator: str | None
    header: bool | None
    missing: frozenset[Key]
    expected: frozenset[str]


@dataclass(frozen=True)
class Layout:
    """`repeat` is the header's row if a copy of it, as in joined files, cannot be mistaken for data.

    With `ticks_only` every column is a tick box, so a row of empty cells is someone who ticked none.
    """

    separator: str
    header: Header
    first_line: int
    sample: Sequence[Sequence[str]]
    repeat: tuple[str, ...] | None = None
    ticks_only: bool = False


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]


def find_layout(name: str, sample: bytes, hints: Hints, remarks: Remarks) -> Layout:
    start, separator = 1, None if hints.separator is None else asked_separator(hints.separator)
    if announced := _SEP_LINE.match(sample):
        start, sample = 2, sample[announced.end() :]
        separator = announced[1].decode() if separator is None else separator
    if separator is None:
        separator = guess_separator(sample, hints.expected)
        if separator == NO_SEPARATOR:
            remarks.note(f"{name}: each character was read as one column (see --sep)")
    records = split_records(sample, separator, start)
    check_width(name, max(map(len, records.fields), default=0))
    rows = [_Row(line, cells) for line, cells in zip(records.lines, records.fields, strict=True) if filled_width(cells)]
    if not rows:
        raise DataError(f"{name}, line {records.stop}: {records.fault}" if records.fault else f"{name} is empty")
    return _Judge(name, separator, hints, remarks).layout(rows)


def ragged(name: str, line: int, cells: Sequence[str], width: int, separator: str) -> DataError:
    unit = "character" if separator == NO_SEPARATOR else "field"
    mend = f"fields were split at {separator_name(separator)} (see --sep); "
    if len(cells) > width:
        mend += "put quotes round a value that holds the separator"
    else:
        mend += "write a missing cell as NA, and start a line that is no row with #"
    return DataError(
        f"{name}, line {line}: {len(cells)} {unit}{'s' * (len(cells) != 1)}, but the table has {width}: "
        + shown(separator.join(cells), 80)
        + (f"\n  {mend}" if separator not in (NO_SEPARATOR, ONE_COLUMN) else "")
    )


@dataclass(frozen=True)
class _Judge:
    """Tells titles, header rows and data apart, by how each row compares with the rows below it."""

    name: str
    separator: str
    hints: Hints
    remarks: Remarks

    def layout(self, rows: list[_Row]) -> Layout:
        top = self._top(rows)
        above, (first, *below) = rows[:top], rows[top:]
        if self._has_header(first, below):
            layout = self._with_header(first, below)
        elif commented := self._commented_header(above, first):
            above.pop()
            layout = self._with_header(commented, [first, *below])
        else:
            layout = self._without_header(above, [first, *below])
        if above:
            lines = f"line {above[0].line}" if len(above) == 1 else f"lines {above[0].line} to {above[-1].line}"
            title = shown(self.separator.join(above[0].cells[: filled_width(above[0].cells)]), 40)
            self.remarks.note(f"{self.name}: skipped {lines} above the table ({title})")
        return layout

    def _is_value(self, cell: str) -> bool:
        """Whether the cell is a number, a two-state word or missing, as names seldom are."""
        return is_number(cell) or key(cell) in TWO_STATES or key(cell) in self.hints.missing

    def _asked_for(self, row: _Row) -> int:
        """How many of the row's cells are names that the model or the options ask for."""
        return len(self.hints.expected & {fold(cell) for cell in row.cells if not is_number(cell)})

    def _top(self, rows: list[_Row]) -> int:
        """The place of the header, or else of the first row of data."""
        later = rows[len(rows) // 2 :]
        usual = Counter(len(row.cells) for row in reversed(later)).most_common(1)[0][0]
        filled = max(filled_width(row.cells) for row in later if len(row.cells) == usual)
        for place, row in enumerate(rows[:-1]):
            if not self._is_title(row, rows[place + 1 :], usual, filled):
                return place
        # Every row but the last looked like a title, so the table is too short to tell: only comments are skipped.
        return next((i for i, row in enumerate(rows) if not row.cells[0].startswith("#")), len(rows) - 1)

    def _is_title(self, row: _Row, below: list[_Row], usual: int, filled: int) -> bool:
        """The table's rows have `usual` fields, of which the first `filled` are in use."""
        cells, width = row.cells, filled_width(row.cells)
        if cells[0].startswith("#") and key(cells[0]) not in self.hints.missing:
            return not (len(cells) == usual and self._asked_for(row) and fold(cells[0]) in self.hints.expected)
        if all(map(self._is_value, cells)) and not self._asked_for(row):
            return False
        if self._asked_for(row) > self._asked_for(below[0]) and width > 1:
            return False
        if len(cells) < filled or width > usual:
            return not (len(cells) == usual - 1 and self._has_row_names(row, below))
        if sum(bool(cell.strip()) for cell in cells) <= min(2, filled // 2) and width < filled:
            # A spreadsheet pads a title with separators.
            return not any(self._recurs(row, below))
        apart = below[0].line > row.line + 1 and len(below) > 2 and below[2].line == below[1].line + 1
        preferred = apart or self._asked_for(below[0]) > self._asked_for(row)
        return preferred and self._unlike_data(below[0], below[1:]) > 0

    def _has_row_names(self, header: _Row, below: list[_Row]) -> bool:
        """Whether the header is one field short, as R writes it."""
        names = [row.cells[0] for row in below]
        if len(set(names)) < len(names) or len(below[0].cells) != len(header.cells) + 1:
            return False
        # Under a title that happens to be one field short, the real header comes next.
        if len(below) > 1 and not is_number(names[0]) and is_number(names[1]):
            return False
        return (len(below) > 2 or counts_up(names)) and not self._unlike_data(below[0], below[1:])

    def _columns(self, row: _Row, below: list[_Row]) -> list[tuple[str, set[str]]]:
        """Some of the row's cells, each with the cells under it."""
        columns = zip_longest(row.cells[:_COLUMNS_JUDGED], *(other.cells[:_COLUMNS_JUDGED] for other in below))
        return [(cell, set(under) - {None}) for cell, *under in columns if cell is not None]

    def _recurs(self, row: _Row, below: list[_Row]) -> list[bool]:
        """For each filled cell, whether its column holds it again."""
        return [key(cell) in set(map(key, column)) for cell, column in self._columns(row, below) if cell.strip()]

    def _unlike_data(self, row: _Row, below: list[_Row]) -> int:
        """How many of the row's cells are words that stand above numbers or two-state values."""
        others = [other for other in below if other.cells != row.cells]
        count = 0
        for cell, column in self._columns(row, others):
            present = [each for each in column if key(each) not in self.hints.missing]
            if present and not is_number(cell) and key(cell) not in self.hints.missing:
                count += all(map(self._is_value if key(cell) not in TWO_STATES else is_number, present))
        return count

    def _has_header(self, first: _Row, below: list[_Row]) -> bool:
        if self.hints.header is not None:
            return self.hints.header
        if self.separator == NO_SEPARATOR:
            return False
        cells = [cell for cell in first.cells if cell.strip()]
        is_short = bool(below) and len(first.cells) < len(below[0].cells)
        if self._asked_for(first) >= max(1, len(self.hints.expected)) or is_short:
            return not all(map(is_number, cells)) or self._numbers_name_columns(first, below)
        distinct = len(set(cells)) == len(cells)
        if all(is_number(cell) or key(cell) in self.hints.missing for cell in cells):
            return distinct and self._numbers_name_columns(first, below)
        if any(sum(bool(_SURVEY_LABEL.fullmatch(fold(cell))) for cell in row.cells) > 1 for row in below[:2]):
            return True
        recurs = self._recurs(first, below)
        if unlike := self._unlike_data(first, below):
            # One stray word in a row of data must not turn the row into names.
            return 2 * sum(recurs) < len(recurs) or 2 * unlike > len(recurs)
        if all(map(self._is_value, cells)):
            return False
        if 2 * sum(recurs) <= len(recurs) and distinct and not any(map(is_number, cells)):
            if any(recurs):
                self._warn(first, "was taken as the header, but some of its cells occur below", "--no-header")
            return True
        if not any(recurs) and (len(below) >= 8 or not any(map(is_number, cells))):
            return True
        self._warn(first, "was taken as a row of data, since it resembles the rows below", "--header")
        return False

    def _warn(self, row: _Row, reading: str, option: str) -> None:
        message = f"{self.name}, line {row.line} {reading}. If that is wrong, pass {option}."
        self.remarks.warn("header-guessed", message)

    def _numbers_name_columns(self, first: _Row, below: list[_Row]) -> bool:
        """Whether a row of numbers is a header, like the 0, 1, 2 that pandas writes for an array."""
        cells = first.cells[: filled_width(first.cells)]
        if not cells[0].strip() and counts_up(cells[1:]) and len(below) > 2:
            return counts_up([row.cells[0] for row in below])
        recurs = self._recurs(first, below)
        few_values = [len(column) <= len(below) / 4 for _, column in self._columns(first, below)]
        strangers = sum(few and not again for few, again in zip(few_values, recurs, strict=False))
        if len(cells) > 2 and counts_up(cells):
            if not strangers:
                self._warn(first, "was taken as a row of data, but could number the columns", "--header")
            elif 2 * strangers < len(recurs):
                self._warn(first, "was taken as the header, since it numbers the columns", "--no-header")
            return strangers > 0
        if cells == ["0", "1"] and self.separator == ",":
            self._warn(first, "was taken as a row of data, but could number the columns", "--header")
        return len(cells) > 1 and strangers == len(recurs) and not {key(c) for c in cells} <= TWO_STATES.keys()

    def _commented_header(self, above: list[_Row], first: _Row) -> _Row | None:
        """The names in a comment just above the data, where numpy writes them."""
        if not above or not above[-1].cells[0].startswith("#") or self.separator == NO_SEPARATOR:
            return None
        opening, *others = above[-1].cells
        cells = [opening.lstrip("# "), *others]
        row = _Row(above[-1].line, cells[1:] if self.separator == WHITESPACE and not cells[0] else cells)
        wanted = self.hints.header is None and (self._asked_for(row) or not self.hints.expected)
        fits = filled_width(row.cells) == filled_width(first.cells) or len(row.cells) == len(first.cells)
        return row if wanted and fits and len(row.cells) > 1 and not all(map(is_number, row.cells[1:])) else None

    def _with_header(self, first: _Row, below: list[_Row]) -> Layout:
        names, last, questions = list(first.cells), first, dict[int, str]()
        filled = max((filled_width(row.cells) for row in below), default=0)
        if filled == len(names) + 1 and self._has_row_names(first, below):
            names.insert(0, "")
            self.remarks.note(f"{self.name}: the header is one field short, so the first column names the rows")
        while len(below) > 1 and last.line < first.line + 50 and self._labels_columns(below[0], below[1:]):
            last, below = below[0], below[1:]
            names = _completed(names, last.cells)
            questions = questions or {j: c for j, c in enumerate(last.cells) if not _SURVEY_LABEL.fullmatch(fold(c))}
            self.remarks.note(f"{self.name}: skipped line {last.line}, which is a further header row")
        names = names[: max(filled_width(names), min(filled, len(names)))]
        repeat = tuple(map(tidy, names)) if self._unlike_data(_Row(first.line, names), below) else None
        header = replace(named_header(names), separator=self.separator, questions=questions)
        sample = [row.cells for row in below]
        ticks_only = _ticks_only(sample, len(names))
        start = below[0].line if below and not ticks_only else last.line + 1 + "".join(last.cells).count("\n")
        return Layout(self.separator, header, start, sample, repeat, ticks_only)

    def _labels_columns(self, row: _Row, below: list[_Row]) -> bool:
        """Whether the row is a second header, such as a survey tool's question texts."""
        cells = [cell for cell in row.cells if cell.strip()]
        if sum(bool(_SURVEY_LABEL.fullmatch(fold(cell))) for cell in cells) >= 2 and not any(self._recurs(row, below)):
            return True
        if len(cells) > 1 and all(fold(cell).startswith('{"importid"') for cell in below[0].cells):
            return True
        if len(cells) < max(2, len(row.cells) / 2) or any(map(self._is_value, cells)):
            return False
        data = below[1:] if _SURVEY_LABEL.fullmatch(fold(below[0].cells[-1])) else below
        return self._unlike_data(row, data) >= 2 and not any(self._recurs(row, data))

    def _without_header(self, above: list[_Row], rows: list[_Row]) -> Layout:
        usual = Counter(len(row.cells) for row in rows).most_common(1)[0][0]
        width = max(filled_width(row.cells) for row in rows if len(row.cells) == usual)
        for row in above:
            # A header or a row with the wrong number of fields must not pass for a title.
            several = filled_width(row.cells) > 1 and self.separator != NO_SEPARATOR
            sentence = self.separator == WHITESPACE and (self.hints.header is False or abs(len(row.cells) - width) > 2)
            if row.cells[0].startswith("#") or not several:
                continue
            if not sentence:
                raise ragged(self.name, rows[0].line, rows[0].cells, len(row.cells), self.separator)
            if self.hints.header is None:
                message = f"{self.name}, line {row.line} was taken as a title, as it does not have {width} words"
                self.remarks.warn("header-guessed", f"{message}. If it is the header, put each name in quotes.")
        numbered = width > 1 and len(rows) >= 20 and counts_up([row.cells[0] for row in rows])
        header = replace(Header.unnamed(width), row_numbers=frozenset([0] * numbered), separator=self.separator)
        self.remarks.note(f"{self.name} has no header, so its columns go by position")
        return Layout(self.separator, header, rows[0].line, [row.cells for row in rows])


def _ticks_only(rows: Sequence[Sequence[str]], width: int) -> bool:
    """Whether each column holds one mark or nothing, and some row holds both."""
    if not any(len(row) >= width and not all(map(str.strip, row[:width])) for row in rows):
        return False
    return all(len({key(row[j]) for row in rows if j < len(row)} - {""}) <= 1 for j in range(width))


def _completed(names: list[str], labels: Collection[str]) -> list[str]:
    """A survey tool writes a question once, above the several columns of its options."""
    completed, question = [], ""
    for name, label in zip(names, [*labels, *[""] * len(names)], strict=False):
        question = name.strip() or question
        completed.append(f"{question}: {label}" if question and label.strip() and not name.strip() else name)
    return completed
