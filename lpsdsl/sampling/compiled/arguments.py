"""What the compiled sweep is given. It alone here can be imported without numba."""

from __future__ import annotations

from typing import NamedTuple

from lpsdsl.arrays import Floats, Ints

# The chains in one vector, and the couplings in one row of the table.
LANES, ROW = 64, 24
# What becomes of each variable: it is drawn, or takes a given state, or only has its states weighed.
DRAW, ASSIGN, WEIGH = range(3)


class Shape(NamedTuple):
    """What does not depend on θ. An array `x_starts` says where each item's stretch of the x arrays begins and ends.

    A column's value in state s is offset + slope·s + [s = level]. If it is part of a cofactor it has a `slot`, which
    says where a chain keeps that value. Slot 0 holds 1, and the real columns follow.
    """

    sizes: Ints
    column_starts: Ints  # by variable
    offset: Floats
    slope: Floats
    level: Ints
    slot: Ints
    pair_starts: Ints  # by column: the monomials whose cofactor is one slot
    pair_slots: Ints
    leader: Ints  # by column: the first of four in a row that have the same such slots, or -1
    product_starts: Ints  # by column: the others
    product_slots: Ints  # (products, factors)
    place: Ints  # of each variable among the tabled ones, or -1
    rows: Ints  # (tabled variables, states): the row that each state picks
    addend_starts: Ints  # by variable: the totals that it is in
    addend_total: Ints
    addend_steps: Ints  # (addends, states)
    table_starts: Ints  # by total: the tables over it
    table_places: Ints  # in `potentials`
    table_slots: Ints  # (tables, factors): their cofactors
    table_is_rule: Ints


class Numbers(NamedTuple):
    """What depends on θ. `couplings` is (tabled variables, rows, ROW). A rule's potential is 1 where it is broken."""

    pairs: Floats
    products: Floats
    couplings: Floats
    potentials: Floats
