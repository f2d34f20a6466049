"""An alignment as a matrix of letters.

Upper case and `-` stand in the alignment's columns, and lower case and `.` are inserts between them.
"""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lpsdsl.arrays import Flags
from lpsdsl.data.alignments.formats import read_records
from lpsdsl.data.cells import shown
from lpsdsl.data.sources.content import Content
from lpsdsl.data.table import Remarks
from lpsdsl.errors import DataError, counted, did_you_mean, some_of

GAP = "-"
Letters = NDArray[np.uint8]

_INSERTS = b".abcdefghijklmnopqrstuvwxyz"


@dataclass(frozen=True, eq=False)
class Alignment:
    """`letters` is (sequences, columns) in upper-case ASCII. `lines` are those of the sequences' names.

    With a focus, `numbers` holds its residue number in each column, and `focus` its row. `texts` are as in the file.
    """

    names: list[str]
    lines: list[int]
    letters: Letters
    focus: int | None
    numbers: list[int]
    texts: list[bytes]

    def left_out(self, row: int) -> list[tuple[int, str]]:
        """A sequence's residues that stand in no column, each with the number of columns before it."""
        text, kept = self.texts[row], self.letters[row].tobytes()
        residues, column = [], 0
        for letter in text:
            if column < len(kept) and letter == kept[column]:
                column += 1
            elif chr(letter).isalpha():
                residues.append((column, chr(letter).upper()))
        return residues


def read_alignment(content: Content, form: str, encoding: str | None, focus: str | None, remarks: Remarks) -> Alignment:
    names, lines, texts = read_records(content, form, encoding, remarks)
    if all(text == text.lower() for text in texts):
        texts = [text.upper() for text in texts]
    row = None if focus is None else _focus_row(content.name, names, focus)
    letters, without_inserts = _rectangle(content.name, names, lines, texts)
    if row is None:
        # Some programs pad the inserts with `-`.
        kept = _is_upper(letters).any(axis=0) | ((letters == ord(GAP)).any(axis=0) & (letters < ord("a")).all(axis=0))
        numbers, cause = list(range(1, int(kept.sum()) + 1)), "they hold only inserts"
    else:
        kept, numbers = _is_upper(letters[row]), _residue_numbers(names[row], texts[row])
        cause = f"{shown(names[row])} has a gap or an insert there"
    if not kept.any():
        raise DataError(f"{content.name}: every column is left out, as {cause}")
    if without_inserts:
        remarks.note("lower-case letters are inserts, and are left out")
    if not kept.all():
        remarks.note(f"{len(numbers):,} of {counted(len(kept), 'column')} kept; {(~kept).sum():,} left out, as {cause}")
    # Only the focus's gaps can put its last residue in a later column than its number says.
    if row is not None and np.ptp(np.flatnonzero(kept)) > np.ptp(numbers):
        remarks.note(f"sites are numbered by its residues, {numbers[0]} to {numbers[-1]}; plmc counts its gaps too")
    upper = np.frombuffer(bytes(range(256)).upper().replace(b".", b"-").replace(b"~", b"-"), np.uint8)
    return Alignment(names, lines, upper[letters[:, kept]], row, numbers, texts)


def _is_upper(letters: Letters) -> Flags:
    return (letters >= ord("A")) & (letters <= ord("Z"))


def _matrix(texts: list[bytes]) -> Letters | None:
    if len(set(map(len, texts))) > 1:
        return None
    return np.frombuffer(b"".join(texts), np.uint8).reshape(len(texts), len(texts[0]))


def _rectangle(file: str, names: list[str], lines: list[int], texts: list[bytes]) -> tuple[Letters, bool]:
    """The letters, and whether inserts had to be taken out to line them up."""
    whole = _matrix(texts)
    if whole is not None and not (_is_upper(whole).any(axis=0) & (whole >= ord("a")).any(axis=0)).any():
        return whole, False
    bare = [text.translate(None, _INSERTS) for text in texts]
    if (matched := _matrix(bare)) is not None:
        return matched, True
    if whole is not None:
        return whole, False
    # The way of counting by which most sequences agree is the one that the file means.
    lengths = max((list(map(len, each)) for each in (texts, bare)), key=lambda each: Counter(each).most_common(1)[0][1])
    usual = Counter(lengths).most_common(1)[0][0]
    odd = next(row for row, length in enumerate(lengths) if length != usual)
    raise DataError(
        f"{file}, line {lines[odd]}: the sequence {shown(names[odd])} has {counted(lengths[odd], 'column')}, "
        f"but {shown(names[lengths.index(usual)])} has {usual:,}\n"
        "  the sequences must be aligned, with `-` for gaps, and the file must be whole"
    )


def _focus_row(file: str, names: list[str], focus: str) -> int:
    """By its whole name; or else by the name without its `/start-end`, or by a part between bars."""
    wanted = (*focus.removeprefix(">").split(maxsplit=1), "")[0]
    if wanted in names:
        return names.index(wanted)
    words = [[stem, *stem.split("|")] for stem in (name.rsplit("/", 1)[0] for name in names)]
    rows = [row for row, aliases in enumerate(words) if wanted in aliases]
    if len(rows) > 1:
        candidates = some_of((shown(names[row]) for row in rows), 3)
        raise DataError(
            f"{file} has {len(rows):,} sequences called {shown(wanted)} ({candidates}); give --focus one in full"
        )
    if not rows:
        near = did_you_mean(wanted, (word for aliases in words[:5000] for word in aliases if word.isprintable()))
        raise DataError(
            f"{file} has no sequence {shown(focus)} to focus on; {near or f'the first is {shown(names[0])}'}"
        )
    return rows[0]


def _residue_numbers(name: str, text: bytes) -> list[int]:
    """Those of the upper-case letters. Inserts are residues too, and the first is the `start` of `ID/start-end`."""
    span = re.search(r"/([0-9]{1,9})-([0-9]{1,9})$", name)
    start, end = map(int, span.groups()) if span else (1, 1)
    residues = [letter for letter in text.decode() if letter.isalpha()]
    # A stretch of the reverse strand counts down.
    return [start + (i if start <= end else -i) for i, letter in enumerate(residues) if letter.isupper()]
