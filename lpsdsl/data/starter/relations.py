"""What only several columns together show: non-answers, columns that others determine, and blocks left unanswered."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, groupby

import numpy as np

from lpsdsl.arrays import Flags, Floats
from lpsdsl.data import column_names as named
from lpsdsl.data.cells import fold, is_among, is_number, key, shown, tidy
from lpsdsl.data.sources.splitting import options_in, separator_of
from lpsdsl.data.starter.domains import scores
from lpsdsl.data.starter.excerpt import Excerpt
from lpsdsl.data.starter.findings import Finding
from lpsdsl.data.table import Header
from lpsdsl.data.values import read_declared, read_two_states
from lpsdsl.data.words import is_non_answer, on_a_scale
from lpsdsl.errors import some_of
from lpsdsl.patterns import MISSING

# Survey tools name a question's boxes `travel___1`, `travel[bus]`, `travel/bus`, `travel: bus` or `Q5_1`.
_BOX = re.compile(r"(.+?)(?:___|\[|/|: )(.+?)\]?|(.+)[_.](.+)")
_MOST_OPTIONS = 40
_MOST_COLUMNS_RELATED = 300
# In standard errors. Many columns are tried, so chance must be far out of reach.
_SURE = 5.0


def with_relations(findings: Sequence[Finding], excerpt: Excerpt, header: Header) -> list[Finding]:
    table = _Columns(findings, excerpt, header)
    if excerpt.rows >= 30 and header.named:
        for rule in (_drop_parents, _read_non_answer_boxes, _drop_statuses, _mark_unanswered):
            rule(table)
    if excerpt.rows >= 30 and len(table.kept()) <= _MOST_COLUMNS_RELATED:
        _set_apart_codes(table)
        if header.named:
            _drop_sums(table)
    return list(table.findings.values())


def listing_columns(excerpt: Excerpt, header: Header, columns: Sequence[int]) -> list[str]:
    """Those whose cells list ticked options, and which have no boxes of their own beside them."""
    boxed = {fold(_stem_and_option(name)[0]) for name in header.names}
    return [header.names[j] for j in columns if fold(header.names[j]) not in boxed and _lists_options(excerpt, j)]


def _lists_options(excerpt: Excerpt, column: int) -> bool:
    cells = {cell for cell in excerpt.cells(column) if cell and not is_among(cell, excerpt.missing)}
    separator = separator_of(cells)
    if not 5 <= len(cells) <= 5_000 or not any(separator in cell for cell in cells) or on_a_scale(list(cells)):
        return False
    lists = [options_in(cell, separator) for cell in cells]
    options, alone = {option for each in lists for option in each}, {each[0] for each in lists if len(each) == 1}
    # Phrases and decimal commas have parts too, but those seldom stand alone, or in threes.
    varied = 3 <= len(options) <= min(_MOST_OPTIONS, len(cells) - 2) and max(map(len, lists)) > 2
    return varied and 2 * len(alone) >= len(options) and all(len(set(each)) == len(each) for each in lists)


def _stem_and_option(name: str) -> tuple[str, str]:
    for mark in re.finditer("(?<=[^_.])[_.]+", name):
        if is_non_answer(name[mark.end() :]):
            return name[: mark.start()], name[mark.end() :]
    parts = _BOX.fullmatch(name)
    return (parts[1] or parts[3], parts[2] or parts[4]) if parts else ("", name)


class _Columns:
    def __init__(self, findings: Sequence[Finding], excerpt: Excerpt, header: Header) -> None:
        self.findings, self.excerpt, self.header = {f.column: f for f in findings}, excerpt, header
        self._numbers: dict[tuple[object, ...], Floats] = {}

    def kept(self) -> list[Finding]:
        return [f for f in self.findings.values() if not f.objection and f.domain]

    def numbers(self, finding: Finding) -> Floats:
        """Each row's score, or the place of its level; NaN for a missing cell."""
        domain, case = finding.domain, (finding.column, finding.domain, finding.missing)
        assert domain
        if case not in self._numbers:
            missing = self.excerpt.missing.union(map(key, finding.missing))
            legend = dict(enumerate(self.excerpt.cells(finding.column)))
            states = (read_declared if domain.levels else read_two_states)(legend, domain, missing).states
            values = domain.values or range(domain.size)
            by_cell = [math.nan if states[code] == MISSING else values[states[code]] for code in legend]
            self._numbers[case] = self.excerpt.mapped(finding.column, by_cell)
        return self._numbers[case]

    def change(self, finding: Finding, **changes: object) -> None:
        self.findings[finding.column] = replace(self.findings[finding.column], **changes)  # type: ignore[arg-type]

    def drop(self, finding: Finding, objection: str) -> None:
        caveat = f"{objection}, so it is left out. To model it all the same, declare it and add it to the terms."
        self.change(finding, objection=objection, caveat=caveat)

    def siblings(self) -> dict[str, list[Finding]]:
        """The two-state columns by the stem of their names. A box that nobody ticked is among them."""
        by_stem = defaultdict(list)
        for finding in self.findings.values():
            if finding.domain and finding.domain.kind == "binary":
                by_stem[fold(_stem_and_option(finding.name)[0])].append(finding)
        return {stem: boxes for stem, boxes in by_stem.items() if stem and len(boxes) > 1}


