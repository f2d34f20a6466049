"""The files that `edges("…")` names."""

from __future__ import annotations

from pathlib import Path

from lpsdsl.errors import DataError, printable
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
            edges[name] = _rows(Path(program.file).parent / name, file)
    return edges


def _rows(path: Path, file: syntax.Text) -> list[tuple[str, str]]:
    from lpsdsl.data import short_table
    from lpsdsl.data.cells import is_number

    shown = printable(str(path))[:300]
    try:
        if not path.is_file():
            raise rejection(f"there is no file {shown}", file, "an edge file lies relative to the model")
        if path.stat().st_size > MAX_EDGES_BYTES:
            raise rejection(f"{shown} is longer than an edge file may be: {MAX_EDGES_BYTES:,} bytes", file)
        rows = short_table(path)
    except DataError as error:
        raise rejection(str(error).partition("\n")[0], file, "write one edge on each line, as in: x1,x2") from None
    except (OSError, ValueError) as error:
        raise rejection(f"cannot read {shown}: {getattr(error, 'strerror', None) or error}", file) from None
    labels = {label for _, cells in rows for label in cells[:2]}
    for line, cells in rows:
        # A further column may hold weights or remarks, but a third label would be lost.
        if len(cells) < 2 or not all(cells[:2]) or any(cell in labels and not is_number(cell) for cell in cells[2:]):
            name, count = shortened(printable(file.text)), sum(map(bool, cells))
            cause = f"line {line} of {name} must hold two labels, but it holds {count}"
            raise rejection(cause, file, "write one edge on each line, as in: x1,x2")
    return [(cells[0], cells[1]) for _, cells in rows]
