"""The Gibbs sweep, for every model of the language. `layout.py` and `gibbs.py` describe its arrays.

Each function works on the LANES chains from `chain` on. `at` numbers the first of them among those that go together.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lpsdsl.sampling.compiled.arguments import ASSIGN, DRAW, LANES, ROW, Numbers, Shape
from lpsdsl.sampling.compiled.vectors import compiled, exp, inlined, load, load_8, load_16, maximum, store, uniform

if TYPE_CHECKING:
    from lpsdsl.arrays import Floats, Ints

_FORBIDDEN = 1e30
# So many variables' rows of couplings stay in the fastest cache.
_CACHED_VARIABLES = 16


@compiled
def sweep(
    shape: Shape,
    numbers: Numbers,
    chains: Any,
    work: Any,
    order: Ints,
    action: int,
    table: Floats,
    key: int,
    sweeps: int,
    start: int,
    stop: int,
) -> None:
    """Goes through the variables in `order`, for the chains from `start` to `stop`, which are multiples of LANES.

    ASSIGN reads `table`, as (variables of `order`, chains). WEIGH fills it, as (their states in turn, chains).
    """
    width, together, variables = chains.states.shape[1], len(work.values), len(shape.sizes)
    for first in range(start, stop, together):
        last = min(first + together, stop)
        for chain in range(first, last, LANES):
            _take_constants(chains, work, chain, chain - first)
        # A first pass over all the variables only takes in their states.
        for turn in range(-1, sweeps):
            row = 0
            for step in range(variables if turn < 0 else len(order)):
                v = step if turn < 0 else order[step]
                low, size = shape.column_starts[v], shape.sizes[v]
                plain_bit = size == 2 and shape.column_starts[v + 1] == low + 1
                plain_bit &= shape.addend_starts[v] == shape.addend_starts[v + 1]
                if turn >= 0 and shape.place[v] >= 0:
                    _add_up_rows(numbers.couplings, shape.place[v], work, last - first)
                for chain in range(first, last, LANES):
                    new = old = load(chains.states, v * width + chain)
                    if turn >= 0:
                        beta, held = load(chains.betas, chain), load(chains.held, v * width + chain)
                        chance = uniform(key, turn * variables + v, chain)
                        if plain_bit and action == DRAW:
                            gap = shape.slope[low] if shape.level[low] < 0 else 2 * shape.level[low] - 1
                            rise = _field(shape, numbers, work, low, chain - first) * gap
                            new = chance * (1 + exp(0 - beta * rise)) < 1
                            new = new + held * (old - new)
                            store(chains.gains, chain, load(chains.gains, chain) + (new - old) * rise)
                        else:
                            _find_energies(shape, numbers, work, v, chain - first)
                            _add_totals(shape, numbers, work, v, old, chain - first)
                            whole = _weigh(work, size, beta)
                            if action == DRAW:
                                new = _drawn(work, size, chance * whole)
                                new = new + held * (old - new)
                            elif action == ASSIGN:
                                new = load(table, step * width + chain)
                            else:
                                for state in range(size):
                                    share = load(work.weights, state * LANES) / whole
                                    store(table, (row + state) * width + chain, share + held * ((old == state) - share))
                            _count_gains(chains, work, size, old, new, chain)
                        store(chains.states, v * width + chain, new)
                    _take_in(shape, chains, work, v, new, chain, chain - first)
                row += size


@inlined
def _take_constants(chains: Any, work: Any, chain: int, at: int) -> None:
    width, values, work.leader[at] = chains.states.shape[1], at * work.values.shape[1], -1
    store(work.values, values, load(chains.betas, chain) * 0 + 1)
    for real in range(len(chains.reals)):
        store(work.values, values + (1 + real) * LANES, load(chains.reals, real * width + chain))
    for total in range(len(chains.positions)):
        store(work.positions, at * len(chains.positions) + total * LANES, load(chains.positions, total * width + chain))


@inlined
def _take_in(shape: Shape, chains: Any, work: Any, v: int, new: Any, chain: int, at: int) -> None:
    """Sets the variable's slots, adds it to its totals, and notes the row that it picks."""
    for column in range(shape.column_starts[v], shape.column_starts[v + 1]):
        if shape.slot[column] >= 0:
            value = (new == shape.level[column]) + new * shape.slope[column] + shape.offset[column]
            store(work.values, at * work.values.shape[1] + shape.slot[column], value)
    for addend in range(shape.addend_starts[v], shape.addend_starts[v + 1]):
        place = at * work.positions.shape[1] + shape.addend_total[addend] * LANES
        store(work.positions, place, load(work.positions, place) + _step(shape, addend, shape.sizes[v], new))
    if shape.place[v] >= 0:
        for lane in range(LANES):
            work.picked[at + lane, shape.place[v]] = shape.rows[shape.place[v], chains.states[v, chain + lane]]


