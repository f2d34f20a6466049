"""Drawn rows as sequences in FASTA."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence

import numpy as np

from lpsdsl.errors import LpsdslError
from lpsdsl.outputs.files import replacing
from lpsdsl.patterns import Rows
from lpsdsl.schema import Variable, with_role

_SUFFIXES = (".fasta", ".fa", ".faa", ".fna", ".fas", ".afa", ".a2m", ".a3m")


def is_fasta(path: str | None) -> bool:
    return path is not None and os.path.splitext(path)[1].lower() in _SUFFIXES


def require_sequences(variables: Sequence[Variable], with_hidden: bool) -> None:
    if with_hidden:
        raise LpsdslError("FASTA has no place for hidden variables; leave out --with-hidden, or write a .csv file")
    for variable in variables:
        letters = all(len(name) == 1 and name.isascii() and name not in "> " for name in variable.state_names)
        if variable.role == "given" or (variable.role == "visible" and not letters):
            cause = "is a given variable" if variable.role == "given" else "has states that are not single letters"
            raise LpsdslError(f"FASTA holds sequences of letters, and `{variable.label}` {cause}; write a .csv file")


def write_fasta(path: str, variables: Sequence[Variable], blocks: Iterable[Rows]) -> None:
    """The sequences are named sample1, sample2, …"""
    sites, count = with_role(variables, "visible"), 0
    alphabets = [np.frombuffer("".join(variables[site].state_names).encode(), np.uint8) for site in sites]
    with replacing(path, binary=True) as stream:
        for rows in blocks:
            letters = np.column_stack(
                [alphabet[rows.states[:, site]] for site, alphabet in zip(sites, alphabets, strict=True)]
            )
            stream.writelines(b">sample%d\n%s\n" % (i, line.tobytes()) for i, line in enumerate(letters, count + 1))
            count += len(rows)