def _drop_parents(table: _Columns) -> None:
    siblings = table.siblings()
    for finding in table.kept():
        if boxes := [box.column for box in siblings.get(fold(finding.name), ())]:
            patterns = table.excerpt.distinct(*boxes)
            # An empty cell may stand beside boxes that are all 0, or all missing.
            if table.excerpt.distinct(finding.column, *boxes) <= patterns + 1 and 2 * patterns < table.excerpt.rows:
                table.drop(finding, "only repeats what its own tick boxes say")


def _read_non_answer_boxes(table: _Columns) -> None:
    for boxes in table.siblings().values():
        options = [(_stem_and_option(box.name)[1], table.header.questions.get(box.column, "")) for box in boxes]
        odd = [
            box
            for box, (option, question) in zip(boxes, options, strict=True)
            if is_non_answer(option) or is_non_answer(re.split(" - |: |=", question)[-1].rstrip(")"))
        ]
        tests = tuple((box.name, _high(table, box)) for box in odd if not box.objection)
        for box in boxes if 0 < len(odd) < len(boxes) - 1 else ():
            table.change(box, **{"objection": "is a box for no answer"} if box in odd else {"missing_if": tests})


def _high(table: _Columns, box: Finding) -> str:
    assert box.domain
    cells = dict(enumerate(table.excerpt.cells(box.column)))
    return (box.domain.levels or read_two_states(cells, box.domain, table.excerpt.missing).spelling or ("0", "1"))[1]


def _blocks(table: _Columns) -> Iterator[list[Finding]]:
    """Runs of two-state columns that may be one question's boxes."""
    boxes = [f for f in table.kept() if f.domain and f.domain.kind == "binary"]
    runs = groupby(enumerate(boxes), lambda at: (at[1].column - at[0], at[1].domain, _stem_and_option(at[1].name)[0]))
    return ([box for _, box in run] for _, run in runs)


def _gaps(table: _Columns) -> dict[int, Flags]:
    """The rows that lack an answer, for the columns in which some do."""
    items = (f for f in table.findings.values() if not f.objection or (f.domain and f.domain.kind == "real"))
    gaps = {f.column: table.excerpt.holds(f.column, table.excerpt.missing) for f in items if not f.is_tick_box}
    return {j: rows for j, rows in gaps.items() if 5 <= rows.sum() <= len(rows) - 5}


def _excess(event: Flags, among: Flags) -> float:
    """How much commoner the event is among these rows than among the others, in standard errors."""
    share = event.mean()
    if among.all() or not among.any() or share in (0, 1):
        return 0.0
    error = np.sqrt(share * (1 - share) * (1 / among.sum() + 1 / (~among).sum()))
    return float((event[among].mean() - event[~among].mean()) / error)


def _drop_statuses(table: _Columns) -> None:
    """A filter question also tells where answers are missing, but is an answer itself. Only the name tells which."""
    statuses = [f for f in table.kept() if named.STATUS.fullmatch(fold(f.name))]
    if not statuses:
        return
    blank = (np.all([table.numbers(box) == 0 for box in block], axis=0) for block in _blocks(table) if block[1:])
    gaps = [*_gaps(table).values(), *blank]
    for finding in statuses:
        values = table.excerpt.values(finding.column)
        unfinished = values == values[np.nanargmin(table.numbers(finding))], values != np.bincount(values).argmax()
        if any(_excess(gap, rows) > _SURE and gap[rows].mean() > 0.5 for gap in gaps for rows in unfinished):
            table.drop(finding, "only tells who left the questions unanswered")
            table.change(finding, is_status=True)


