"""What a picture is made from: the fits, and the user's choices."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lpsdsl.compiler.kernels import Kernels
from lpsdsl.fitting.classes import class_table
from lpsdsl.fitting.derived import ClassTable
from lpsdsl.fitting.outcomes import Outcome
from lpsdsl.fitting.record import FitRecord
from lpsdsl.inference.contacts import has_contacts
from lpsdsl.inference.entropy import Entropy
from lpsdsl.inference.residuals import Residuals
from lpsdsl.networks.centrality import Centralities, centralities
from lpsdsl.networks.graph import Graph
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.pictures.canvas import Places, Undrawable
from lpsdsl.outputs.pictures.graph import Links
from lpsdsl.patterns import Patterns

_MOST_STUDIED = 300


@dataclass(frozen=True, eq=False)
class Data:
    """Rows to set against a fit. `residuals` takes the order, and `were_fitted` is true if that is known."""

    patterns: Patterns
    residuals: Callable[[int], Residuals]
    were_fitted: bool


@dataclass(frozen=True, eq=False)
class Subject:
    """One fit, whose `name` heads its panel. `entropy` takes temperatures."""

    name: str
    kernels: Kernels
    record: FitRecord
    entropy: Callable[[Sequence[float]], Entropy]
    data: Data | None = None
    groups: Mapping[str, Sequence[str]] | None = None
    outcomes: Sequence[Outcome] = ()

    @property
    def patterns(self) -> Patterns | None:
        return self.data.patterns if self.data else None

    @property
    def is_alignment(self) -> bool:
        """Then its contacts stand in the place of its network."""
        return self.kernels.variables[0].site is not None and has_contacts(self.kernels.structure)

    @cached_property
    def is_studied(self) -> bool:
        """Whether the report gives its centralities: it is a network with edges, small enough for a row per node."""
        if self.is_alignment or len(self.kernels.variables) > _MOST_STUDIED or Graph(self.kernels.structure).obstacle:
            return False
        return bool(self.links.values[self.links.network.edges].any())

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

    @cached_property
    def centralities(self) -> Centralities:
        if obstacle := Graph(self.kernels.structure).obstacle:
            raise Undrawable(f"centrality needs one network of observed variables, but {obstacle}")
        rows = self.patterns and self.patterns.take(~self.kernels.incomplete(self.patterns.rows))
        return centralities(self.kernels, self.record, rows or None, self.groups)

    @cached_property
    def predictability(self) -> Mapping[str, float]:
        """By label; empty without data."""
        if self.data is None:
            return {}
        if (measure := self.centralities.measures.get("predictability")) is None:
            raise Undrawable("predictability is measured on complete rows, and these data have none")
        return {
            label: value for label, value in zip(measure.labels, measure.values, strict=True) if math.isfinite(value)
        }


@dataclass(frozen=True)
class Look:
    """The options of `plot`, already read and checked. `groups` lists the labels of each group's variables."""

    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    layout: str | Places | None = None
    minimum: float | None = None
    maximum: float | None = None
    measures: tuple[str, ...] = ()
    temperatures: tuple[float, ...] = ()
