"""Results on standard output; warnings and errors on standard error."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import Any

from lpsdsl.errors import printable
from lpsdsl.outputs.text import TYPOGRAPHY, wrapped


def result(text: str) -> None:
    print(printable(text, TYPOGRAPHY), flush=True)


def document(content: Mapping[str, Any]) -> None:
    from lpsdsl.outputs.saved import dumps

    print(dumps(content), flush=True)


def notice(text: str) -> None:
    print(printable(text, TYPOGRAPHY), file=sys.stderr, flush=True)


def warning(found: Warning | str) -> None:
    notice(wrapped(f"warning {found}", rest="  ") if sys.stderr.isatty() else f"warning {found}")
