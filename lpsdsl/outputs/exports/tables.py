"""The exports that are tables: of weights, of pairs, and of an alignment's contacts and mutations."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from lpsdsl.arrays import Flags, Floats, chunks
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslError
from lpsdsl.fitting.record import ALIASED, ESTIMATED, FIXED, INFINITE, STATUSES, ZEROED, FitRecord
from lpsdsl.fitting.uncertainty.intervals import normal_reach
from lpsdsl.inference.contacts import contacts, has_contacts
from lpsdsl.inference.sequences import focus_row, mutations
from lpsdsl.outputs.exports.refusals import general_formats, link_name, refusal, require_pairwise
from lpsdsl.outputs.parameters import ParameterTable
from lpsdsl.outputs.spreadsheet import write_csv
from lpsdsl.symbolic.basis import Basis
from lpsdsl.symbolic.names import spelled, written
from lpsdsl.symbolic.network import Network, coefficients
from lpsdsl.symbolic.ragged import PAD
from lpsdsl.symbolic.structure import Structure

MAX_MATRIX_VARIABLES = 5_000


def _csv_text(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    stream = io.StringIO()
    write_csv(stream, header, rows)
    return stream.getvalue()


def weights_csv(table: ParameterTable) -> str:
    columns = table.columns()
    return _csv_text(list(columns), zip(*columns.values(), strict=True))


def matrix_csv(structure: Structure, weights: Floats, diagonal: bool) -> str:
    """The diagonal holds zeros, or the biases."""
    network, labels = Network(structure), [variable.label for variable in structure.variables]
    require_pairwise("matrix", network)
    if len(labels) > MAX_MATRIX_VARIABLES:
        reason = f"it has {len(labels):,} variables, and the limit is {MAX_MATRIX_VARIABLES:,}"
        raise refusal("matrix", reason, "graphml or csv")
    links = np.flatnonzero((network.order == 2) | diagonal)
    if not network.signed[links].all():
        name = link_name(network, links[network.signed[links].argmin()])
        reason = f"a cell holds the weight of one product, and {name} has weights by level or by power"
        raise refusal("matrix", reason, general_formats(network))
    rows, columns = network.scopes[links, 0], network.scopes[links, network.order[links] - 1]
    matrix = np.zeros((len(labels), len(labels)))
    matrix[rows, columns] = matrix[columns, rows] = network.weigh(weights)[links] + 0.0
    # An edge goes from its row to its column, and none goes back in time.
    matrix[:, [bool(variable.lag) for variable in structure.variables]] = 0.0
    return _csv_text(["", *labels], ([label, *row.tolist()] for label, row in zip(labels, matrix, strict=True)))


def products_csv(structure: Structure, record: FitRecord, table: ParameterTable) -> str:
    """A row for each product of a recoded Structure, in which one weight no longer means one product."""
    expansion = structure.expansion
    estimate = coefficients(structure, table.estimate)

    def moved_by(weights: Flags) -> Flags:
        return np.bincount(expansion.monomial, weights[expansion.weight], len(estimate)) > 0

    status = np.full(len(estimate), FIXED)
    for overriding in (ZEROED, ESTIMATED, ALIASED, INFINITE):
        status[moved_by(table.status == overriding)] = overriding
    se, low, high = _uncertainty(structure, record, table, estimate)
    for figures in (se, low, high):
        figures[moved_by(np.isnan(table.ci_low) & (table.status != FIXED)) | (status == FIXED)] = np.nan

    degree = (expansion.monomials != PAD).sum(axis=1)
    # Recoding leaves constants and products of given variables alone, which cancel against log Z.
    basis, order = structure.basis, np.argsort(degree, kind="stable")
    is_random = np.append(np.array([v.role != "given" for v in basis.variables])[basis.owners], False)
    order = order[is_random[expansion.monomials[order]].any(axis=1)]
    words = _column_names(basis)
    names = ("*".join(words[c] for c in row if c != PAD) for row in expansion.monomials[order].tolist())
    numbers = (figures[order].tolist() for figures in (estimate, se, low, high))
    rows = zip(names, *numbers, (STATUSES[s] for s in status[order]), strict=True)
    return _csv_text(["name", "estimate", "se", "ci_low", "ci_high", "status"], rows)


def _uncertainty(
    structure: Structure, record: FitRecord, table: ParameterTable, estimate: Floats
) -> tuple[Floats, Floats, Floats]:
    """A coefficient is linear in the weights. One that is a multiple of a single weight keeps its interval."""
    from scipy.sparse import csr_array

    expansion, variance = structure.expansion, np.full(len(estimate), np.nan)
    if record.covariance is not None and record.bootstrap is None:
        shape = len(estimate), len(table.estimate)
        spread = csr_array((expansion.coefficient, (expansion.monomial, expansion.weight)), shape)[:, structure.free]
        covariance = np.nan_to_num(record.covariance)
        for part in chunks(len(estimate), len(covariance)):
            variance[part] = spread[part].multiply(spread[part] @ covariance).sum(axis=1)
    se = np.sqrt(np.maximum(variance, 0.0))
    reach = normal_reach(record, 0.05) * se
    low, high = estimate - reach, estimate + reach
    alone = np.bincount(expansion.monomial)[expansion.monomial] == 1
    monomial, weight, factor = expansion.monomial[alone], expansion.weight[alone], expansion.coefficient[alone]
    se[monomial] = np.abs(factor) * table.se[weight]
    low[monomial], high[monomial] = np.sort([factor * table.ci_low[weight], factor * table.ci_high[weight]], axis=0)
    return se, low, high


def _column_names(basis: Basis) -> list[str]:
    """Each basis column, as the language writes it."""
    names = []
    for variable in basis.variables:
        label, domain = written(variable), variable.domain
        for state in range(domain.has_reference, domain.size):
            is_number = state == 1 and domain.kind != "categorical"
            names.append(label if is_number else f"({label}=={spelled(domain.levels[state])})")
    for real in basis.real_columns:
        label = written(basis.variables[real.variable])
        factors = [f"{label}^{real.power}"] if real.power > 1 else [label] * real.power
        if real.threshold is not None:
            factors.append(f"({label}{'>=' if real.inclusive else '>'}{real.threshold:.12g})")
        names.append("*".join(factors))
    return names


def contacts_lines(structure: Structure, theta: Floats) -> str:
    """plmc's lines, `i Ai j Aj 0 score`."""
    if not has_contacts(structure):
        raise LpsdslError(
            "contacts need a model of pairs whose variables are all visible, and `protein`, `rna` or `potts`. "
            "Export this one to graphml or csv"
        )
    contact_map = contacts(structure, theta)
    sites = [
        f"{number} {letter or '-'}"
        for number, letter in zip(contact_map.numbers.tolist(), contact_map.letters, strict=True)
    ]
    scores = contact_map.scores.tolist()
    return "".join(f"{sites[i]} {sites[j]} 0 {scores[i][j]:.6f}\n" for i, j in combinations(range(len(sites)), 2))


def mutations_csv(structure: Structure, theta: Floats) -> str:
    """A gap is no substitution, so it has no row."""
    focus = focus_row(structure.variables)
    if focus is None:
        raise LpsdslError(
            "mutations are changes of a focus sequence. Fit an alignment with --focus NAME, "
            "and choose a sequence whose letters are all levels of the model"
        )
    effects, rows = mutations(Kernels(structure), theta, focus), []
    for v, state, effect in zip(
        effects.variables.tolist(), effects.states.tolist(), effects.effects.tolist(), strict=True
    ):
        site, levels = structure.variables[v].site, structure.variables[v].domain.levels
        old, new = levels[focus.states[0, v]], levels[state]
        if site and new != "-":
            rows.append([f"{old}{site.number}{new}", site.number, old, new, effect])
    return _csv_text(["mutant", "site", "focus", "substitution", "effect"], rows)
