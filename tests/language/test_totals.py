"""Totals, `size`, `levels` and the newer domains, against plain Python."""

from itertools import combinations, product

import numpy as np
import pytest
from language.building import assert_statistics, assignments, built, completed, phi

from lpsdsl.errors import ModelError
from lpsdsl.symbolic.display import show
from lpsdsl.symbolic.powers import multiplied_out

BITS = "visible x[6] : binary\n"
PLACES = ["low", "b", "a"]


def total(v, name="x", count=6):
    return sum(v[f"{name}{i}"] for i in range(1, count + 1))


CASES = {
    "a weight for each count": (
        BITS + "term V[k] = sum(x) == k for k in 3..size(x)",
        lambda v: {f"V[{k}]": total(v) == k for k in range(3, 7)},
    ),
    "spins that are up": (
        "visible s[2, 2] : spin\nterm V[k] = sum(s[i] == 1 for i in s) >= k for k in 1..size(s) - 1",
        lambda v: {f"V[{k}]": list(v.values()).count(1) >= k for k in (1, 2, 3)},
    ),
    "tenths are not rounded apart": (
        BITS + "term t = .3 == sum(x) / 10, -.25 * sum(x) < -.5",
        lambda v: {"t[1]": total(v) == 3, "t[2]": total(v) > 2},
    ),
    "a weighted sum of scores and levels": (
        "visible a, b : 1..3\nvisible c : {p, q, r}\nterm t = a + 2 * b - 3 * (c == q) != 4, a < b, a + b == 4",
        lambda v: {
            "t[1]": v["a"] + 2 * v["b"] - 3 * (v["c"] == "q") != 4,
            "t[2]": v["a"] < v["b"],
            "t[3]": v["a"] + v["b"] == 4,
        },
    ),
    "powers": (
        BITS + "term P[k] = (sum(x) - 2)^k for k in 1..4\nterm Q = sum(x) * sum(x)",
        lambda v: {**{f"P[{k}]": (total(v) - 2) ** k for k in (1, 2, 3, 4)}, "Q": total(v) ** 2},
    ),
    "two totals, a variable and a covariate": (
        "visible x[3], y[3] : binary\ngiven z : real\n"
        "term t = (sum(x) == 1) * (sum(y) >= 2), x[1] * (sum(x) > 1) + y[1], z * (sum(y) == 0), sum(x) > sum(y)",
        lambda v: {
            "t[1]": (total(v, "x", 3) == 1) * (total(v, "y", 3) >= 2),
            "t[2]": v["x1"] * (total(v, "x", 3) > 1) + v["y1"],
            "t[3]": v["z"] * (total(v, "y", 3) == 0),
            "t[4]": total(v, "x", 3) > total(v, "y", 3),
        },
    ),
    "symmetry, with levels named like the indices": (
        "visible r, c : {low, b, a}\nterm S[a, b] = (r == a) * (c == b) + (r == b) * (c == a) for a < b in levels(r)",
        lambda v: {f"S[{a},{b}]": {v["r"], v["c"]} == {a, b} for a, b in combinations(PLACES, 2)},
    ),
    "levels go by name, not by place": (
        "visible r : {low, b, a}\nvisible c : {a, b, low}\n"
        'term D[k] = (r == k) * (c == k) for k in levels(r) if k != "b"',
        lambda v: {f"D[{k}]": v["r"] == v["c"] == k for k in ("low", "a")},
    ),
    "labelled scores": (
        "visible q[2] : 1..3 {no, some, much}\n"
        "term t[k] = q[1] == k for k in levels(q) if k > 1\nterm J = pairs(q), q[2] >= some",
        lambda v: {
            "t[some]": v["q1"] == 2,
            "t[much]": v["q1"] == 3,
            "J[q1,q2]": v["q1"] * v["q2"],
            "J[2]": v["q2"] > 1,
        },
    ),
    "potts has a weight for every level": (
        "visible s[2] : potts {A, C}\nterm u = all(s)\nprior u ~ normal(0, 1)",
        lambda v: {
            **{f"u[{s}={a}]": v[s] == a for s in v for a in "AC"},
            **{f"u[s1={a},s2={b}]": (v["s1"], v["s2"]) == (a, b) for a, b in product("AC", "AC")},
        },
    ),
    "one class": (
        "visible a : binary\nhidden c : categorical(1)\nterm b = a\nterm share = each(c)\nterm W = cross(a, c)",
        lambda v: {"b": v["a"]},
    ),
    "the new words are free as names": (
        "visible require, size, levels : spin\nterm require = require * size, levels",
        lambda v: {"require[require,size]": v["require"] * v["size"], "require[levels]": v["levels"]},
    ),
}


@pytest.mark.parametrize(("text", "reference"), CASES.values(), ids=CASES)
def test_statistics(text, reference):
    assert_statistics(built(text), reference)


@pytest.mark.parametrize("term", ["V[k] = sum(x) == k for k in 1..size(x)", "V = sum(x)^5", "V = sum(x) * sum(x)"])
def test_a_function_of_a_total_is_never_multiplied_out(term):
    structure = built(f"visible x[1000] : binary\nterm {term}")
    assert len(structure.expansion.weight) == 0
    assert [table.values.shape[1] for table in structure.tables] == [1001]


def test_powers_can_be_multiplied_out_on_request():
    structure = built("visible x[5] : spin\ngiven z : real\nterm t = (sum(x) + 1)^3, z * sum(x)^2 + x[1], sum(x) > 2")
    plain, states = multiplied_out(structure), assignments(structure)
    np.testing.assert_allclose(phi(plain, states), phi(structure, states))
    assert [table.weights.tolist() for table in multiplied_out(structure, most=3).tables] == [[0, 2], [1]]
    assert not multiplied_out(built(BITS + "term t = sum(x)^2")).tables


def test_size_and_levels_wait_for_the_data():
    text = "visible x[*] : binary\nvisible c : categorical\n"
    text += "term V[k, a] = (sum(x) == k) * (c == a) for k in 5..size(x), a in levels(c)"
    assert completed(text, "uvwxy", {"c": ["p", "q r"]}).weight_names == ["V[5,p]", 'V[5,"q r"]']
    with pytest.raises(ModelError, match="no passes"):
        completed(text, "uvw", {"c": ["p", "q"]})


@pytest.mark.parametrize(
    ("word", "letters"), [("protein", "-ACDEFGHIKLMNPQRSTVWY"), ("rna", "-ACGU"), ("potts(3)", "123")]
)
def test_alphabets(word, letters):
    structure = built(f"visible s : {word}\nterm h = s\nprior h ~ normal(0, 1)")
    assert structure.variables[0].domain.levels == tuple(letters) and len(structure.fixed) == len(letters)


def test_show_writes_a_total_as_the_model_does():
    structure = built(BITS + "term V[k] = sum(x) == k for k in 3..5\nterm P = sum(x)^3\nrequire sum(x) >= 1")
    page, latex = show(structure), show(structure, latex=True)
    assert "Possible rows\n  Σ_{i ∈ x} x[i] ≥ 1\n" in page
    assert "ψ = Σ_{k ∈ {3, …, 5}} V[k]·1[Σ_{i ∈ x} x[i] = k] + P·(Σ_{i ∈ x} x[i])^3" in page
    assert r"V_{k}\,\mathbf{1}[\sum_{i \in x} x_{i} = k]" in latex and r"\sum_{i \in x} x_{i} \ge 1" in latex
