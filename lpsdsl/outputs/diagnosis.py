"""A Diagnosis as a result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from lpsdsl.compiler.kernels import describe_cost
from lpsdsl.data import Dataset
from lpsdsl.errors import counted
from lpsdsl.fitting.diagnosis import Diagnosis
from lpsdsl.fitting.forecast import Forecast
from lpsdsl.fitting.missing import rows_counted
from lpsdsl.outputs.facts import describe_model
from lpsdsl.outputs.result import Result
from lpsdsl.outputs.text import Facts, Listing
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


def _time(forecast: Forecast) -> str:
    if forecast.measured:
        text = f"about {duration(forecast.low)} for the estimates, as measured just now"
    else:
        text = f"{duration(forecast.low)} to {duration(forecast.high)} for the estimates, judging by a short trial"
    if forecast.errors >= 0.5:
        text += f"; about {duration(forecast.errors)} more for standard errors, which --no-se leaves out"
    return text


def diagnosis_result(structure: Structure, dataset: Dataset, diagnosis: Diagnosis) -> Result:
    rows = [[o.method, "" if o.terms is None else f"{o.terms:,.0f}", o.remark] for o in diagnosis.outlooks]
    values = {
        "ok": True,
        "weights": len(structure.free),
        "n": diagnosis.n,
        "patterns": diagnosis.patterns,
        "cells": diagnosis.cells,
        "notes": dataset.notes,
        "coverage": diagnosis.coverage,
        "auto": diagnosis.auto,
        "reason": diagnosis.reason,
        "seconds": diagnosis.time,
        "methods": diagnosis.outlooks,
    }
    facts = Facts(list(_facts(structure, dataset.notes, diagnosis)))
    methods = Listing("Methods", ["method", "terms per step", ""], rows, "<><", titled=False)
    return Result([facts, methods], values, dataset.warnings + diagnosis.warnings)
