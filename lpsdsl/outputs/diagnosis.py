"""A Diagnosis as text and as JSON."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from lpsdsl.compiler.kernels import describe_cost
from lpsdsl.errors import counted
from lpsdsl.fitting.diagnosis import Diagnosis
from lpsdsl.fitting.forecast import Forecast
from lpsdsl.fitting.missing import rows_counted
from lpsdsl.outputs.saved import plain
from lpsdsl.outputs.summary import describe_model
from lpsdsl.outputs.text import facts, table
from lpsdsl.progress import duration
from lpsdsl.symbolic.structure import Structure


def _facts(structure: Structure, notes: Sequence[str], diagnosis: Diagnosis) -> Iterator[tuple[str, str]]:
    yield "Model", describe_model(structure)
    space = f"{describe_cost(diagnosis.cells)} {'possible ' * bool(structure.rules)}states of the visible variables"
    yield "Data", f"{rows_counted(diagnosis.n)} in {counted(diagnosis.patterns, 'pattern')}; {space}"
    yield from (("", note) for note in notes)
    if coverage := diagnosis.coverage:
        near = (
            f"{coverage.rows_with_neighbour:.1%} of the rows and {coverage.patterns_with_neighbour:.1%} of the patterns"
        )
        yield (
            "Coverage",
            f"{coverage.rows_seen_once:.1%} of the rows occur once; {near} have an observed neighbour",
        )
    yield "auto runs", f"{diagnosis.auto}, because {diagnosis.reason}"
    if diagnosis.time:
        yield "Time", _time(diagnosis.time)


def _time(found: Forecast) -> str:
    if found.measured:
        text = f"about {duration(found.low)} for the estimates, as measured just now"
    elif math.isinf(found.high):
        text = f"more than {duration(found.low)} for the estimates; a trial of that length was too short to say more"
    else:
        text = f"{duration(found.low)} to {duration(found.high)} for the estimates, judging by a short trial"
    if found.errors >= 0.5:
        text += f"; about {duration(found.errors)} more for standard errors, which --no-se leaves out"
    return text


def diagnosis_text(structure: Structure, notes: Sequence[str], diagnosis: Diagnosis) -> str:
    rows = ([o.method, "" if o.terms is None else f"{o.terms:,.0f}", o.remark] for o in diagnosis.outlooks)
    return facts(_facts(structure, notes, diagnosis)) + "\n\n" + table(["method", "terms per step", ""], rows, "<><")


def diagnosis_document(notes: Sequence[str], diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "n": diagnosis.n,
        "patterns": diagnosis.patterns,
        "cells": plain(diagnosis.cells),
        "notes": list(notes),
        "coverage": asdict(diagnosis.coverage) if diagnosis.coverage else None,
        "auto": diagnosis.auto,
        "reason": diagnosis.reason,
        "seconds": plain(diagnosis.time),
        "methods": [asdict(outlook) for outlook in diagnosis.outlooks],
    }
