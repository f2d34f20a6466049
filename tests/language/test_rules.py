"""Which rows `require` leaves possible, against plain Python."""

from itertools import product

import numpy as np
import pytest
import sympy
from language.building import as_rows, assignments, built, labelled, values_of

from lpsdsl.errors import ModelError
from lpsdsl.patterns import MISSING
from lpsdsl.symbolic.formulas import log_weight, variable_symbols, weight_symbols
from lpsdsl.symbolic.possible import broken_rules

START = "visible x[3] : binary\nvisible r, c : {p, q, s}\nvisible y : spin\ngiven z : real\nterm t = y\n"
RULES = {
    "a total": ("require sum(x) >= 2", lambda v: v["x1"] + v["x2"] + v["x3"] >= 2),
    "a diagonal": ("require r != c", lambda v: v["r"] != v["c"]),
    "not and": ("require not (r == q and x[1] == 1)", lambda v: not (v["r"] == "q" and v["x1"])),
    "a loop": ("require x[i] <= x[i + 1] for i in 1..size(x) - 1", lambda v: v["x1"] <= v["x2"] <= v["x3"]),
    "or, with a covariate": (
        "require z >= 2 or sum(x) == 1 or c == p",
        lambda v: v["z"] >= 2 or v["x1"] + v["x2"] + v["x3"] == 1 or v["c"] == "p",
    ),
    "two that bind together": (
        "require sum(x) == 2 and r != p\nrequire x[1] == 0 or r == p",
        lambda v: (v["x1"], v["x2"], v["x3"]) == (0, 1, 1) and v["r"] != "p",
    ),
}


@pytest.mark.parametrize(("text", "holds"), RULES.values(), ids=RULES)
def test_a_row_is_possible_if_some_way_to_fill_it_in_is(text, holds):
    structure = built(START + text)
    states, rng = assignments(structure, 1000), np.random.default_rng(0)
    possible = np.array([bool(holds(labelled(structure, row))) for row in states])
    np.testing.assert_array_equal(broken_rules(structure.rules, as_rows(structure, states)) < 0, possible)
    gaps = rng.random(states.shape) < [0.3] * 6 + [0]
    gapped = np.where(gaps, MISSING, states)[::5]
    fillable = [possible[((states == row) | (row == MISSING)).all(axis=1)].any() for row in gapped]
    np.testing.assert_array_equal(broken_rules(structure.rules, as_rows(structure, gapped)) < 0, fillable)


@pytest.mark.parametrize(("text", "holds"), RULES.values(), ids=RULES)
def test_the_sympy_log_weight_of_an_impossible_row_is_minus_infinity(text, holds):
    structure = built(START + text)
    psi = log_weight(structure).subs(weight_symbols(structure)[0], 2)
    for row in assignments(structure, 25):
        v, pairs = labelled(structure, row), zip(structure.variables, row.tolist(), strict=True)
        numbers = [state if u.domain.kind == "categorical" else values_of(u)[state] for u, state in pairs]
        found = psi.xreplace(dict(zip(variable_symbols(structure), map(sympy.S, numbers), strict=True)))
        assert found == (2 * v["y"] if holds(v) else -sympy.oo)


def test_random_rules_are_refused_just_when_they_leave_no_row_or_an_idle_weight():
    rng, rows = np.random.default_rng(0), np.array(list(product((0, 1), repeat=5)))
    outcomes = set()
    for _ in range(40):
        lines, possible = ["visible x[5] : binary", "term t = x[1] * x[2]"], np.ones(len(rows), bool)
        for _ in range(3):
            members, least = rng.permutation(5)[:3], rng.integers(1, 4)
            sign, total = rng.choice(["<", ">=", "=="]), rows[:, members].sum(axis=1)
            lines.append(f"require {' + '.join(f'x[{m + 1}]' for m in members)} {sign} {least}")
            possible &= {"<": total < least, ">=": total >= least, "==": total == least}[sign]
        expected = ["no row is possible", "has no effect", None][len(set(rows[possible, :2].prod(axis=1)))]
        outcomes.add(expected)
        if expected:
            with pytest.raises(ModelError, match=expected):
                built("\n".join(lines))
        else:
            built("\n".join(lines))
    assert len(outcomes) == 3


def test_the_advice_for_idle_weights_works():
    text = "visible a, b : {p, q, r}\nterm u = all(a, b)\nrequire a != b\n"
    with pytest.raises(ModelError) as raised:
        built(text)
    assert len(built(text + raised.value.mistakes[0].mend.partition("add: ")[2]).free) == 6
