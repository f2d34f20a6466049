"""The files that `edges("…")` names."""

from __future__ import annotations

from pathlib import Path

from lpsdsl.decoding import NotTextError, decode
from lpsdsl.errors import printable
from lpsdsl.language import syntax
from lpsdsl.language.mistakes import MistakeLog, rejection, shortened
from lpsdsl.language.program import Program
from lpsdsl.symbolic.limits import MAX_EDGES_BYTES

Edges = dict[str, list[tuple[str, str]]]


def read_edges(program: Program) -> Edges:
    """The rows of each edge file, by its name in the model. Files lie relative to the model."""
    log = MistakeLog(program.source)
    edges = readable_edges(program, log)
    log.raise_if_any()
    return edges


def readable_edges(program: Program, log: MistakeLog) -> Edges:
    files: dict[str, syntax.Text] = {}
    for statement in program.statements:
        for node in syntax.walk(statement) if isinstance(statement, syntax.Term) else ():
            match node:
                case syntax.Call(name=syntax.Name(text="edges"), arguments=(syntax.Text() as file,)):
                    files.setdefault(file.text, file)
    edges = {}
    for name, file in files.items():
        with log.attempt(file):
            edges[name] = _rows(_text(Path(program.file).parent / name, file), file)
    return edges


def _text(path: Path, file: syntax.Text) -> str:
    shown = printable(str(path))[:300]
    try:
        if not path.is_file():
            raise rejection(f"there is no file {shown}", file, "an edge file lies relative to the model")
        with path.open("rb") as stream:
            content = stream.read(MAX_EDGES_BYTES + 1)
        if len(content) > MAX_EDGES_BYTES:
            raise rejection(f"{shown} is longer than an edge file may be: {MAX_EDGES_BYTES:,} bytes", file)
        return decode(content)
    except NotTextError as error:
        raise rejection(f"{shown}, line {error.line}: {error}", file, "save it as a UTF-8 CSV file") from None
    except (OSError, ValueError) as error:
        raise rejection(f"cannot read {shown}: {getattr(error, 'strerror', None) or error}", file) from None


def _rows(text: str, file: syntax.Text) -> list[tuple[str, str]]:
    from lpsdsl.data import numbered_rows

    name = shortened(printable(file.text))
    try:
        rows = numbered_rows(text)
    except ValueError as error:
        raise rejection(f"cannot read {name} as CSV: {error}", file) from None
    for line, cells in rows:
        if len(cells) != 2:
            cause = f"line {line} of {name} must hold two labels, but it holds {len(cells)}"
            raise rejection(cause, file, "write one edge on each line, as in: x1,x2")
    return [(first, second) for _, (first, second) in rows]
