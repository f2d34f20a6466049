"""The `lpsdsl` command: its subcommands, and how errors become messages and exit statuses."""

from __future__ import annotations

import io
import os
import sys
import warnings
from typing import Annotated, Any

import typer

from lpsdsl import progress
from lpsdsl.cli import asking, console, fitting, inspecting, judging, publishing
from lpsdsl.errors import LpsdslError, LpsdslWarning, ModelError
from lpsdsl.version import __version__

MISTAKE = 2
INTERRUPTED = 130

# Markup is off, since it would take the brackets of J[x1,x2] for a style.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (
    *(fitting.fit, inspecting.init, inspecting.check, inspecting.show),
    *(judging.score, judging.residuals, judging.compare, asking.sample, asking.query, asking.predict),
    *(publishing.export, publishing.report),
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lpsdsl {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fit Boltzmann machines, Ising, Potts and log-linear models written in .bm files."""


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    console.warning(message)


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A redirected model or table must be readable again, whatever the locale.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        with warnings.catch_warnings(), progress.shown_on(console.Bars() if sys.stderr.isatty() else None):
            warnings.simplefilter("always", LpsdslWarning)
            warnings.showwarning = _show_warning
            app(arguments, prog_name="lpsdsl")
    except LpsdslError as error:
        located = isinstance(error, ModelError) and error.mistakes[0].span
        console.notice(str(error) if located else f"error: {error}")
        sys.exit(MISTAKE)
    except MemoryError:
        console.notice("error: out of memory. `lpsdsl check MODEL DATA` shows what each method would cost")
        sys.exit(MISTAKE)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
