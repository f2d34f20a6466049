"""Checks on what callers pass in, and the way that warnings reach them."""

from __future__ import annotations

import inspect
import itertools
import traceback
import warnings
from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields
from typing import Any

from lpsdsl.errors import FitError, LpsdslWarning, did_you_mean
from lpsdsl.read_options import ReadOptions

_READING = tuple(field.name for field in fields(ReadOptions))
_REPEATED = tuple(field.name for field in fields(ReadOptions) if field.metadata["kind"] is tuple)


def _require_known(keywords: Iterable[str], known: Iterable[str]) -> None:
    choices = list(known)
    for keyword in keywords:
        if keyword not in choices:
            raise FitError(
                f"unknown option `{keyword}`; {did_you_mean(keyword, choices) or 'there are ' + ', '.join(choices)}"
            )


def read_options(**reading: Any) -> ReadOptions:
    _require_known(reading, _READING)
    given = {name: value for name, value in reading.items() if value is not None}
    given |= {name: (given[name],) for name in _REPEATED if isinstance(given.get(name), str)}
    if not isinstance(where := given.get("where", {}), Mapping):
        given["where"] = dict.fromkeys([where] if isinstance(where, str) else where, ())
    return ReadOptions(**given)


def split_options(known: Collection[str], /, **options: Any) -> tuple[dict[str, Any], ReadOptions]:
    """The keywords that are `known`, and the others as options for reading."""
    _require_known(options, (*known, *_READING))
    reading = {name: options.pop(name) for name in _READING if name in options}
    return options, read_options(**reading)


def issue(issued: Iterable[LpsdslWarning]) -> None:
    """Raise Python warnings at the line that called into the package."""
    for warning in issued:
        packages = (
            frame.f_globals.get("__package__") or "" for frame, _ in traceback.walk_stack(inspect.currentframe())
        )
        inside = itertools.takewhile(lambda package: package.partition(".")[0] == "lpsdsl", packages)
        warnings.warn(warning, stacklevel=1 + len(list(inside)))