@inlined
def _step(shape: Shape, addend: int, size: int, states: Any) -> Any:
    step = states * 0
    for state in range(size):
        step = step + (states == state) * shape.addend_steps[addend, state]
    return step


@inlined
def _field(shape: Shape, numbers: Numbers, work: Any, column: int, at: int) -> Any:
    """The derivative of log q by a column, without the tabled couplings. Two sums keep the processor's adders busy."""
    values, origin, slots, pairs = work.values, at * work.values.shape[1], shape.pair_slots, numbers.pairs
    first = second = load(values, origin) * 0
    start, stop, leader = shape.pair_starts[column], shape.pair_starts[column + 1], shape.leader[column]
    if leader >= 0:
        if work.leader[at] != leader:
            _find_four_fields(shape, numbers, work, leader, at)
        first, start = load(work.fields, 4 * at + (column - leader) * LANES), stop
    work.leader[at] = leader
    # An unsigned index spares the test for a negative one.
    for i in range(start, stop - 1, 2):
        first = first + load(values, origin + slots[np.uintp(i)]) * pairs[np.uintp(i)]
        second = second + load(values, origin + slots[np.uintp(i + 1)]) * pairs[np.uintp(i + 1)]
    if (stop - start) % 2:
        first = first + load(values, origin + slots[stop - 1]) * pairs[stop - 1]
    for i in range(shape.product_starts[column], shape.product_starts[column + 1]):
        term = load(values, origin + shape.product_slots[i, 0]) * numbers.products[i]
        for factor in range(1, shape.product_slots.shape[1]):
            term = term * load(values, origin + shape.product_slots[i, factor])
        second = second + term
    return first + second


@inlined
def _find_four_fields(shape: Shape, numbers: Numbers, work: Any, leader: int, at: int) -> None:
    """Of columns that have the same cofactors, which are then loaded once."""
    origin, start = at * work.values.shape[1], shape.pair_starts[leader]
    count = shape.pair_starts[leader + 1] - start
    first = second = third = fourth = load(work.values, origin) * 0
    for i in range(start, start + count):
        value = load(work.values, origin + shape.pair_slots[np.uintp(i)])
        first = first + value * numbers.pairs[np.uintp(i)]
        second = second + value * numbers.pairs[np.uintp(i + count)]
        third = third + value * numbers.pairs[np.uintp(i + 2 * count)]
        fourth = fourth + value * numbers.pairs[np.uintp(i + 3 * count)]
    store(work.fields, 4 * at, first)
    store(work.fields, 4 * at + LANES, second)
    store(work.fields, 4 * at + 2 * LANES, third)
    store(work.fields, 4 * at + 3 * LANES, fourth)


@inlined
def _add_up_rows(couplings: Floats, place: int, work: Any, count: int) -> None:
    """For each chain that goes together, the sum of the rows that it picks among one variable's couplings."""
    origin, tabled = place * couplings.shape[1] * ROW, work.picked.shape[1]
    for chain in range(count):
        for column in range(ROW):
            work.rows[chain, column] = 0
    for start in range(0, tabled, _CACHED_VARIABLES):
        for chain in range(0, count, 2):
            head, next_head = load_16(work.rows, chain * ROW), load_16(work.rows, (chain + 1) * ROW)
            tail, next_tail = load_8(work.rows, chain * ROW + 16), load_8(work.rows, (chain + 1) * ROW + 16)
            picked, next_picked = work.picked[chain], work.picked[chain + 1]
            for other in range(start, min(start + _CACHED_VARIABLES, tabled)):
                row, next_row = origin + picked[np.uintp(other)], origin + next_picked[np.uintp(other)]
                head, next_head = head + load_16(couplings, row), next_head + load_16(couplings, next_row)
                tail, next_tail = tail + load_8(couplings, row + 16), next_tail + load_8(couplings, next_row + 16)
            store(work.rows, chain * ROW, head)
            store(work.rows, chain * ROW + 16, tail)
            store(work.rows, (chain + 1) * ROW, next_head)
            store(work.rows, (chain + 1) * ROW + 16, next_tail)


