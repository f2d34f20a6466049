"""A model for people to read: its variables, ϕ and ψ. A large family costs no more than a small one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lpsdsl.errors import counted
from lpsdsl.schema import Domain, Variable
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Family, Structure
from lpsdsl.symbolic.typesetting import UNIT_INDEX, Latex, Plain, Summand

_MOST_LISTED = 16
_MOST_PRODUCTS = 8


@dataclass(frozen=True)
class Sections:
    """A model's page in pieces. Each of the `equations` of the log weight is a left side and the terms of its sum."""

    tables: list[str]
    equations: list[tuple[str, list[str]]]
    notes: list[str]


def sections(structure: Structure) -> Sections:
    """The pieces of `show`, in plain text, for those who lay them out themselves."""
    return _Display(structure, Plain()).sections()


def show(structure: Structure, latex: bool = False) -> str:
    style = Latex() if latex else Plain()
    page = _Display(structure, style).sections()
    log_weight = style.equations("Log weight", [style.equation(*equation) for equation in page.equations])
    return "\n\n".join([*page.tables, log_weight, *map(style.paragraph, page.notes)])


class _Display:
    def __init__(self, structure: Structure, style: Plain) -> None:
        self._structure = structure
        self._style = style
        self._hidden: dict[str, list[Variable]] = defaultdict(list)
        for variable in structure.variables:
            if variable.role == "hidden":
                self._hidden[variable.group].append(variable)
        self._tabled = structure.tabled_families
        self._listed = {family.name: self._weight_by_weight(family) for family in structure.families}
        self._written = {f.name: f.notation.summands(style) for f in structure.families}

    def sections(self) -> Sections:
        style, structure = self._style, self._structure
        total, free = len(structure.fixed), len(structure.free)
        counts = counted(total, "weight") + (f", of which {total - free:,} fixed" if free < total else "")
        rows = [row for family in structure.families for row in self._statistic_rows(family)]
        tables = [
            style.table("Variables", self._variable_rows()),
            style.table(f"Statistics{style.phi_in_title} ({counts})", rows),
        ]
        if requirements := structure.requirements:
            tables.insert(1, style.table("Possible rows", [[each.notation.condition(style)] for each in requirements]))
        return Sections(tables, self._log_weight(), self._notes())

    def _few(self, items: Sequence[str], count: int) -> list[str]:
        """`items` are the first eight and the last."""
        return list(items[:count]) if count <= 8 else [*items[:3], self._style.dots, items[-1]]

    def _variable_rows(self) -> list[list[str]]:
        style, rows = self._style, []
        for (role, domain), run in groupby(self._structure.variables, lambda v: (v.role, v.domain)):
            members = list(run)
            labels = self._few([style.variable(v) for v in [*members[:8], members[-1]]], len(members))
            remark = counted(len(members), "variable") if len(members) > 8 else ""
            rows.append([style.words(role), ", ".join(labels), self._domain(domain), style.words(remark)])
        return rows

    def _domain(self, domain: Domain) -> str:
        style = self._style
        if domain.kind == "real":
            return style.words("any number")
        states = [str(value) for value in domain.values] or [style.level(level) for level in domain.levels]
        if names := domain.levels if domain.is_two_state else domain.words:
            states = [f"{style.level(name)} = {value}" for name, value in zip(names, states, strict=True)]
        return style.sign("in").lstrip() + style.braces(self._few(states, len(states)))

    def _statistic_rows(self, family: Family) -> list[list[str]]:
        style = self._style
        fixed = self._structure.fixed[family.start : family.stop]
        prior = family.prior and f"prior {family.prior.kind}({family.prior.centre:g}, {family.prior.scale:g})"
        if (listed := self._listed[family.name]) is not None:
            remarks = [prior or "" if np.isnan(value) else f"fixed at {value:g}" for value in fixed]
            return [[s.weight, s.statistic, style.words(x)] for s, x in zip(listed, remarks, strict=True)]
        values = fixed[~np.isnan(fixed)]
        remarks = [counted(len(fixed), "weight")] if len(fixed) != 1 else []
        if len(values):
            held = "fixed" if len(values) == len(fixed) else f"{len(values):,} fixed"
            remarks.append(f"{held} at {values[0]:g}" if np.ptp(values) == 0 else held)
        rows = []
        for summand in self._written[family.name]:
            ranges = style.words("  for ") + ", ".join(summand.ranges) if summand.ranges else ""
            rows.append([summand.weight, summand.statistic + ranges, ""])
        rows[0][2] = style.words(", ".join([*remarks, prior] if prior else remarks))
        return rows

    def _weight_by_weight(self, family: Family) -> list[Summand] | None:
        """The statistics of a small family, unless they read better as the statement wrote them."""
        expansion, basis = self._structure.expansion, self._structure.basis
        if family.stop - family.start > _MOST_LISTED or family.name in self._tabled:
            return None
        bounds = np.searchsorted(expansion.weight, np.arange(family.start, family.stop + 1))
        summands = []
        for name, start, stop in zip(family.names, bounds, bounds[1:], strict=False):
            if stop - start > _MOST_PRODUCTS:
                return None
            monomials = [row[row != PAD] for row in expansion.monomials[expansion.monomial[start:stop]]]
            variables = [basis.variables[owner] for columns in monomials for owner in basis.owners[columns]]
            if stop - start > 1 and any(v.domain.size != 2 for v in variables):
                return None
            products = [[self._column(column) for column in columns] for columns in monomials]
            statistic = self._polynomial(expansion.coefficient[start:stop].tolist(), products)
            summands.append(Summand((), self._weight(name), statistic, any(v.role == "hidden" for v in variables)))
        return summands

    def _weight(self, name: str) -> str:
        family, _, inside = name.partition("[")
        style = self._style
        return style.subscript(style.name(family), [style.words(inside[:-1])] if inside else [])

    def _polynomial(self, coefficients: list[float], products: list[list[str]]) -> str:
        style, text = self._style, ""
        for coefficient, factors in zip(coefficients, products, strict=True):
            size = [style.number(abs(coefficient))] if abs(coefficient) != 1 or not factors else []
            sign = (" - " if text else "-") if coefficient < 0 else " + " if text else ""
            text += sign + style.times.join([*size, *factors])
        return style.parenthesised(text) if len(products) > 1 or text.startswith("-") else text

    def _column(self, column: int) -> str:
        basis, style = self._structure.basis, self._style
        owner = basis.owners[column]
        domain, name = basis.variables[owner].domain, style.variable(basis.variables[owner])
        if real := basis.real(column):
            factors = [style.power(name, str(real.power))] if real.power > 1 else [name] * real.power
            if real.threshold is not None:
                sign = style.sign(">=" if real.inclusive else ">")
                factors.append(style.indicator(name + sign + style.number(real.threshold)))
            return style.times.join(factors)
        state = basis.state(column)
        if state == 1 and domain.kind != "categorical":
            return name
        return style.indicator(name + style.sign("==") + style.level(domain.levels[state]))

    def _summands(self, family: Family) -> list[Summand]:
        """The family's part of ψ: weight by weight where it is short and has no hidden variable."""
        listed, written = self._listed[family.name], self._written[family.name]
        if listed is None or any(s.holds_hidden for s in listed):
            return written
        return listed

    def _term(self, summand: Summand) -> str:
        return self._style.over("sum", summand.ranges, summand.weight + self._style.times + summand.statistic)

    def _fresh(self, letters: str) -> str:
        """A letter for something that the model has no name for."""
        structure = self._structure
        taken = {v.group for v in structure.variables} | {v.label for v in structure.variables}
        taken |= {family.name for family in structure.families}
        return next((letter for letter in letters if letter not in taken), f"{letters[0]}'")

    def _log_weight(self) -> list[tuple[str, list[str]]]:
        style = self._style
        summands = [summand for family in self._structure.families for summand in self._summands(family)]
        terms = [self._term(summand) for summand in summands if not summand.holds_hidden]
        hidden = [summand for summand in summands if summand.holds_hidden]
        definitions = []
        if hidden and all(summand.field for summand in hidden):
            for group, members in self._hidden.items():
                parts = [s.field[1] for s in hidden if s.field and s.field[0] == group]
                term, field = self._closed_form(group, members)
                terms.append(term)
                definitions.append((field, parts))
        elif hidden:
            groups, inner = [style.name(group) for group in self._hidden], self._fresh("UVHF")
            total = style.over("sum", groups, style.function("exp", inner))
            terms.append(style.function("log", total))
            definitions.append((inner, [self._term(summand) for summand in hidden]))
        return [(style.psi, terms), *definitions]

    def _closed_form(self, group: str, members: list[Variable]) -> tuple[str, str]:
        """What independent units add to ψ, and the name of the field in it."""
        style, domain, name = self._style, members[0].domain, self._style.name(group)
        is_array = members[0].label != group
        field = style.subscript(self._fresh("afgAF"), [style.subscript(name, [UNIT_INDEX] * is_array)])
        if domain.kind == "spin":
            total = f"2 {style.function('cosh', field)}"
        elif domain.kind == "binary":
            total = f"1 + {style.function('exp', field)}"
        elif domain.kind == "integer":
            value = self._fresh("svz")
            total = style.over(
                "sum", [f"{value} {self._domain(domain)}"], style.function("exp", value + style.times + field)
            )
        else:
            levels = style.words("levels after the first" if domain.has_reference else "levels")
            total = "1 + " * domain.has_reference + style.over("sum", [levels], style.function("exp", field))
        ranges = [UNIT_INDEX + style.sign("in") + name] if is_array else []
        return style.over("sum", ranges, style.function("log", total)), field

    def _notes(self) -> list[str]:
        structure, notes = self._structure, []
        indexed = [f for f in structure.families if self._summands(f) is not self._listed[f.name]]
        referenced = {v.domain.has_reference for v in structure.variables if v.domain.kind == "categorical"}
        if indexed and True in referenced:
            notes.append("A bare categorical variable stands for an indicator of each level after its first.")
        if indexed and False in referenced:
            notes.append("A bare Potts variable stands for an indicator of each of its levels.")
        if any(sum(bool(s.ranges) for s in self._summands(family)) > 1 for family in indexed):
            notes.append("A product that one term lists twice counts once.")
        if structure.rules:
            notes.append("This holds for the possible rows; any other has probability 0.")
        return notes
