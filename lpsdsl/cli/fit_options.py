"""The flags of a fit, made from the declarations in `fitting.options`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from inspect import Parameter
from typing import Annotated, Any

from typer import Option

from lpsdsl.cli.arguments import loading, with_flags
from lpsdsl.fitting.options import DECLARED, FitOptions, flag

# A switch that is on by default has a flag that turns it off.
_NEGATED = [name for name in DECLARED if getattr(FitOptions, name) is True]


def _parameter(name: str) -> Parameter:
    declared, negated = DECLARED[name], name in _NEGATED
    default = False if negated else getattr(FitOptions, name)
    option = Option(flag("no_" * negated + name), metavar=declared.metavar, help=declared.help, show_default=False)
    kind = declared.kind if default is not None else declared.kind | None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


def fits(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a fit, which reach it checked, as one argument, `options`."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in DECLARED}
        with loading():
            options = FitOptions.of(**given | {name: not given[name] for name in _NEGATED})
        command(**arguments, options=options)

    return with_flags(run, "options", map(_parameter, DECLARED))