@inlined
def _find_energies(shape: Shape, numbers: Numbers, work: Any, v: int, at: int) -> None:
    """The monomials' part of log q in each state, up to a constant."""
    low, high, place = shape.column_starts[v], shape.column_starts[v + 1], shape.place[v]
    zero = load(work.values, at * work.values.shape[1]) * 0
    for state in range(shape.sizes[v]):
        store(work.energies, state * LANES, zero)
        store(work.violations, state * LANES, zero)
    for column in range(low, high):
        field = _field(shape, numbers, work, column, at)
        if place >= 0:
            for lane in range(LANES):
                work.looked_up[lane] = work.rows[np.uintp(at + lane), np.uintp(column - low)]
            field = field + load(work.looked_up, 0)
        level = shape.level[column]
        for state in range(shape.sizes[v]) if level < 0 else range(level, level + 1):
            value = state * shape.slope[column] if level < 0 else 1
            store(work.energies, state * LANES, load(work.energies, state * LANES) + field * value)


@inlined
def _add_totals(shape: Shape, numbers: Numbers, work: Any, v: int, old: Any, at: int) -> None:
    """Takes the variable out of its totals. Then adds each state's tables to its energy, and counts its violations."""
    for addend in range(shape.addend_starts[v], shape.addend_starts[v + 1]):
        total = shape.addend_total[addend]
        place = at * work.positions.shape[1] + total * LANES
        rest = load(work.positions, place) - _step(shape, addend, shape.sizes[v], old)
        store(work.positions, place, rest)
        store(work.places, 0, rest)
        for table in range(shape.table_starts[total], shape.table_starts[total + 1]):
            for state in range(shape.sizes[v]):
                origin = shape.table_places[table] + shape.addend_steps[addend, state]
                for lane in range(LANES):
                    work.looked_up[lane] = numbers.potentials[np.uintp(origin + work.places[lane])]
                term = load(work.looked_up, 0)
                for factor in range(shape.table_slots.shape[1]):
                    term = term * load(work.values, at * work.values.shape[1] + shape.table_slots[table, factor])
                sums = work.violations if shape.table_is_rule[table] else work.energies
                store(sums, state * LANES, load(sums, state * LANES) + term)


@inlined
def _weigh(work: Any, size: int, beta: Any) -> Any:
    """Each state's weight, exp(β · energy) or 0 if it breaks a rule, up to a factor. Gives their sum."""
    top = load(work.energies, 0) * 0 - _FORBIDDEN
    for state in range(size):
        forbidden = load(work.violations, state * LANES) * _FORBIDDEN
        top = maximum(top, beta * load(work.energies, state * LANES) - forbidden)
    whole = beta * 0
    for state in range(size):
        weight = exp(beta * load(work.energies, state * LANES) - top) * (load(work.violations, state * LANES) < 0.5)
        store(work.weights, state * LANES, weight)
        whole = whole + load(work.weights, state * LANES)
    return whole


@inlined
def _drawn(work: Any, size: int, target: Any) -> Any:
    """The state at which the weights' running sum reaches the target."""
    state = below = target * 0
    for earlier in range(size - 1):
        below = below + load(work.weights, earlier * LANES)
        state = state + (below < target)
    return state


@inlined
def _count_gains(chains: Any, work: Any, size: int, old: Any, new: Any, chain: int) -> None:
    gain = violation = load(work.energies, 0) * 0
    for state in range(size):
        change = (new == state) - (old == state)
        gain = gain + change * load(work.energies, state * LANES)
        violation = violation + change * load(work.violations, state * LANES)
    store(chains.gains, chain, load(chains.gains, chain) + gain)
    store(chains.broken, chain, load(chains.broken, chain) + violation)
