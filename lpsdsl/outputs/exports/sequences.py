"""The exports of a Potts model of an alignment: contacts, and the effects of mutations."""

from __future__ import annotations

from itertools import combinations

from lpsdsl.arrays import Floats
from lpsdsl.compiler.kernels import Kernels
from lpsdsl.errors import LpsdslError
from lpsdsl.inference.contacts import contacts, has_contacts
from lpsdsl.inference.sequences import focus_row, mutations
from lpsdsl.outputs.exports.tables import csv_text
from lpsdsl.symbolic.structure import Structure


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
    return csv_text(["mutant", "site", "focus", "substitution", "effect"], rows)