def _mark_unanswered(table: _Columns) -> None:
    """Boxes that are blank just where other answers are missing, or where the form is marked as unfinished."""
    witnesses = [((table.findings[j].name, ""), rows) for j, rows in _gaps(table).items()]
    for status in (finding for finding in table.findings.values() if finding.is_status):
        for cell in sorted(filter(None, table.excerpt.cells(status.column))):
            witnesses.append(((status.name, tidy(cell)), table.excerpt.holds(status.column, {key(cell)})))
    for run in list(_blocks(table)) if witnesses else ():
        unticked = np.array([table.numbers(box) == 0 for box in run])
        # Neighbours that only share their spelling may be other questions, so each must be blank there on its own.
        is_question = run[0].is_tick_box or _stem_and_option(run[0].name)[0]
        candidates = []
        for test, rows in witnesses:
            inside = np.ones(len(run), bool) if is_question else (~unticked[:, rows]).sum(axis=1) == 0
            blank = (~unticked[inside]).sum(axis=0) == 0
            if inside.sum() >= (2 if is_question else 3) and blank[rows].mean() > 0.8 and blank[~rows].mean() < 0.5:
                candidates.append((_excess(blank, rows), bool(test[1]), test, inside, int((blank & rows).sum())))
        excess, _, test, inside, count = max(candidates, key=lambda each: each[:2], default=(0, 0, ("", ""), [], 0))
        if excess > _SURE:
            boxes = [box for box, flag in zip(run, inside, strict=True) if flag]
            for box in boxes:
                table.change(box, missing_if=(*box.missing_if, test))
            caveat = (
                f"and the boxes after it ({some_of((shown(box.name, 20) for box in boxes[1:]), 3)}) are all blank "
                f"where {shown(test[0])} is {shown(test[1]) if test[1] else 'missing'}, in {count:,} rows, so they "
                "count as unanswered there. If those people meant no, delete `missing if`."
            )
            table.change(boxes[0], caveat=caveat)


def _set_apart_codes(table: _Columns) -> None:
    """A top value that is no answer follows others of its kind along a row, and says nothing of the row's scores."""
    by_range = defaultdict(list)
    for finding in table.kept():
        if finding.domain and finding.domain.kind == "integer" and not finding.domain.words and finding.domain.size > 3:
            by_range[finding.domain.values[-1]].append(finding)
    for top, items in by_range.items():
        if len(items) < 3:
            continue
        values = np.array([table.numbers(item) for item in items])
        coded = np.array([table.excerpt.holds(f.column, set(map(key, f.missing))) for f in items]) | (values == top)
        if _comes_together(values, coded, top):
            for item in items:
                assert item.domain
                domain, code = scores(item.domain.values[0], top - 1), str(top)
                table.change(item, domain=domain, missing=(code, *item.missing), guessed=(code, *item.guessed))
            return _set_apart_codes(table)


def _comes_together(values: Floats, coded: Flags, top: int) -> bool:
    """`values` is (items, rows), and `coded` marks the top value and the known non-answers."""
    others = (coded.sum(axis=0) - coded) / (len(coded) - 1)
    at_top = others[values == top]
    usual = max(others[values == score].mean() for score in np.unique(values[values < top]))
    if at_top.mean() < 3 * usual or (at_top.mean() - usual) * np.sqrt(len(at_top) / len(values)) <= 3 * at_top.std():
        return False
    # After a true top score, the other items' scores would lean one way.
    scored = np.where(values < top, values, np.nan)
    centred = scored - np.nanmean(scored, axis=1, keepdims=True)
    standard = np.nan_to_num(centred / np.nanstd(scored, axis=1, keepdims=True).clip(1e-9))
    sums, counts = standard @ (values == top).T, (values < top) * 1.0 @ (values == top).T
    return bool(counts.any() and (sums[counts > 0] ** 2 / counts[counts > 0]).mean() < 2.5)


def _drop_sums(table: _Columns) -> None:
    """A total or a copy is a linear function of other columns. Those with fewer values are taken as the parts."""
    items = sorted(table.kept(), key=lambda finding: (finding.domain and finding.domain.size, finding.column))
    columns = [_as_numbers(table, item) for item in items]
    if len(items) < 2:
        return
    values = np.array(columns)[:, np.isfinite(columns).all(axis=0)]
    if values.shape[1] < 3 * len(items) + 20:
        return
    values -= values.mean(axis=1, keepdims=True)
    gram, parts = values @ values.T, list[int]()
    for k, item in enumerate(items):
        slopes = np.linalg.solve(gram[np.ix_(parts, parts)], gram[parts, k])
        if gram[k, k] - slopes @ gram[parts, k] > 1e-9 * gram[k, k] > 0:
            parts.append(k)
        # Two rare columns can agree by chance.
        elif gram[k, k] > 10:
            names = (shown(items[part].name, 20) for part in compress(parts, abs(slopes) > 1e-6))
            table.drop(item, f"follows exactly from {some_of(names, 4)}")


def _as_numbers(table: _Columns, item: Finding) -> Floats:
    """A mean of items has levels, but they are numbers."""
    if item.domain and item.domain.kind == "categorical" and all(map(is_number, item.domain.levels)):
        return np.where(np.isnan(table.numbers(item)), np.nan, table.excerpt.numbers(item.column))
    return table.numbers(item)
