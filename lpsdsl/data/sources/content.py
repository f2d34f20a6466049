"""The bytes of a file, a pipe or an open stream, unpacked and readable more than once."""

from __future__ import annotations

import atexit
import bz2
import gzip
import io
import lzma
import os
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from lpsdsl import progress
from lpsdsl.data.cells import shown
from lpsdsl.errors import DataError, did_you_mean, printable, some_of

KEPT_IN_MEMORY = 1 << 22
WORTH_A_BAR = 1 << 23
_PACKINGS = {"gzip": rb"\x1f\x8b", "bzip2": rb"BZh[1-9]1AY", "xz": rb"\xfd7zXZ\x00", "zip": rb"PK\x03\x04"}
_UNPACKERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
# Folders, and the files that macOS and Windows add to an archive unasked.
_NO_DATA = re.compile(r"/$|__MACOSX|(^|/)(\.[^/]*|Thumbs\.db|desktop\.ini)$")
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile)


@dataclass(frozen=True)
class Content:
    """`stored` is an absolute path, so that another process finds it, or the bytes themselves.

    `pieces` leaves out the `ignored` bytes.
    """

    name: str
    stored: Path | bytes
    ignored: bytes = b""

    def raw(self) -> IO[bytes]:
        return self.stored.open("rb") if isinstance(self.stored, Path) else io.BytesIO(self.stored)

    @property
    def size(self) -> int:
        return self.stored.stat().st_size if isinstance(self.stored, Path) else len(self.stored)

    def start(self, count: int) -> bytes:
        with self._opened() as (stream, _):
            return stream.read(count)

    def pieces(self, size: int, show_progress: bool = False) -> Iterator[bytes]:
        with ExitStack() as stack:
            stream, raw = stack.enter_context(self._opened())
            advance, done = None, 0
            if show_progress and self.size * (1 if stream is raw else 8) > WORTH_A_BAR:
                advance = stack.enter_context(progress.task(f"Reading {self.name}", self.size))
            # Reading on to the line's end keeps the bytes of a character together.
            while piece := stream.read(size) + stream.readline(size // 16):
                yield piece.translate(None, self.ignored) if self.ignored else piece
                if advance:
                    advance(raw.tell() - done)
                    done = raw.tell()

    def unpacked(self) -> Content:
        """The same content without its compression, for readers that need to seek."""
        with self._opened() as (stream, raw):
            return self if stream is raw else _spooled(self.name, self.pieces(KEPT_IN_MEMORY))

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        packing = None
        try:
            with self.raw() as raw, ExitStack() as stack:
                start = raw.read(8)
                raw.seek(0)
                packing = next((name for name, magic in _PACKINGS.items() if re.match(magic, start)), None)
                if packing == "zip":
                    yield self._only_member(stack, raw), raw
                else:
                    yield (stack.enter_context(_UNPACKERS[packing](raw)) if packing else raw), raw
        except _DAMAGE as error:
            state = "is cut off" if isinstance(error, EOFError) else "is damaged or cut off"
            raise DataError(f"{self.name}: the {packing} file {state}; copy or download it again") from None
        except OSError as error:
            raise DataError(f"cannot read {self.name}: {error.strerror or error}") from None

    def _only_member(self, stack: ExitStack, raw: IO[bytes]) -> IO[bytes]:
        archive = stack.enter_context(zipfile.ZipFile(raw))
        names = [name for name in archive.namelist() if not _NO_DATA.search(name)]
        if "[Content_Types].xml" in names or "mimetype" in names:
            # A spreadsheet is an archive too, and is read whole.
            raw.seek(0)
            return raw
        if len(names) != 1:
            listed = some_of(map(shown, names), 4)
            raise DataError(f"{self.name} holds {len(names)} files ({listed}); unpack it and name the data")
        try:
            return stack.enter_context(archive.open(names[0]))
        except (RuntimeError, NotImplementedError):
            raise DataError(f"{self.name} is encrypted or packed in an unusual way; unpack it first") from None


def content_of(source: str | os.PathLike[str] | IO[Any]) -> Content:
    if not isinstance(source, str | os.PathLike):
        return _copy_of_stream(source)
    if source == "-" or source == Path("-"):
        return _standard_input(sys.stdin)
    text = os.fsdecode(source)
    if "\n" in text or "\0" in text:
        raise DataError("a string is taken as the data's path; wrap the text of a table in io.StringIO")
    name, path = printable(text), Path(os.path.expanduser(text)).absolute()
    try:
        if path.is_file():
            return Content(name, path)
        with path.open("rb") as pipe:
            return _drained(name, pipe)
    except FileNotFoundError:
        raise DataError(f"cannot read {name}: there is no such file{_hint(text, path)}") from None
    except OSError as error:
        raise DataError(f"cannot read {name}: {'it is a folder' if os.path.isdir(path) else error.strerror}") from None


def _copy_of_stream(stream: IO[Any]) -> Content:
    """The stream is wound back if it can be, as the same one may serve to compile and then to fit."""
    if getattr(stream, "closed", False):
        raise DataError("cannot read the stream: it is closed")
    start = None
    with suppress(OSError, AttributeError):
        start = stream.tell() if stream.seekable() else None
    content = _drained("the stream", stream)
    if start is not None:
        stream.seek(start)
    return content


def _hint(text: str, path: Path) -> str:
    if "://" in text:
        return "; download it first"
    with suppress(OSError):
        if near := did_you_mean(path.name, filter(str.isprintable, os.listdir(path.parent)[:2000])):
            return f"; {near}"
    return ""


@lru_cache(maxsize=1)
def _standard_input(stream: IO[Any] | None) -> Content:
    """Remembered, since a command may need its data twice."""
    if stream is None:
        raise DataError("standard input is closed")
    return _drained("standard input", getattr(stream, "buffer", stream))


def _drained(name: str, stream: IO[Any]) -> Content:
    pieces = iter(partial(stream.read, KEPT_IN_MEMORY), stream.read(0))
    try:
        return _spooled(name, (piece.encode() if isinstance(piece, str) else piece for piece in pieces))
    except (OSError, UnicodeError) as error:
        raise DataError(f"cannot read {name}: {error}") from None


def _spooled(name: str, pieces: Iterable[bytes]) -> Content:
    """Long input goes to a temporary file, so that memory does not follow its length."""
    rest, held = iter(pieces), b""
    for piece in rest:
        held += piece
        if len(held) > KEPT_IN_MEMORY:
            break
    else:
        return Content(name, held)
    with tempfile.NamedTemporaryFile(prefix="lpsdsl-", delete=False) as file:
        atexit.register(Path(file.name).unlink, missing_ok=True)
        file.write(held)
        file.writelines(rest)
    return Content(name, Path(file.name))
