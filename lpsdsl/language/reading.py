"""A model's text or file → Program."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from numbers import Real

from lpsdsl.decoding import NotTextError, decode
from lpsdsl.errors import Mistake, ModelError, printable
from lpsdsl.language import syntax
from lpsdsl.language.builder import report_without_data
from lpsdsl.language.declarations import read_declarations, repeated_labels
from lpsdsl.language.mistakes import MistakeLog, Source, shortened
from lpsdsl.language.parser import parse_statements
from lpsdsl.language.program import Namespace, Program
from lpsdsl.language.time import read_time
from lpsdsl.symbolic.limits import MAX_MODEL_BYTES


def parse(text: str, file: str = "<model>", constants: Mapping[str, float] | None = None) -> Program:
    """Check the syntax and the declarations. `constants` override the values of `const` statements."""
    program, log = read_program(text, file, constants)
    if not log.is_clean:
        # The run is lost already, so let it tell what is wrong with the terms too.
        report_without_data(program, log)
    log.raise_if_any()
    return program


def read_program(text: str, file: str, constants: Mapping[str, float] | None = None) -> tuple[Program, MistakeLog]:
    """As much of the program as is sound, and the mistakes in the rest."""
    if len(text) > MAX_MODEL_BYTES:
        raise _too_long(file)
    overrides = {str(name): _finite(str(name), value) for name, value in (constants or {}).items()}
    source = Source(text, file)
    log = MistakeLog(source)
    statements, lost = parse_statements(source, log)
    names = Namespace(source, lost=lost)
    declarations = read_declarations(statements, overrides, names, log)
    if time := read_time(statements, source, log):
        declarations = tuple(replace(declaration, time=time) for declaration in declarations)
    log.include(*repeated_labels([member for declared in declarations for member in declared.members]))
    rest = tuple(s for s in statements if isinstance(s, syntax.Term | syntax.Require | syntax.PriorOn | syntax.Fix))
    program = Program(text, file, overrides, declarations, rest, names)
    if log.is_clean and not any(declared.role == "visible" for declared in declarations):
        cause = "the model has no visible variable"
        log.add(cause, syntax.Node(0, 1), "declare some, as in: visible x[*] : binary")
    return program, log


def parse_file(path: str | os.PathLike[str], constants: Mapping[str, float] | None = None) -> Program:
    file = os.fspath(path)
    try:
        with open(file, "rb") as stream:
            content = stream.read(MAX_MODEL_BYTES + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ModelError(f"cannot read the model {printable(file)}: {reason}") from None
    if len(content) > MAX_MODEL_BYTES:
        raise _too_long(file)
    return parse_bytes(content, file, constants)


def parse_bytes(content: bytes, file: str, constants: Mapping[str, float] | None = None) -> Program:
    try:
        return parse(decode(content), file, constants)
    except NotTextError as error:
        cause = f"{printable(file)}, line {error.line}: {error}"
        raise ModelError(Mistake(cause, mend="save the model as UTF-8 text")) from None


def _too_long(file: str) -> ModelError:
    cause = f"{printable(file)} is longer than a model may be: {MAX_MODEL_BYTES:,} bytes"
    return ModelError(Mistake(cause, mend="loops, generators and edges(…) state a large model in a few lines"))


def _finite(name: str, value: object) -> float:
    with suppress(OverflowError):
        if isinstance(value, Real) and math.isfinite(value):
            return float(value)
    raise ModelError(f"the constant `{shortened(printable(name))}` must be set to a finite number")
