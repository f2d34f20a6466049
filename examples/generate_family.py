"""Write the simulated protein family again: python examples/generate_family.py

Each site has its own mix of letters, and the second site of each contact mostly answers the letter of the first.
Nothing here uses lpsdsl, so CONTACTS is an independent truth for its fits.
"""

from pathlib import Path

import numpy as np

LETTERS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))
SITES, FIRST_RESIDUE = 32, 11
# In residue numbers: two hairpins, and a link between them. 13 and 38 are correlated, through 24, but do not touch.
CONTACTS = [(12, 25), (13, 24), (14, 23), (15, 22), (16, 21), (24, 38), (28, 41), (29, 40), (30, 39), (32, 37)]


def family(rng, count):
    mixes = rng.dirichlet(np.full(len(LETTERS), 0.2), SITES)
    sequences = np.column_stack([rng.choice(len(LETTERS), count, p=mix) for mix in mixes])
    for first, second in np.array(CONTACTS) - FIRST_RESIDUE:
        answering = rng.random(count) < 0.7
        sequences[answering, second] = rng.permutation(len(LETTERS))[sequences[answering, first]]
    # As in real databases, a few sequences have many close relatives.
    relatives = np.repeat(sequences[1:5], 25, axis=0)
    changed = rng.random(relatives.shape) < 0.04
    relatives[changed] = rng.integers(len(LETTERS), size=changed.sum())
    letters = LETTERS[np.vstack([sequences, relatives])]
    for fragment in letters[7:count:12]:
        fragment[: rng.integers(1, 5)] = "-"
    letters[[40, 90, 140], [5, 17, 30]] = "X"
    return ["".join(row) for row in letters]


if __name__ == "__main__":
    focus, *others = family(np.random.default_rng(0), 400)
    # Two columns hold inserts, in lower case or as dots.
    records = [f">TOY/{FIRST_RESIDUE}-{FIRST_RESIDUE + SITES + 1}\n{focus}gs\n"]
    records += [f">seq{number}\n{sequence}..\n" for number, sequence in enumerate(others, 1)]
    Path(__file__).with_name("family.a2m").write_text("".join(records))
