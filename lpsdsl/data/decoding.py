"""Text in any encoding and with any line ends, as UTF-8 in whole lines that end in LF."""

from __future__ import annotations

import codecs
from collections.abc import Iterator

import numpy as np

from lpsdsl.data.cells import shown
from lpsdsl.data.content import Content
from lpsdsl.data.table import Remarks
from lpsdsl.errors import DataError

MAX_LINE_BYTES = 4_000_000

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


def choose_encoding(start: bytes, asked: str | None) -> str | None:
    """None stands for UTF-8 or Windows-1252, which the first byte outside ASCII tells apart."""
    if asked is not None:
        try:
            "".encode(asked)
        except (LookupError, ValueError):
            raise DataError(f"unknown encoding {shown(asked)}; try utf-8, utf-16, cp1252 or latin-1") from None
    if marked := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
        return marked
    if asked is not None and codecs.lookup(asked).name != "utf-16":
        return asked
    even, odd = start[0::2].count(0), start[1::2].count(0)
    if asked is not None or (max(even, odd) > len(start) / 8 and min(even, odd) <= max(even, odd) / 8):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


class _Transcoder:
    def __init__(self, name: str, encoding: str | None, remarks: Remarks) -> None:
        self.name = name
        self.remarks = remarks
        self.undecided = encoding is None
        self._use(encoding or "utf-8")

    def _use(self, encoding: str) -> None:
        self.encoding = codecs.lookup(encoding).name
        self.decoder = codecs.getincrementaldecoder(encoding)()

    def utf8(self, piece: bytes, line: int) -> bytes:
        """An empty piece ends the text. `line` is where the piece starts."""
        waiting = self.decoder.getstate()[0]
        if self.encoding in ("utf-8", "cp1252") and not waiting and piece.isascii():
            return piece
        try:
            text = self.decoder.decode(piece, final=not piece)
            self.undecided &= text.isascii()
            return text.replace("\ufeff", "").encode()
        except UnicodeError as error:
            if self.undecided and (waiting + piece).decode(errors="ignore").isascii():
                self.undecided = False
                self._use("cp1252")
                self.remarks.note(f"{self.name} is not UTF-8, and was read as Windows-1252 (see --encoding)")
                return self.utf8(waiting + piece, line)
            line += piece.count(b"\n", 0, getattr(error, "start", 0))
            raise DataError(
                f"{self.name}, line {line}: the text is not valid {self.encoding}\n"
                "  name its encoding with --encoding, or save it again as UTF-8"
            ) from None


def whole_lines(
    content: Content, encoding: str | None, size: int, remarks: Remarks, show_progress: bool = False
) -> Iterator[tuple[range, bytes]]:
    """Runs of lines of about `size` bytes, each with the numbers of its lines."""
    transcoder = _Transcoder(content.name, encoding, remarks)
    line, rest = 1, b""
    for piece in content.pieces(size, show_progress):
        text = rest + transcoder.utf8(piece, line)
        # A final CR waits, as its LF may open the next piece.
        body = text.rstrip(b"\r")
        held, text = text[len(body) :], _with_lf(body)
        if b"\0" in text:
            line += text.count(b"\n", 0, text.find(b"\0"))
            raise DataError(
                f"{content.name} is not a text table: line {line} holds a zero byte\n"
                "  save it as CSV, Parquet, .npy or .xlsx; if it is text, name its --encoding"
            )
        end = text.rfind(b"\n") + 1
        if (text.find(b"\n") if end else len(text) + len(held)) > MAX_LINE_BYTES:
            raise DataError(f"{content.name}, line {line}: a line may have at most {MAX_LINE_BYTES:,} bytes")
        rest = text[end:] + held
        if end:
            yield (numbers := range(line, line + count_lines(text))), text[:end]
            line = numbers.stop
    # Old DOS programs end a file with Ctrl-Z.
    if rest := (rest + transcoder.utf8(b"", line)).rstrip(b"\r\x1a"):
        yield range(line, line + count_lines(rest) + 1), rest + b"\n"


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _with_lf(text: bytes) -> bytes:
    if b"\r" not in text:
        return text
    if b"\r\r\n" in text:
        text = text.replace(b"\r\r\n", b"\n")
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
