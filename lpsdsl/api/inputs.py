"""Checks on what callers pass in, and the way that warnings reach them."""

from __future__ import annotations

import inspect
import itertools
import traceback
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
    if not isinstance(where := given.get("where", {}), Mapping):
        given["where"] = dict.fromkeys([where] if isinstance(where, str) else where, ())
    return ReadOptions(counts=counts, **given)


def issue(issued: Iterable[LpsdslWarning]) -> None:
    """Raise Python warnings at the line that called into the package."""
    for warning in issued:
        packages = (
            frame.f_globals.get("__package__") or "" for frame, _ in traceback.walk_stack(inspect.currentframe())
        )
        inside = itertools.takewhile(lambda package: package.partition(".")[0] == "lpsdsl", packages)
        warnings.warn(warning, stacklevel=1 + len(list(inside)))
