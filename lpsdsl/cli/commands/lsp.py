"""lpsdsl lsp."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from lpsdsl.errors import LpsdslError


def lsp(
    stdio: Annotated[bool, Option("--stdio", help="Use standard input and output, as it does anyway.")] = False,
) -> None:
    """Serve an editor with mistakes, completions and formulas as you type."""
    try:
        from lpsdsl.editor.server import serve
    except ImportError as error:
        mend = 'In the lpsdsl folder, run: pip install ".[editor]"'
        raise LpsdslError(f"`lsp` needs the editor extra, and {error.name} cannot be imported. {mend}") from error
    serve()
