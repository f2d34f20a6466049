"""A file with any line ends, as runs of whole lines in UTF-8 that end in LF."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

import numpy as np

from lpsdsl.data.cells import shown
from lpsdsl.data.sources.content import Content
from lpsdsl.data.table import Remarks
from lpsdsl.decoding import Decoder, NotTextError
from lpsdsl.errors import DataError

MAX_LINE_BYTES = 4_000_000


def whole_lines(
    content: Content, encoding: str | None, size: int, remarks: Remarks, show_progress: bool = False
) -> Iterator[tuple[range, bytes]]:
    """Runs of lines of about `size` bytes, each with the numbers of its lines."""
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, ValueError):
        raise DataError(f"unknown encoding {shown(encoding)}; try utf-8, utf-16, cp1252 or latin-1") from None
    decoder = Decoder(encoding)
    line, rest = 1, b""
    for piece in chain(content.pieces(size, show_progress), [b""]):
        try:
            text = rest + decoder.utf8(piece, final=not piece)
        except NotTextError as error:
            raise DataError(
                f"{content.name}, line {line + error.line - 1}: {error}\n"
                "  if it is text, name its encoding with --encoding; otherwise save it as CSV, Parquet, .npy or .xlsx"
            ) from None
        if decoder.encoding == "cp1252" and not encoding:
            remarks.note(f"{content.name} is not UTF-8, and was read as Windows-1252 (see --encoding)")
        # A final CR waits, as its LF may open the next piece.
        body = text.rstrip(b"\r")
        held, text = text[len(body) :], _with_lf(body)
        end = text.rfind(b"\n") + 1
        if (text.find(b"\n") if end else len(text) + len(held)) > MAX_LINE_BYTES:
            raise DataError(f"{content.name}, line {line}: a line may have at most {MAX_LINE_BYTES:,} bytes")
        rest = text[end:] + held
        if end:
            yield (numbers := range(line, line + count_lines(text))), text[:end]
            line = numbers.stop
    # Old DOS programs end a file with Ctrl-Z.
    if rest := rest.rstrip(b"\r\x1a"):
        yield range(line, line + count_lines(rest) + 1), rest + b"\n"


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _with_lf(text: bytes) -> bytes:
    if b"\r" not in text:
        return text
    if b"\r\r\n" in text:
        text = text.replace(b"\r\r\n", b"\n")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
