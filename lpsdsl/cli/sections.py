"""From a function to a command: its place in `lpsdsl --help`, and the flags for fitting and for reading."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from inspect import Parameter
from typing import Annotated, Any

from typer import Option

from lpsdsl.api.inputs import read_options
from lpsdsl.cli.arguments import loading
from lpsdsl.fitting.options import DECLARED, FitOptions, flag
from lpsdsl.read_options import ReadOptions

Command = Callable[..., None]
# A switch that is on by default has a flag that turns it off.
_NEGATED = [name for name in DECLARED if getattr(FitOptions, name) is True]


@dataclass
class Section:
    """`commands` holds each command by name, with the arguments of an example."""

    heading: str
    commands: dict[str, tuple[Command, str]] = field(default_factory=dict)

    def command(self, example: str) -> Callable[[Command], Command]:
        def register(function: Command) -> Command:
            self.commands[function.__name__] = _with_flags(function), example
            return function

        return register


def _reading_flag(option: Field[Any]) -> Parameter:
    kind, name = option.metadata["kind"], option.name.replace("_", "-")
    # A switch that is otherwise worked out from the file can be turned either way.
    flag = f"--{name}/--no-{name}" if kind is bool and option.default is None else f"--{name}"
    typed: Any = list[str] if kind in (tuple, dict) else kind
    annotation = Annotated[typed | None, Option(flag, metavar=option.metadata["metavar"], help=option.metadata["help"])]
    return Parameter(option.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _fit_flag(name: str) -> Parameter:
    declared, negated = DECLARED[name], name in _NEGATED
    default = False if negated else getattr(FitOptions, name)
    option = Option(flag("no_" * negated + name), metavar=declared.metavar, help=declared.help, show_default=False)
    kind = declared.kind if default is not None else declared.kind | None
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option])


@loading()
def _fit_options(**given: Any) -> FitOptions:
    return FitOptions.of(**given | {name: not given[name] for name in _NEGATED})


# A command's parameter of one of these names stands for many flags, which reach it checked, as one value.
_BUNDLES: dict[str, tuple[list[Parameter], Callable[..., Any]]] = {
    "options": (list(map(_fit_flag, DECLARED)), _fit_options),
    "reading": (list(map(_reading_flag, fields(ReadOptions))), read_options),
}


def _with_flags(command: Command) -> Command:
    """The command with the signature that typer is to see."""
    declared = inspect.signature(command, eval_str=True).parameters
    bundles = {name: bundle for name, bundle in _BUNDLES.items() if name in declared}

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        for name, (flags, gather) in reversed(bundles.items()):
            arguments[name] = gather(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**arguments)

    parameters = [parameter for name, parameter in declared.items() if name not in bundles]
    parameters += [flag for flags, _ in bundles.values() for flag in flags]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
