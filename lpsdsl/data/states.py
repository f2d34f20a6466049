"""From a tally of cells to rows of the model's states, with a note of how values were mapped."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.data.advice import how_to_leave_out, mistaken_columns
from lpsdsl.data.blocks import Legend, NumberLegend, recode
from lpsdsl.data.cells import Cell, Labelled, Marked, fold, key, shown, tidy
from lpsdsl.data.column_names import IDENTIFIER
from lpsdsl.data.columns import declared_at
from lpsdsl.data.counting import CountedRows
from lpsdsl.data.numbers import BadCell, WrongDomain, read_numbers
from lpsdsl.data.places import located
from lpsdsl.data.request import Request
from lpsdsl.data.table import Remarks
from lpsdsl.data.values import Coding, discover_levels, read_declared, read_reals, read_two_states, too_many_levels
from lpsdsl.data.words import is_non_answer
from lpsdsl.errors import DataError, some_of
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.schema import Variable
from lpsdsl.symbolic.names import quoted


def spread(states: Ints, read: Sequence[int], width: int) -> Ints:
    """With MISSING in the columns of the variables that are not `read`."""
    if len(read) == width:
        return states
    wider = np.full((len(states), width), MISSING, states.dtype, "F" if states.flags.f_contiguous else "C")
    wider[:, read] = states
    return wider


class StateReader:
    """`read[j]` is the variable that column j of the tally belongs to."""

    def __init__(
        self,
        variables: Sequence[Variable],
        read: Sequence[int],
        tally: CountedRows,
        requests: Sequence[Request],
        remarks: Remarks,
    ) -> None:
        self.variables = variables
        self.read = read
        counts = tally.counts[:, 0] if tally.counts is not None and tally.counts.ndim == 2 else tally.counts
        self.tally = replace(tally, block=tally.block.first_columns(len(read)), counts=counts)
        self.requests = requests
        self.remarks = remarks
        self.missing = requests[0].missing

    def rows(self, families: Sequence[object]) -> tuple[tuple[Variable, ...], Rows]:
        """The completed variables and their states. Variables with one entry in `families` share a spelling."""
        codings = self._codings()
        self._share_spellings(codings, families)
        self._remark(codings)
        variables = list(self.variables)
        for i, coding in zip(self.read, codings, strict=True):
            variables[i] = replace(variables[i], domain=coding.domain, spelling=coding.spelling)
        self.states = [coding.states for coding in codings]
        states = spread(recode(self.tally.block.codes, self.states), self.read, len(variables))
        reals: dict[int, Floats] = {i: np.zeros(0) for i, v in enumerate(variables) if v.domain.kind == "real"}
        reals |= {i: r.reals for i, r in zip(self.read, codings, strict=True) if r.reals is not None}
        return tuple(variables), Rows(states, reals)

    def maps_for(self, legends: Sequence[Legend]) -> list[dict[int, int]]:
        """After `rows`: the state of each code in another block of the same tables."""
        pairs = zip(legends, self._state_of_cell, strict=True)
        return [{code: states[cell] for code, cell in legend.items()} for legend, states in pairs]

    @cached_property
    def _state_of_cell(self) -> list[dict[Cell, int]]:
        pairs = zip(self.tally.block.legends, self.states, strict=True)
        return [{cell: states[code] for code, cell in legend.items()} for legend, states in pairs]

    def state_ranges(self) -> Ints:
        """After `rows`: each variable's lowest and highest state, as (2, variables)."""
        ranges = np.full((2, len(self.variables)), MISSING)
        for variable, states in zip(self.read, self.states, strict=True):
            ranges[:, variable] = min(states.values()), max(states.values())
        return ranges

    def _codings(self) -> list[Coding]:
        legends = self.tally.block.legends
        # The columns of an array share their legends, so a thousand of them cost one coding.
        known: dict[object, Coding] = {}
        codings = []
        for j, i in enumerate(self.read):
            if (case := (id(legends[j]), self.variables[i].domain, self.variables[i].spelling)) not in known:
                try:
                    known[case] = self._coding(j)
                except BadCell as bad:
                    raise self._error(j, bad) from None
            codings.append(known[case])
        if self.tally.overflow is not None:
            raise self._error(self.tally.overflow, too_many_levels(legends[self.tally.overflow]))
        return codings

    def _coding(self, j: int) -> Coding:
        variable, legend = self.variables[self.read[j]], self.tally.block.legends[j]
        domain = variable.domain
        if domain.levels:
            return read_declared(legend, domain, self.missing)
        if domain.kind == "real":
            separator = self.requests[0].table.header.separator
            numbers = read_numbers(legend, self.missing, separator, variable.label, self.remarks)
            return read_reals(legend, numbers, domain)
        if domain.kind == "categorical":
            codes = self.tally.block.codes[:, j]
            return discover_levels(legend, self.missing, lambda: np.bincount(codes, self.tally.counts) * 1.0)
        return read_two_states(legend, domain, self.missing, variable.spelling)

    def _error(self, j: int, bad: BadCell) -> DataError:
        columns = [(request, request.columns[j]) for request in self.requests]
        first, column = columns[0]
        span, leave_out = self.variables[self.read[j]].span, how_to_leave_out(first, column)
        # A column that the model names is meant as a variable, whatever it is called.
        if column in first.grouped and (kind := mistaken_columns(first, [column]).get(column)):
            bad.mend = f"if the column holds {kind}, name it with --{kind}; otherwise {leave_out}"
        elif column in first.grouped and IDENTIFIER.fullmatch(fold(first.table.header.names[column])):
            bad.mend = f"the column looks like an identifier; {leave_out}"
        elif isinstance(bad, WrongDomain) and span:
            bad.mend = f"{bad.mend}, or {leave_out}"
        return located(bad, columns, declared_at(span))

    def _share_spellings(self, codings: list[Coding], families: Sequence[object]) -> None:
        members = defaultdict(list)
        for j, coding in enumerate(codings):
            if coding.domain.is_two_state and not coding.domain.levels:
                members[families[self.read[j]]].append(j)
        for columns in members.values():
            lows = {codings[j].spelling[0]: j for j in reversed(columns) if codings[j].spelling}
            if "0" in lows and "-1" in lows:
                raise self._clash(lows["-1"], lows["0"])
            usual = Counter(codings[j].spelling for j in columns if codings[j].spelling[1:] == ("1",))
            for j in columns:
                if not codings[j].spelling:
                    known = self.variables[self.read[j]].spelling
                    spelling = next(iter(usual), known or tuple(map(str, codings[j].domain.values)))
                    codings[j] = replace(codings[j], spelling=spelling)

    def _clash(self, minus: int, zero: int) -> DataError:
        cells = [cell for cell in self.tally.block.legends[minus].values() if key(cell or "") == -1]
        other = shown(self.variables[self.read[zero]].label)
        problem = f"would be the low state here, but {other} of the same declaration holds 0"
        mend = "if one of them marks a missing cell, name it with --na; otherwise declare the columns apart"
        return self._error(minus, BadCell(cells, problem, mend))

    def _remark(self, codings: Sequence[Coding]) -> None:
        mappings = defaultdict(list)
        gaps: set[str] = set()
        marked, scored, empty = defaultdict(list), defaultdict(list), []
        for j, coding in enumerate(codings):
            label, domain = self.variables[self.read[j]].label, coding.domain
            if coding.caveat:
                self.remarks.warn(coding.caveat[0], f"column {shown(label)} {coding.caveat[1]}")
            if domain.is_two_state:
                mappings[coding.spelling or domain.levels, domain.kind].append(label)
            if max(coding.states.values()) == MISSING:
                empty.append(label)
            legend = self.tally.block.legends[j]
            is_scored = domain.kind in ("integer", "real") and not isinstance(legend, NumberLegend)
            for code, cell in legend.items() if is_scored else ():
                if isinstance(cell, Labelled) and coding.states[code] != MISSING and is_non_answer(cell):
                    scored[cell].append(label)
            cells = [legend[code] for code, state in coding.states.items() if state == MISSING]
            gaps.update(tidy(cell or "") for cell in cells if not isinstance(cell, Marked))
            if named_missing := sorted(cell.text for cell in cells if isinstance(cell, Marked)):
                marked[some_of(map(shown, named_missing))].append(label)
        for (spelling, kind), labels in mappings.items():
            if (tuple(spelling), kind) == (("0", "1"), "binary"):
                continue
            low, high = (shown(text, 30)[1:-1] or "empty" for text in spelling)
            which = some_of((shown(label, 30) for label in labels[:4]), 4)
            which = which if len(labels) <= 4 else f"{len(labels):,} columns ({shown(labels[0], 30)}, …)"
            self.remarks.note(f"{low}/{high} read as {'-1/+1' if kind == 'spin' else '0/1'} in {which}")
        for answer, labels in scored.items():
            message = (
                f"{shown(answer)} counts as the number {answer.code} in {some_of(map(shown, labels), 4)}. If it is no "
                f"answer, take it out of the domain and add `missing {quoted(answer)}`."
            )
            self.remarks.warn("scored-non-answer", message)
        if empty:
            self.remarks.warn("empty-column", f"every cell is missing in {some_of(map(shown, empty))}")
        for values, labels in marked.items():
            self.remarks.note(f"read as missing in {some_of(map(shown, labels), 4)}: {values}")
        if gaps:
            listed = some_of(shown(cell) if cell else "empty cells" for cell in sorted(gaps))
            self.remarks.note(f"read as missing: {listed}")
