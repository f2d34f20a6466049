"""A file with any line ends, as runs of whole lines in UTF-8 that end in LF."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from itertools import chain

import numpy as np

from lpsdsl.data.cells import shown
from lpsdsl.data.sources.content import Content
from lpsdsl.data.table import Remarks
from lpsdsl.decoding import NotTextError, decode, encoding_of, is_plain
from lpsdsl.errors import DataError

MAX_LINE_BYTES = 4_000_000
# Old DOS programs end a file with it.
_CTRL_Z = b"\x1a"


def whole_lines(
    content: Content, encoding: str | None, size: int, remarks: Remarks, show_progress: bool = False
) -> Iterator[tuple[range, bytes]]:
    """Runs of lines of about `size` bytes, each with the numbers of its lines."""
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise DataError(f"unknown encoding {shown(encoding)}; try utf-8, utf-16, cp1252 or latin-1") from None
    line, rest, decoder = 1, b"", None
    for piece in chain(content.pieces(size, show_progress), [b""]):
        if decoder is None and (encoding or not is_plain(piece)):
            decoder = codecs.getincrementaldecoder(named := encoding_of(piece.rstrip(_CTRL_Z), encoding))()
            if named == "cp1252" and not encoding:
                remarks.note(f"{content.name} is not UTF-8, and was read as Windows-1252 (see --encoding)")
        try:
            text = rest + (decode(piece, decoder).encode() if decoder else piece)
        except NotTextError as error:
            raise DataError(
                f"{content.name}, line {line + error.line - 1}: {error}\n"
                "  if it is text, name its encoding with --encoding; otherwise save it as CSV, Parquet, .npy or .xlsx"
            ) from None
        # A final CR waits, as its LF may open the next piece.
        body = text.rstrip(b"\r")
        held, text = text[len(body) :], _with_lf(body)
        end = text.rfind(b"\n") + 1
        if (text.find(b"\n") if end else len(text) + len(held)) > MAX_LINE_BYTES:
            raise DataError(f"{content.name}, line {line}: a line may have at most {MAX_LINE_BYTES:,} bytes")
        rest = text[end:] + held
        if end:
            yield (numbers := range(line, line + count_of(text, "\n"))), text[:end]
            line = numbers.stop
    if rest := rest.rstrip(b"\r" + _CTRL_Z):
        yield range(line, line + count_of(rest, "\n") + 1), rest + b"\n"


def count_of(text: bytes, character: str) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))


def _with_lf(text: bytes) -> bytes:
    if b"\r" not in text:
        return text
    if b"\r\r\n" in text:
        text = text.replace(b"\r\r\n", b"\n")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
