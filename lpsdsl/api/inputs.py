"""Checks on what callers pass in, and the way that warnings reach them."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from lpsdsl.errors import FitError, LpsdslWarning, did_you_mean
from lpsdsl.read_options import ReadOptions

READING = tuple(field.name for field in fields(ReadOptions) if field.name != "counts")
_REPEATED = tuple(field.name for field in fields(ReadOptions) if field.metadata["kind"] is tuple)


def require_known(keywords: Iterable[str], known: Iterable[str]) -> None:
    choices = list(known)
    for keyword in keywords:
        if keyword not in choices:
            raise FitError(
                f"unknown option `{keyword}`; {did_you_mean(keyword, choices) or 'there are ' + ', '.join(choices)}"
            )


def read_options(counts: Any, reading: Mapping[str, Any]) -> ReadOptions:
    require_known(reading, READING)
    given = {name: value for name, value in reading.items() if value is not None}
    given |= {name: (given[name],) for name in _REPEATED if isinstance(given.get(name), str)}
    return ReadOptions(counts=counts, **given)


def issue(found: Iterable[LpsdslWarning]) -> None:
    """Raise Python warnings at the line that called the public function that calls this."""
    for warning in found:
        warnings.warn(warning, stacklevel=3)
