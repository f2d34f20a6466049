"""The tables of a class model: as columns of figures, and laid out for reading."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.errors import LpsdslWarning
from lpsdsl.fitting.derived import ClassTable, Probabilities
from lpsdsl.fitting.outcomes import Outcome
from lpsdsl.fitting.record import ESTIMATED, STATUSES, ZEROED, FitRecord
from lpsdsl.fitting.uncertainty.intervals import normal_reach
from lpsdsl.outputs.outcomes import outcome_columns, outcome_listings
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.result import Columns, Result
from lpsdsl.outputs.text import Listing, number
from lpsdsl.schema import START, Role, Variable
from lpsdsl.symbolic.structure import Structure


def _figures(probabilities: Probabilities) -> dict[str, Floats]:
    figures = {
        "estimate": probabilities.estimate,
        "se": probabilities.se,
        "ci_low": probabilities.low,
        "ci_high": probabilities.high,
    }
    return {name: values.T.ravel() for name, values in figures.items()}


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


@dataclass(frozen=True, eq=False)
class ClassReport:
    structure: Structure
    record: FitRecord
    table: ClassTable
    outcomes: Sequence[Outcome] = ()

    def _having(self, role: Role) -> list[Variable]:
        return [variable for variable in self.structure.variables if variable.role == role]

    @property
    def _classes(self) -> list[str]:
        return [self._having("hidden")[0].state_names[state] for state in self.table.states]

    @property
    def entropy(self) -> float | None:
        return self.table.separation.entropy if self.table.separation else None

    def shares(self) -> dict[str, Any]:
        return {"class": self._classes, **_figures(self.table.shares)}

    def profiles(self) -> dict[str, Any]:
        keys = [(v.label, level, c) for v in self._having("visible") for level in v.state_names for c in self._classes]
        names = zip(("variable", "level", "class"), map(list, zip(*keys, strict=True)), strict=True)
        return dict(names) | _figures(self.table.profiles)

    def transitions(self) -> dict[str, Any]:
        assert self.table.transitions
        figures = _figures(Probabilities(*(figure.T for figure in vars(self.table.transitions).values())))
        pairs = [(before, after) for before in (START, *self._classes) for after in self._classes]
        return {"from": [before for before, _ in pairs], "to": [after for _, after in pairs], **figures}

    def effects(self) -> dict[str, Any]:
        weights, listed = ParameterTable.of(self.structure, self.record), list(self.table.effects)
        if effects := self.table.on_class:
            first, reach = listed[: len(effects.se)], normal_reach(self.record, 0.05) * effects.se
            weights.estimate[first], weights.se[first] = effects.estimate, effects.se
            weights.ci_low[first], weights.ci_high[first] = effects.estimate - reach, effects.estimate + reach
            weights.status[first] = np.where(weights.status[first] == ZEROED, ESTIMATED, weights.status[first])
        return {name: [column[weight] for weight in listed] for name, column in weights.columns().items()}

    def classification(self) -> dict[str, Any]:
        """For the rows assigned to each class: their share, and their mean posterior of each class."""
        separation, classes = self.table.separation, self._classes
        count = len(classes) if separation else 0
        return {
            "assigned": [c for c in classes for _ in range(count)],
            "share": np.repeat(separation.assigned, count) if separation else [],
            "class": classes * count,
            "posterior": separation.posteriors.ravel() if separation else [],
        }

    def listings(self) -> Iterator[Listing]:
        yield self._share_listing()
        yield self._profile_listing()
        if self.table.transitions:
            yield self._transition_listing(self.table.transitions)
        if self.table.effects:
            yield self._effect_listing()
        if self.entropy is not None:
            yield self._classification_listing()
        yield from outcome_listings(self.outcomes, self._having("hidden")[0].label, self._classes)

    def result(self, warnings: Sequence[LpsdslWarning]) -> Result:
        tables = {"shares": self.shares(), "profiles": self.profiles(), "effects": self.effects()}
        tables |= {"transitions": self.transitions()} if self.table.transitions else {}
        values = {key: Columns(columns) for key, columns in tables.items()}
        tests = Columns(variable=[each.variable for each in self.outcomes], p=[each.p for each in self.outcomes])
        more = {"entropy": self.entropy, "classification": Columns(self.classification())}
        more |= {"outcomes": outcome_columns(self.outcomes, self._classes), "outcome_tests": tests}
        return Result(list(self.listings()), values | more, warnings, titled=True)

    def _share_listing(self) -> Listing:
        rows = [
            [name, _chance(share), *map(_error, errors)]
            for name, share, *errors in zip(*self.shares().values(), strict=True)
        ]
        header = [self._having("hidden")[0].label, "share", "std err", "[2.5%", "97.5%]"]
        note = "Shares are averages over the rows' given variables." if self._having("given") else ""
        note = "Shares are averages over the occasions." if self.table.transitions else note
        return Listing("Class shares", header, rows, "<>>>>", note)

    def _profile_listing(self) -> Listing:
        profiles, label, rows = self.table.profiles, self._having("hidden")[0].label, []
        has_errors, columns = np.isfinite(profiles.se).any(), zip(profiles.estimate.T, profiles.se.T, strict=True)
        for variable in self._having("visible"):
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
        header = ["variable", "level", *(f"{label} {name}" for name in self._classes)]
        return Listing(f"Profiles: P(level | {label})", header, rows, "<" * len(header), " ".join(notes))

    def _transition_listing(self, chances: Probabilities) -> Listing:
        label, has_errors = self._having("hidden")[0].label, bool(np.isfinite(chances.se).any())
        names = [f"{label} {name}" for name in self._classes]
        figures = zip([START, *names], chances.estimate, chances.se, strict=True)
        rows = [[name, *_cells(row, errors, has_errors)] for name, row, errors in figures]
        note = f"Each row holds the chances of the next {label}; `{START}` has those at a unit's first occasion."
        note += " They are averages over the given variables." * (len(self._having("given")) > 1)
        return Listing("Transitions", ["from", *(f"to {name}" for name in names)], rows, "<" * (len(names) + 1), note)

    def _effect_listing(self) -> Listing:
        effects, hidden = self.effects(), self._having("hidden")[0]
        figures = zip(*(effects[key] for key in ("name", "status", "estimate", "se", "ci_low", "ci_high")), strict=True)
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

    def _classification_listing(self) -> Listing:
        separation, label = self.table.separation, self._having("hidden")[0].label
        assert separation
        rows = [
            [f"{label} {name}", f"{share:.4f}", *map(_error, chances)]
            for name, share, chances in zip(self._classes, separation.assigned, separation.posteriors, strict=True)
        ]
        right = float(np.nansum(separation.assigned * separation.posteriors.diagonal()))
        note = (
            f"Entropy {separation.entropy:.4f}, where 1 means that every row's class is certain. "
            f"Assigning each row to its likeliest class is right for an expected {right:.1%}."
        )
        header = ["assigned to", "share", *(f"P({label} {name})" for name in self._classes)]
        return Listing("Classification", header, rows, "<" + ">" * (len(header) - 1), note)
