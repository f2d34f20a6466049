"""The same model, with every two-state variable counted as −1/+1 or as 0/1."""

from __future__ import annotations

from dataclasses import replace
from typing import Literal

import numpy as np

from lpsdsl.errors import LpsdslError
from lpsdsl.networks.moderation import collected
from lpsdsl.schema import Domain, Variable
from lpsdsl.symbolic.basis import Basis, canonical_basis
from lpsdsl.symbolic.limits import MAX_PRODUCTS
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Structure

Coding = Literal["spin", "binary"]


def recoded(structure: Structure, coding: Coding) -> Structure:
    """Every statistic keeps its value in every state; only its monomials change."""
    basis, expansion = structure.basis, structure.expansion
    two_state = [v for v, variable in enumerate(basis.variables) if variable.domain.size == 2]
    if not two_state:
        raise LpsdslError(f"the {coding} coding is for two-state variables, and this model has none")
    # old column = scale · new column + shift; the last entry serves the padding.
    scale, shift = np.ones(len(basis.owners) + 1), np.zeros(len(basis.owners) + 1)
    new_low, new_high = Domain(coding).values
    new_basis = Basis(tuple(_in_coding(variable, coding) for variable in basis.variables), basis.real_columns)
    # Both columns of a two-state `potts` variable become its one new column.
    merged_away = np.zeros(len(basis.owners), bool)
    for v in two_state:
        low, high = canonical_basis(basis.variables[v].domain)
        column = slice(basis.offsets[v], basis.offsets[v + 1])
        scale[column] = (high - low) / (new_high - new_low)
        shift[column] = low - scale[column] * new_low
        merged_away[column][1:] = True

    columns, weight, coefficient = expansion.monomials[expansion.monomial], expansion.weight, expansion.coefficient
    doublings = np.minimum((shift[columns] != 0).sum(axis=1), 62)
    if np.exp2(doublings).sum() > MAX_PRODUCTS:
        raise LpsdslError(
            f"in the {coding} coding a product of k variables becomes 2^k products, "
            f"and this model would have over {MAX_PRODUCTS:,}"
        )
    for place in range(columns.shape[1]):
        factor = columns[:, place]
        split = np.flatnonzero(shift[factor])
        without = columns[split]
        without[:, place] = PAD
        coefficient = np.concatenate([coefficient * scale[factor], coefficient[split] * shift[factor[split]]])
        columns, weight = np.vstack([columns, without]), np.concatenate([weight, weight[split]])

    renumbered = np.append(np.cumsum(~merged_away) - 1, PAD)
    return replace(structure, basis=new_basis, expansion=collected(weight, renumbered[columns], coefficient))


def _in_coding(variable: Variable, coding: Coding) -> Variable:
    if variable.domain.size != 2:
        return variable
    return replace(variable, domain=Domain(coding), spelling=variable.state_names)
