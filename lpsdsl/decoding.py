"""Bytes as text, for data, models, edge lists and fits alike. chardet names the encoding."""

from __future__ import annotations

import codecs

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_CANDIDATES = (*_MARKED, "utf-8", "utf-16-le", "utf-16-be", "cp1252")
# chardet expects prose: it takes a table of digits in UTF-16 for binary data, and one that starts with BMI for a
# bitmap. So it is shown ASCII as one letter, which leaves all that tells the encodings apart.
_AS_PROSE = bytes.maketrans(bytes(range(0x1A, 0x7F)), b"e" * (0x7F - 0x1A))


class NotTextError(ValueError):
    """The message says what is wrong at `line`, counted from 1 in the bytes just given. The caller names the file."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


def decode(content: bytes) -> str:
    """A whole file's text, without a byte-order mark."""
    return Decoder().utf8(content, final=True).decode()


class Decoder:
    """Turns a stream into UTF-8, piece by piece. A byte-order mark overrides the encoding that was `asked` for."""

    def __init__(self, asked: str | None = None) -> None:
        self.asked = asked and codecs.lookup(asked).name
        self.encoding: str | None = None

    def utf8(self, piece: bytes, final: bool = False) -> bytes:
        if self.encoding is None:
            # ASCII is UTF-8 already. The first accent, which tells the encoding, may come far into a file.
            if not self.asked and piece.isascii() and b"\0" not in piece:
                return piece
            self.encoding = self._named_by_chardet(piece.translate(_AS_PROSE))
            self._decoder = codecs.getincrementaldecoder(self.encoding)()
        try:
            text = self._decoder.decode(piece, final)
        except UnicodeError as error:
            line = 1 + piece.count(b"\n", 0, getattr(error, "start", 0))
            raise NotTextError(f"the text is not valid {self.encoding}", line) from None
        if "\0" in text:
            raise NotTextError("this is not text, as it holds a zero byte", 1 + text.count("\n", 0, text.find("\0")))
        return text.replace("\ufeff", "").encode()

    def _named_by_chardet(self, sample: bytes) -> str:
        import chardet

        guess = chardet.detect(sample, max_bytes=len(sample) + 1, include_encodings=_CANDIDATES, compat_names=False)
        found = guess["encoding"]
        if self.asked and not (found and (found in _MARKED or found.startswith(self.asked))):
            return self.asked
        if found is None:
            raise NotTextError("this is not text", 1)
        return found
