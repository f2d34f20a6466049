"""Writing a file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lpsdsl.errors import LpsdslError


@contextmanager
def replacing(path: str | os.PathLike[str], binary: bool = False) -> Iterator[Any]:
    """A stream, of UTF-8 text or `binary`, whose content takes the place of `path` only if the block ends well."""
    if not isinstance(path, str | os.PathLike):
        raise LpsdslError(f"the file to write is named by its path, not by {type(path).__name__}")
    target, kind = Path(path), "b" if binary else "t"
    text: dict[str, Any] = {} if binary else {"encoding": "utf-8", "newline": ""}
    try:
        if target.exists() and not target.is_file():
            # A pipe or a device cannot be replaced.
            with target.open("w" + kind, **text) as stream:
                yield stream
            return
        target = target.resolve()
        draft = target.with_name(f".lpsdsl-{secrets.token_hex(6)}.tmp")
        try:
            with draft.open("x" + kind, **text) as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise LpsdslError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None
