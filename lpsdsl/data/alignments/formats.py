"""An alignment as a matrix of letters, from FASTA with A2M and A3M, Stockholm, Clustal, or bare sequences.

Upper case and `-` stand in the alignment's columns, and lower case and `.` are inserts between them.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from lpsdsl.arrays import Flags
from lpsdsl.data.cells import fold, shown
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.text.lines import whole_lines
from lpsdsl.data.table import Remarks
from lpsdsl.errors import DataError, counted, did_you_mean, some_of

GAP = "-"
Letters = NDArray[np.uint8]

_INSERTS = b".abcdefghijklmnopqrstuvwxyz"
_OPENINGS = {
    # A table's first name may begin with `>` too, but its second line is not a run of letters.
    "fasta": re.compile(rb"\s*([#;].*\n\s*)*(>.*\n\s*)+[A-Za-z.*?~-][A-Za-z.*?~ -]*\s*(\n|\Z)"),
    "blocks": re.compile(rb"\s*(# STOCKHOLM \d|CLUSTAL[ W]|\w+ .*multiple sequence alignment.*\n\s*\n)"),
    "lines": re.compile(rb"\s*([A-Z-]{5,} *\n\s*){3,}\Z"),
}
# HH-suite keeps secondary structure and a consensus among the sequences.
_ANNOTATION = re.compile(r"(ss|sa|aa)_(dssp|pred|conf)|(.*_)?consensus", re.IGNORECASE)
_PIECE_BYTES = 1 << 20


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


def alignment_format(content: Content, encoding: str | None, expected: Collection[str]) -> str | None:
    """None for a table, of which a model may have `expected` some names."""
    start = content.start(1 << 12)
    if not (b">" in start or re.search(rb"STOCKHOLM|CLUSTAL|alignment|^\W*[A-Z-]{5}", start.replace(b"\0", b""))):
        return None
    text = next(whole_lines(_without_zeros(content), encoding, 1 << 16, Remarks()), (0, b""))[1]
    form = next((form for form, opening in _OPENINGS.items() if opening.match(text)), None)
    if form == "lines":
        # A column of words, such as MALE and OTHER, has a name, or rows of unequal length, or few different ones.
        first, *others = text.split()
        alike = sum(len(line) == len(first) for line in others) >= 0.9 * len(others)
        varied = len(set(others)) > min(10, len(others) / 2) and len(set(text) - set(b" \n")) > 2
        return form if alike and varied and fold(first.decode()) not in expected else None
    return form


def _without_zeros(content: Content) -> Content:
    """ColabFold ends each block of sequences with a zero byte. UTF-16 has them everywhere, and needs them."""
    return content if b"\0" in content.start(4) else replace(content, ignored=b"\0")


def _records(
    content: Content, form: str, encoding: str | None, remarks: Remarks
) -> tuple[list[str], list[int], list[bytes]]:
    """Each sequence's name, line and letters."""
    records: list[tuple[str, int, list[bytes]]] = []
    by_name: dict[bytes, list[bytes]] = {}
    lines = _lines(_without_zeros(content), encoding, remarks)
    if form == "blocks":
        next(lines)
    for number, line in lines:
        if line[0] in b"#;":
            continue
        if form == "lines":
            records.append((str(len(records) + 1), number, [line]))
        elif form == "fasta" and line.startswith(b">"):
            records.append(((*line[1:].decode().split(maxsplit=1), "")[0], number, []))
        elif form == "fasta":
            records[-1][2].append(line)
        elif line == b"//":
            if more := next(lines, None):
                raise DataError(f"{content.name}, line {more[0]}: a second alignment begins; save each in its own file")
        elif line.strip(b"*:. \t"):
            # Clustal marks conserved columns on a line of their own, and may count the residues at a line's end.
            name, letters, *_ = *line.split(), b""
            if name not in by_name:
                records.append((name.decode(), number, by_name.setdefault(name, [])))
            by_name[name].append(letters)
    sequences = [record for record in records if not _ANNOTATION.fullmatch(record[0])]
    if not sequences:
        raise DataError(f"{content.name} holds no sequence")
    if skipped := len(records) - len(sequences):
        remarks.note(f"left out as annotation, such as secondary structure: {counted(skipped, 'record')}")
    texts = (b"".join(pieces).translate(None, b" \t") for _, _, pieces in sequences)
    letters_of = [text if text.isascii() else text.decode().encode("ascii", "replace") for text in texts]
    return [record[0] for record in sequences], [record[1] for record in sequences], letters_of


def _lines(content: Content, encoding: str | None, remarks: Remarks) -> Iterator[tuple[int, bytes]]:
    for numbers, text in whole_lines(content, encoding, _PIECE_BYTES, remarks, show_progress=True):
        yield from (pair for pair in zip(numbers, map(bytes.strip, text.split(b"\n")), strict=False) if pair[1])


def read_alignment(content: Content, form: str, encoding: str | None, focus: str | None, remarks: Remarks) -> Alignment:
    names, lines, texts = _records(content, form, encoding, remarks)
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
