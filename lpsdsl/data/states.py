"""From a frequency table of cells to rows of the model's states, with a note of how values were mapped."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from lpsdsl.arrays import Floats, Ints
from lpsdsl.data.advice import mend_for
from lpsdsl.data.blocks import Block, Legend, NumberLegend, recode
from lpsdsl.data.cells import Cell, Labelled, Marked, key, shown, tidy
from lpsdsl.data.columns import Binding, declared_at
from lpsdsl.data.counting import FrequencyTable, crowded_column
from lpsdsl.data.numbers import BadCell, read_numbers
from lpsdsl.data.request import Request
from lpsdsl.data.row_filter import locating
from lpsdsl.data.table import Remarks
from lpsdsl.data.values import Coding, discover_levels, read_declared, read_reals, read_two_states, too_many_levels
from lpsdsl.data.words import is_non_answer
from lpsdsl.errors import some_of
from lpsdsl.patterns import MISSING, Rows
from lpsdsl.symbolic.names import quoted


def spread(states: Ints, read: Sequence[int], width: int) -> Ints:
    """With MISSING in the columns of the variables that are not `read`."""
    if len(read) == width:
        return states
    wider = np.full((len(states), width), MISSING, states.dtype, "F" if states.flags.f_contiguous else "C")
    wider[:, read] = states
    return wider


class StateReader:
    """Decides what each cell means, and so completes the `variables`. Those with one family share a spelling.

    `read[j]` is the variable that column j of the frequency table belongs to.
    """

    def __init__(
        self,
        bindings: Sequence[Binding],
        families: Sequence[object],
        frequencies: FrequencyTable,
        requests: Sequence[Request],
        remarks: Remarks,
    ) -> None:
        self.variables = [variable for variable, _ in bindings]
        self.read = [i for i, (_, column) in enumerate(bindings) if column is not None]
        self.frequencies, self.requests, self.remarks = frequencies, requests, remarks
        self.legends = frequencies.block.legends[: len(self.read)]
        codings = self._codings()
        self._share_spellings(codings, families)
        self._remark(codings)
        self.states = [coding.states for coding in codings]
        self.reals: dict[int, Floats] = {
            i: np.zeros(0) for i, v in enumerate(self.variables) if v.domain.kind == "real"
        }
        for i, coding in zip(self.read, codings, strict=True):
            self.variables[i] = replace(self.variables[i], domain=coding.domain, spelling=coding.spelling)
            if coding.reals is not None:
                self.reals[i] = coding.reals

    def rows(self, block: Block | None = None) -> Rows:
        """The states of the frequency table's rows, or of another block of the same tables."""
        maps = self.states if block is None else self.maps_for(block.legends[: len(self.read)])
        codes = (self.frequencies.block if block is None else block).codes[:, : len(self.read)]
        return Rows(spread(recode(codes, maps), self.read, len(self.variables)), self.reals)

    def maps_for(self, legends: Sequence[Legend]) -> list[dict[int, int]]:
        """The state of each code in another block of the same tables."""
        pairs = zip(legends, self._state_of_cell, strict=True)
        return [{code: states[cell] for code, cell in legend.items()} for legend, states in pairs]

    @cached_property
    def _state_of_cell(self) -> list[dict[Cell, int]]:
        pairs = zip(self.legends, self.states, strict=True)
        return [{cell: states[code] for code, cell in legend.items()} for legend, states in pairs]

    def state_ranges(self) -> Ints:
        """Each variable's lowest and highest state, as (2, variables)."""
        ranges = np.full((2, len(self.variables)), MISSING)
        for variable, states in zip(self.read, self.states, strict=True):
            ranges[:, variable] = min(states.values()), max(states.values())
        return ranges

    def _codings(self) -> list[Coding]:
        # The columns of an array share their legends, so a thousand of them cost one coding.
        known: dict[object, Coding] = {}
        codings = []
        for j, i in enumerate(self.read):
            if (case := (id(self.legends[j]), self.variables[i].domain, self.variables[i].spelling)) not in known:
                with self._blaming(j):
                    known[case] = self._coding(j)
            codings.append(known[case])
        if (crowded := crowded_column(map(len, self.legends), self.requests[0])) is not None:
            with self._blaming(crowded):
                raise too_many_levels(self.legends[crowded])
        return codings

    def _coding(self, j: int) -> Coding:
        variable, legend = self.variables[self.read[j]], self.legends[j]
        domain, missing = variable.domain, self.requests[0].missing
        if domain.levels:
            return read_declared(legend, domain, missing)
        if domain.kind == "real":
            separator = self.requests[0].table.header.separator
            numbers = read_numbers(legend, missing, separator, variable.label, self.remarks)
            return read_reals(legend, numbers, domain)
        if domain.kind == "categorical":
            return discover_levels(legend, missing, partial(self._rows_with, j))
        return read_two_states(legend, domain, missing, variable.spelling)

    def _rows_with(self, j: int) -> Floats:
        """The number of rows that have each code."""
        codes, counts = self.frequencies.block.codes[:, j], self.frequencies.counts
        counts = counts[:, 0] if counts is not None and counts.ndim == 2 else counts
        return np.bincount(codes, counts, max(self.legends[j]) + 1) * 1.0

    @contextmanager
    def _blaming(self, j: int) -> Iterator[None]:
        """Adds to a bad cell its place, its variable's declaration, and any better mend."""
        first, span = self.requests[0], self.variables[self.read[j]].span
        with locating((request, request.columns[j]) for request in self.requests):
            try:
                yield
            except BadCell as bad:
                bad.declared, bad.mend = declared_at(span), mend_for(bad, first, first.columns[j], span is not None)
                raise

    def _share_spellings(self, codings: list[Coding], families: Sequence[object]) -> None:
        members = defaultdict(list)
        for j, coding in enumerate(codings):
            if coding.domain.is_two_state and not coding.domain.levels:
                members[families[self.read[j]]].append(j)
        for columns in members.values():
            lows = {codings[j].spelling[0]: j for j in reversed(columns) if codings[j].spelling}
            if "0" in lows and "-1" in lows:
                self._refuse_clash(lows["-1"], lows["0"])
            usual = Counter(codings[j].spelling for j in columns if codings[j].spelling[1:] == ("1",))
            for j in columns:
                if not codings[j].spelling:
                    known = self.variables[self.read[j]].spelling
                    spelling = next(iter(usual), known or tuple(map(str, codings[j].domain.values)))
                    codings[j] = replace(codings[j], spelling=spelling)

    def _refuse_clash(self, minus: int, zero: int) -> None:
        cells = [cell for cell in self.legends[minus].values() if key(cell or "") == -1]
        other = shown(self.variables[self.read[zero]].label)
        problem = f"would be the low state here, but {other} of the same declaration holds 0"
        mend = "if one of them marks a missing cell, name it with --na; otherwise declare the columns apart"
        with self._blaming(minus):
            raise BadCell(cells, problem, mend)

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
            legend = self.legends[j]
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
