"""The tables of a class model: as columns of figures, and laid out for reading."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from statistics import NormalDist
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.derived import ClassTable, Probabilities, Separation
from lpsdsl.fitting.missing import amount
from lpsdsl.fitting.outcomes import Outcome
from lpsdsl.fitting.record import ESTIMATED, STATUSES, ZEROED, FitRecord
from lpsdsl.fitting.uncertainty.intervals import normal_reach
from lpsdsl.inference.tails import normal_alpha
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.result import Columns, Result
from lpsdsl.outputs.text import Listing, number, p_clause
from lpsdsl.schema import START
from lpsdsl.symbolic.structure import Structure

_FIGURES = ("estimate", "se", "ci_low", "ci_high")


def _columns(keys: list[str], names: Iterable[Sequence[str]], chances: Probabilities) -> Columns:
    """A row for each entry of `chances`, which `names` list row by row."""
    return Columns(Columns.of(keys, names), **dict(zip(_FIGURES, map(np.ravel, vars(chances).values()), strict=True)))


def _chance(estimate: float) -> str:
    """Only a probability on the boundary is written without decimals."""
    return f"{estimate:.0f}" if estimate in (0, 1) else f"{estimate:.4f}"


def _error(value: float) -> str:
    return "" if np.isnan(value) else f"{value:.4f}"


def _cells(chances: Floats, errors: Floats, has_errors: bool) -> list[str]:
    return [
        f"{_chance(chance):<6}" + (f" ({_error(se)})" if _error(se) else " " * 9 * has_errors)
        for chance, se in zip(chances, errors, strict=True)
    ]


class ClassReport:
    def __init__(
        self, structure: Structure, record: FitRecord, table: ClassTable, outcomes: Sequence[Outcome] = ()
    ) -> None:
        self.structure, self.record, self.table, self.outcomes = structure, record, table, outcomes
        (self._hidden,), self._visible, self._given = (
            [variable for variable in structure.variables if variable.role == role]
            for role in ("hidden", "visible", "given")
        )
        self._classes = [self._hidden.state_names[state] for state in table.states]
        self._headings = [f"{self._hidden.label} {name}" for name in self._classes]

    def result(self, warnings: Sequence[LpsdslWarning]) -> Result:
        table, separation, classes = self.table, self.table.separation, self._classes
        levels = [(v.label, level, name) for v in self._visible for level in v.state_names for name in classes]
        by_level = Probabilities(*(figure.T for figure in vars(table.profiles).values()))
        values: dict[str, Any] = {
            "shares": _columns(["class"], product(classes), table.shares),
            "profiles": _columns(["variable", "level", "class"], levels, by_level),
            "effects": self._effects(),
        }
        if table.transitions:
            moves = product([START, *classes], classes)
            values["transitions"] = _columns(["from", "to"], moves, table.transitions)
        # For the rows assigned to each class: their share, and their mean posterior of each class.
        assigned = zip(classes, separation.assigned, separation.posteriors, strict=True) if separation else ()
        classified = [(name, share, *pair) for name, share, row in assigned for pair in zip(classes, row, strict=True)]
        outcomes = [(each.variable, *row) for each in self.outcomes for row in self._outcome_rows(each)]
        values |= {
            "entropy": separation and separation.entropy,
            "classification": Columns.of(["assigned", "share", "class", "posterior"], classified),
            "outcomes": Columns.of(["variable", "level", "class", *_FIGURES], outcomes),
            "outcome_tests": Columns.of(["variable", "p"], [(each.variable, each.p) for each in self.outcomes]),
        }
        return Result(list(self.listings()), values, warnings)

    def listings(self) -> Iterator[Listing]:
        yield self._share_listing()
        yield self._profile_listing()
        if self.table.transitions:
            yield self._transition_listing(self.table.transitions)
        if self.table.effects:
            yield self._effect_listing()
        if self.table.separation and self.table.separation.entropy is not None:
            yield self._classification_listing(self.table.separation)
        yield from map(self._outcome_listing, self.outcomes)

    def _effects(self) -> Columns:
        weights, listed = ParameterTable.of(self.structure, self.record), list(self.table.effects)
        if effects := self.table.on_class:
            first, reach = listed[: len(effects.se)], normal_reach(self.record, 0.05) * effects.se
            weights.estimate[first], weights.se[first] = effects.estimate, effects.se
            weights.ci_low[first], weights.ci_high[first] = effects.estimate - reach, effects.estimate + reach
            weights.status[first] = np.where(weights.status[first] == ZEROED, ESTIMATED, weights.status[first])
        return Columns({name: [column[weight] for weight in listed] for name, column in weights.columns().items()})

    def _outcome_rows(self, outcome: Outcome) -> list[tuple[Any, ...]]:
        """The level, the class and the figures."""
        reach = -NormalDist().inv_cdf(normal_alpha(0.05, outcome.df or None) / 2)
        return [
            (level, name, mean, se, mean - reach * se, mean + reach * se)
            for level, means, errors in zip(outcome.levels, outcome.estimate.tolist(), outcome.se.tolist(), strict=True)
            for name, mean, se in zip(self._classes, means, errors, strict=True)
        ]

    def _share_listing(self) -> Listing:
        rows = [
            [name, _chance(share), *map(_error, errors)]
            for name, share, *errors in zip(self._classes, *vars(self.table.shares).values(), strict=True)
        ]
        header = [self._hidden.label, "share", "std err", "[2.5%", "97.5%]"]
        note = "Shares are averages over the rows' given variables." if self._given else ""
        note = "Shares are averages over the occasions." if self.table.transitions else note
        return Listing("Class shares", header, rows, "<>>>>", note)

    def _profile_listing(self) -> Listing:
        profiles, label, rows = self.table.profiles, self._hidden.label, []
        has_errors, columns = np.isfinite(profiles.se).any(), zip(profiles.estimate.T, profiles.se.T, strict=True)
        for variable in self._visible:
            # One state says all about a yes-or-no variable.
            first = int(variable.domain.is_two_state)
            for state, (level, (chances, errors)) in enumerate(zip(variable.state_names, columns, strict=False)):
                cells = _cells(chances, errors, bool(has_errors))
                rows += [[variable.label * (state == first), level, *cells]] * (state >= first)
        on_boundary, notes = np.isin(profiles.estimate, (0, 1)), []
        if has_errors:
            notes.append("Standard errors are in brackets.")
        if on_boundary.any():
            notes.append("A bare 0 or 1 is on the boundary; it is held there, and has no error.")
        if has_errors and (np.isnan(profiles.se) & ~on_boundary).any():
            notes.append("Any other figure without an error is not identified: other values fit as well.")
        header = ["variable", "level", *self._headings]
        return Listing(f"Profiles: P(level | {label})", header, rows, "<" * len(header), " ".join(notes))

    def _transition_listing(self, chances: Probabilities) -> Listing:
        label, names, has_errors = self._hidden.label, self._headings, bool(np.isfinite(chances.se).any())
        figures = zip([START, *names], chances.estimate, chances.se, strict=True)
        rows = [[name, *_cells(row, errors, has_errors)] for name, row, errors in figures]
        note = f"Each row holds the chances of the next {label}; `{START}` has those at a unit's first occasion."
        note += " They are averages over the given variables." * (len(self._given) > 1)
        return Listing("Transitions", ["from", *(f"to {name}" for name in names)], rows, "<" * (len(names) + 1), note)

    def _effect_listing(self) -> Listing:
        effects, hidden = self._effects(), self._hidden
        figures = zip(*(effects[key] for key in ("name", "status", *_FIGURES)), strict=True)
        rows = [
            [name, *map(number, values), "" if status == STATUSES[ESTIMATED] else status]
            for name, status, *values in figures
        ]
        note = "Each is a change in log odds"
        if hidden.domain.kind == "categorical" and hidden.domain.has_reference:
            note += f", for a class against {hidden.label} {hidden.state_names[0]}"
        note += "."
        if self.table.direct:
            note += " Given variables act on items too, within a class, so the profiles are averages over the rows."
        if self.table.direct and self.table.on_class is None:
            note += " An effect on the class is among rows with the same answers; name the data for that over all rows."
        elif self.table.on_class and len(self.table.on_class.se):
            note += " An effect on the class is over all rows, and differs from the model's weight of that name."
        header = ["weight", "estimate", "std err", "[2.5%", "97.5%]", "status"]
        return Listing("Covariate effects", header, rows, "<>>>><", note)

    def _classification_listing(self, separation: Separation) -> Listing:
        rows = [
            [name, f"{share:.4f}", *map(_error, chances)]
            for name, share, chances in zip(self._headings, separation.assigned, separation.posteriors, strict=True)
        ]
        right = float(np.nansum(separation.assigned * separation.posteriors.diagonal()))
        note = (
            f"Entropy {separation.entropy:.4f}, where 1 means that every row's class is certain. "
            f"Assigning each row to its likeliest class is right for an expected {right:.1%}."
        )
        header = ["assigned to", "share", *(f"P({name})" for name in self._headings)]
        return Listing("Classification", header, rows, "<" + ">" * (len(header) - 1), note)

    def _outcome_listing(self, outcome: Outcome) -> Listing:
        rows = [[level or "", name, *map(number, figures)] for level, name, *figures in self._outcome_rows(outcome)]
        kind = "mean" if outcome.levels == (None,) else "share"
        test = "cannot be tested" if outcome.p is None else f"has {p_clause(outcome.p)}"
        note = f"From {amount(outcome.rows)} rows, corrected for misclassification. That the classes agree {test}."
        if kind == "share" and not ((outcome.estimate >= 0) & (outcome.estimate <= 1)).all():
            note += " The correction can put a share that is near 0 or 1 beyond it."
        header = ["level", self._hidden.label, kind, "std err", "[2.5%", "97.5%]"]
        return Listing(f"Outcome: {outcome.variable}", header, rows, "<<>>>>", note)
