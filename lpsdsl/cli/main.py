"""The `lpsdsl` command: its subcommands, and how errors become messages and exit statuses."""

from __future__ import annotations

import io
import os
import sys
import warnings
from contextlib import suppress
from functools import cache
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from lpsdsl import progress
from lpsdsl.cli import console
from lpsdsl.cli.bars import showing_progress
from lpsdsl.cli.commands import asking, judging, modelling, networks, publishing
from lpsdsl.cli.console import INTERRUPTED, MISTAKE, PIPE_CLOSED
from lpsdsl.errors import LpsdslError, LpsdslWarning, ModelError
from lpsdsl.version import __version__

SECTIONS = [module.SECTION for module in (modelling, judging, asking, networks, publishing)]


class _InSections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for section in SECTIONS:
            with formatter.section(section.heading):
                for name, (_, example) in section.commands.items():
                    formatter.write(f"  {name:<12}{self.commands[name].get_short_help_str(limit=200)}\n")
                    formatter.write(f"  {'':<12}  lpsdsl {name} {example}\n")


# Markup is off, since it would take the brackets of J[x1,x2] for a style.
app = typer.Typer(
    cls=_InSections, add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False
)
for section in SECTIONS:
    for name, (command, example) in section.commands.items():
        # \b keeps the paragraph from being wrapped.
        app.command(epilog=f"\b\nExample:\n  lpsdsl {name} {example}")(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lpsdsl {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fit Boltzmann machines, Ising, Potts and log-linear models written in .bm files.

    `lpsdsl COMMAND --help` lists the options of a command.
    """


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    console.warning(message)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            # The shell closed it, as `>&-` does.
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            # A redirected model or table must be readable again, whatever the locale.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


@cache
def _command() -> Any:
    """Reading the commands' signatures takes longer than a small fit, which tells where one process runs many."""
    return typer.main.get_command(app)


def _run(arguments: list[str] | None) -> None:
    with warnings.catch_warnings(), showing_progress(), progress.announced_to(console.notice):
        warnings.simplefilter("always", LpsdslWarning)
        warnings.showwarning = _show_warning
        try:
            _command()(arguments, prog_name="lpsdsl")
        except SystemExit as stop:
            # typer turns a closed pipe into status 1, which is what a crash gives.
            if isinstance(stop.__context__, BrokenPipeError):
                raise stop.__context__ from None
            raise


def _stop(status: int, message: str = "") -> NoReturn:
    if message:
        with suppress(OSError):
            console.notice(message)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python would try the unwritten text again on exit, complain, and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def main(arguments: list[str] | None = None) -> None:
    _prepare_streams()
    try:
        _run(arguments)
    except LpsdslError as error:
        located = isinstance(error, ModelError) and error.mistakes[0].span
        _stop(MISTAKE, str(error) if located else f"error: {error}")
    except MemoryError:
        _stop(MISTAKE, "error: out of memory. `lpsdsl check MODEL DATA` shows what each method would cost")
    except KeyboardInterrupt:
        _stop(INTERRUPTED)
    except BrokenPipeError:
        _stop(PIPE_CLOSED)
    except OSError as error:
        # Readers and writers of named files raise LpsdslError, so this is a standard stream or the system itself.
        _stop(MISTAKE, f"error: {error.filename or 'cannot finish the output'}: {error.strerror or error}")
