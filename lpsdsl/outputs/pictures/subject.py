"""What a picture is made from: the fits, and the user's choices."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.fitting.classes import class_table
from lpsdsl.fitting.derived import ClassTable
from lpsdsl.fitting.record import FitRecord
from lpsdsl.inference.contacts import has_contacts
from lpsdsl.inference.residuals import Residuals
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.pictures.canvas import Places
from lpsdsl.outputs.pictures.links import Links
from lpsdsl.schema import Patterns, Variable


@dataclass(frozen=True, eq=False)
class Subject:
    """One fit, whose `name` heads its panel. `variables` name their states as the fitted data did.

    With data, `patterns` are its rows, `residuals` compares the fit with them on first call, and `same_data` says
    that they are known to be the rows that were fitted.
    """

    name: str
    kernels: Kernels
    record: FitRecord
    variables: tuple[Variable, ...]
    patterns: Patterns | None = None
    residuals: Callable[[], Residuals] | None = None
    same_data: bool = False

    @property
    def is_alignment(self) -> bool:
        """Then its contacts stand in the place of its network."""
        return self.kernels.variables[0].site is not None and has_contacts(self.kernels.structure)

    @cached_property
    def table(self) -> ParameterTable:
        return ParameterTable.of(self.kernels.structure, self.record)

    @cached_property
    def links(self) -> Links:
        return Links.of(self.table)

    @cached_property
    def classes(self) -> ClassTable | None:
        """The fit's own table. Only one that was saved without any needs the data."""
        return self.record.classes or class_table(self.kernels, self.record, self.patterns)

    @property
    def predictability(self) -> Mapping[str, float]:
        return {}


@dataclass(frozen=True)
class Look:
    """The options of `plot`, already read and checked. `groups` lists the labels of each group's variables."""

    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    layout: str | Places | None = None
    minimum: float | None = None
    maximum: float | None = None
    measures: tuple[str, ...] = ()
    temperatures: tuple[float, ...] = ()
    seed: int = 0
