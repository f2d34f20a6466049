"""Bytes as text, for data, models, edge lists and fits alike. chardet names the encoding."""

from __future__ import annotations

import codecs

_MARKED = ("utf-8-sig", "utf-16", "utf-32")
_CANDIDATES = (*_MARKED, "utf-8", "utf-16-le", "utf-16-be", "cp1252")


class NotTextError(ValueError):
    """The message says what is wrong at `line`, counted from 1 in the bytes just given. The caller names the file."""

    def __init__(self, problem: str, line: int) -> None:
        super().__init__(problem)
        self.line = line


def encoding_of(content: bytes, asked: str | None = None) -> str:
    """A byte-order mark overrides the encoding that was `asked` for."""
    import chardet

    named = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_CANDIDATES, compat_names=False)
    encoding, asked = named["encoding"] or "", asked and codecs.lookup(asked).name
    return asked if asked and not (encoding in _MARKED or encoding.startswith(asked)) else encoding or "utf-8"


def decode(content: bytes, decoder: codecs.IncrementalDecoder | None = None) -> str:
    """A whole file's text; or, with the `decoder` of a stream, that of its next piece, of which the last is empty."""
    if decoder is None and is_plain(content):
        return content.decode()
    try:
        text = decoder.decode(content, not content) if decoder else content.decode(encoding_of(content))
    except UnicodeError as error:
        encoding, start = getattr(error, "encoding", "Unicode"), getattr(error, "start", 0)
        raise NotTextError(f"the text is not valid {encoding}", 1 + content.count(b"\n", 0, start)) from None
    if "\0" in text:
        raise NotTextError("this is not text, as it holds a zero byte", 1 + text.count("\n", 0, text.find("\0")))
    return text.replace("\ufeff", "")


def is_plain(content: bytes) -> bool:
    """ASCII needs no decoding, and tells nothing of the encoding."""
    return content.isascii() and b"\0" not in content
