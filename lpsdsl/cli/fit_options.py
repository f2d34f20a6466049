"""The flags of a fit, made from the declarations in `fitting.options`."""

from __future__ import annotations

from inspect import Parameter
from typing import Annotated, Any

from typer import Option

from lpsdsl.cli.arguments import Command, loading, with_flags
from lpsdsl.fitting.options import DECLARED, FitOptions, flag

# A switch that is on by default has a flag that turns it off.
_NEGATED = [name for name in DECLARED if getattr(FitOptions, name) is True]


def _parameter(name: str) -> Parameter:
    declared, negated = DECLARED[name], name in _NEGATED
    default = False if negated else getattr(FitOptions, name)
    option = Option(flag("no_" * negated + name), metavar=declared.metavar, help=declared.help, show_default=False)
    kind = declared.kind if default is not None else declared.kind | None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


@loading()
def _options(**given: Any) -> FitOptions:
    return FitOptions.of(**given | {name: not given[name] for name in _NEGATED})


def fits(command: Command) -> Command:
    """Give a command the options of a fit, which reach it checked, as one argument, `options`."""
    return with_flags(command, "options", list(map(_parameter, DECLARED)), _options)
