"""Results on standard output; warnings and errors on standard error."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lpsdsl.errors import printable
from lpsdsl.outputs.text import TYPOGRAPHY, wrapped

if TYPE_CHECKING:
    from lpsdsl.outputs.result import Result


def result(text: str) -> None:
    print(printable(text, TYPOGRAPHY), flush=True)


def document(content: Mapping[str, Any]) -> None:
    from lpsdsl.outputs.saved import dumps

    print(dumps(content), flush=True)


def show(outcome: Result, json: bool) -> None:
    """The warnings come last, where the eye falls after a long table."""
    if json:
        document(outcome.document())
    elif outcome.parts:
        result(outcome.text())
    for each in outcome.warnings:
        warning(each)


def notice(text: str) -> None:
    print(printable(text, TYPOGRAPHY), file=sys.stderr, flush=True)


def warning(issued: Warning | str) -> None:
    notice(wrapped(f"warning {issued}", rest="  ") if sys.stderr.isatty() else f"warning {issued}")
