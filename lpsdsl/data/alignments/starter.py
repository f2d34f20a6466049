"""The starter model of an alignment: a Potts model with the priors that direct coupling analysis usually takes."""

from __future__ import annotations

import math

import numpy as np

from lpsdsl.data.alignments.formats import GAP, Letters
from lpsdsl.data.alignments.table import AlignmentTable
from lpsdsl.errors import DataError, counted

# Penalties λ · weight². That of the couplings grows with the letters and the sites: it is 16 for a protein of 159.
_FIELD_PENALTY, _COUPLING_PENALTY = 0.01, 0.01
_NUCLEOTIDES, _AMINO_ACIDS = "ACGTU", "ACDEFGHIKLMNPQRSTVWY"


def alignment_starter(table: AlignmentTable) -> list[str]:
    """The model's lines."""
    count, sites = table.alignment.letters.shape
    if sites < 2:
        raise DataError(f"{table.name} has one column to read, and couplings need two")
    domain, letters = _domain(table.alignment.letters)
    penalty = _COUPLING_PENALTY * letters * (sites - 1) / 2
    return [
        f"# An alignment of {counted(count, 'sequence')}, with {counted(sites, 'site')}.",
        f"visible s[*] : {domain}",
        "",
        "term h = each(s)",
        "term J = pairs(s)",
        "",
        "# A penalty of λ · weight² is a normal prior of width 1/√(2λ).",
        _prior("h", _FIELD_PENALTY),
        _prior("J", float(f"{penalty:.2g}")),
    ]


def _prior(term: str, penalty: float) -> str:
    return f"prior {term} ~ normal(0, {1 / math.sqrt(2 * penalty):.6g})  # λ = {penalty:g}"


def _domain(letters: Letters) -> tuple[str, int]:
    """The domain, and its number of letters besides the gap. A few sequences may hold codes such as N or X."""
    counts = {chr(code): count for code, count in enumerate(np.bincount(letters.ravel())) if count and chr(code) != GAP}

    def nearly_all(alphabet: str) -> bool:
        return sum(counts.get(letter, 0) for letter in alphabet) >= 0.95 * sum(counts.values())

    if nearly_all(_NUCLEOTIDES + "N"):
        return ("rna" if counts.get("U", 0) >= counts.get("T", 0) else 'potts {"-", A, C, G, T}'), 4
    if nearly_all(_AMINO_ACIDS + "X"):
        return "protein", len(_AMINO_ACIDS)
    return "potts", len(counts)
