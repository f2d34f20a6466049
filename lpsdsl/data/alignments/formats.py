"""The names and sequences in a file: FASTA with A2M and A3M, Stockholm, Clustal, or a bare sequence on each line."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from lpsdsl.data.cells import fold
from lpsdsl.data.sources.content import Content
from lpsdsl.data.sources.text.lines import whole_lines
from lpsdsl.data.table import Remarks
from lpsdsl.errors import DataError, counted

_OPENINGS = {
    # A table's first name may begin with `>` too, but its second line is not a run of letters.
    "fasta": re.compile(rb"\s*([#;].*\n\s*)*(>.*\n\s*)+[A-Za-z.*?~-][A-Za-z.*?~ -]*\s*(\n|\Z)"),
    "blocks": re.compile(rb"\s*(# STOCKHOLM \d|CLUSTAL[ W]|\w+ .*multiple sequence alignment.*\n\s*\n)"),
    "lines": re.compile(rb"\s*([A-Z-]{5,} *\n\s*){3,}\Z"),
}
# HH-suite keeps secondary structure and a consensus among the sequences.
_ANNOTATION = re.compile(r"(ss|sa|aa)_(dssp|pred|conf)|(.*_)?consensus", re.IGNORECASE)
_PIECE_BYTES = 1 << 20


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


def read_records(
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
