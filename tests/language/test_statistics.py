"""The names, order and values of ϕ, against plain Python."""

from itertools import combinations, product
from math import prod

import pytest
from language.building import assert_statistics, built, completed

from lpsdsl.errors import ModelError

X = ["x1", "x2", "x3", "x4"]
SPINS = "visible x[4] : spin\n"
COLOURS = "visible hair : {black, red, blond}\nvisible a : binary\nvisible eye : {brown, blue}\n"


def products(family, subsets):
    return lambda v: {f"{family}[{','.join(s)}]": prod(v[label] for label in s) for s in subsets}


def ring(labels):
    return list(zip(labels, labels[1:] + labels[:1], strict=True))


CASES = {
    "each": (SPINS + "term b = each(x)", products("b", [[x] for x in X])),
    "pairs": (SPINS + "term J = pairs(x)", products("J", list(combinations(X, 2)))),
    "order": (SPINS + "term T = order(3, x)", products("T", list(combinations(X, 3)))),
    "all goes by size, then by declaration": (
        SPINS + "term u = all(x[3], x[1], x[2])",
        products("u", [s for size in (1, 2, 3) for s in combinations(X[:3], size)]),
    ),
    "a repeated product counts once": (
        SPINS + "term u = x[3] * x[2], all(x[1], x[2]), all(x[2], x[3])",
        products("u", [["x2", "x3"], ["x1"], ["x2"], ["x1", "x2"], ["x3"]]),
    ),
    "cross follows the declarations": (
        SPINS + "hidden h[2] : binary\nterm W = cross(h, x)",
        products("W", list(product(X, ["h1", "h2"]))),
    ),
    "cross of overlapping sides": (
        SPINS + "term W = cross({x[2], x[3]}, x)",
        products("W", [s for s in combinations(X, 2) if {"x2", "x3"} & set(s)]),
    ),
    "chain": (SPINS + "term J = grid(x)", products("J", ring(X)[:-1])),
    "ring": (SPINS + "term J = torus(x)", products("J", sorted(map(sorted, ring(X))))),
    "a torus two wide has each pair once": (
        "visible s[2, 3] : spin\nterm J = torus(s)",
        products(
            "J",
            [
                (f"s{a}_{b}", f"s{c}_{d}")
                for (a, b), (c, d) in combinations(product((1, 2), (1, 2, 3)), 2)
                if a == c or b == d
            ],
        ),
    ),
    "a cube": (
        "visible s[2, 2, 3] : binary\nterm J = grid(s)",
        products(
            "J",
            [
                ["s" + "_".join(map(str, site)) for site in pair]
                for pair in combinations(product((1, 2), (1, 2), (1, 2, 3)), 2)
                if sum(abs(p - q) for p, q in zip(*pair, strict=True)) == 1
            ],
        ),
    ),
    "places in a list": (
        SPINS + "term t = x[2], x[1] + x[3], each(x[4]), 2 * x[1]",
        lambda v: {"t[x2]": v["x2"], "t[2]": v["x1"] + v["x3"], "t[x4]": v["x4"], "t[4]": 2 * v["x1"]},
    ),
    "ordered indices": (
        SPINS + "term T[i, j, k] = x[i] * x[j] * x[k] for i < j < k in x",
        products("T", list(combinations(X, 3))),
    ),
    "the left side orders the name, the loops the weights": (
        SPINS + "hidden h[2] : spin\nterm W[k, i] = x[i] * h[k] for i in x, k in h",
        lambda v: {f"W[{h},{x}]": v[x] * v[h] for x in X for h in ("h1", "h2")},
    ),
    "ranges, conditions and remainders": (
        "const N = 4\n" + SPINS + "term J[i] = x[i] * x[i % N + 1] for i in 1..N if not i == 2 and (i < 2 or i > 2)",
        lambda v: {f"J[{i}]": v[f"x{i}"] * v[f"x{i % 4 + 1}"] for i in (1, 3, 4)},
    ),
    "a range that follows an index": (
        SPINS + "term J[i, j] = x[i] * x[j] for i in x\n for j in i+1..4\n if j - i != 2",
        lambda v: {f"J[x{i},{j}]": v[f"x{i}"] * v[f"x{j}"] for i, j in [(1, 2), (1, 4), (2, 3), (3, 4)]},
    ),
    "a condition looks no further than it must": (
        SPINS + "term b[i] = x[i + 1] for i in 0..3 if i != 0 and 4 % i == 0",
        lambda v: {"b[1]": v["x2"], "b[2]": v["x3"]},
    ),
    "an array that starts elsewhere": (
        "visible n[0..2], m2[-1..0] : spin\nterm J[i] = n[i] * n[i + 1] * m2[i - 1] for i in n if i < 2",
        lambda v: {"J[n0]": v["n0"] * v["n1"] * v["m2_-1"], "J[n1]": v["n1"] * v["n2"] * v["m2_0"]},
    ),
    "a loop over a generator": (
        "visible s[2, 2] : spin\nterm J[u, v] = s[u] * s[v] for u, v in grid(s)",
        products("J", [("s1_1", "s1_2"), ("s1_1", "s2_1"), ("s1_2", "s2_2"), ("s2_1", "s2_2")]),
    ),
    "indices that stand for variables": (
        "visible a : spin\nvisible x[2] : binary\nterm J[u, v] = u * v for u, v in pairs(a, x)",
        products("J", [("a", "x1"), ("a", "x2"), ("x1", "x2")]),
    ),
    "factors that turn out to be one variable": (
        "visible x[3] : -1..2\nterm Q[i, j] = x[i] * x[j] for i <= j in x",
        products("Q", [(a, b) for a in X[:3] for b in X[:3] if a <= b]),
    ),
    "indicators keep their constants": (
        "visible A, B : spin\nterm s = A == 1\nterm t = (A == -1) * (B != -1)",
        lambda v: {"s": v["A"] == 1, "t": v["A"] == -1 and v["B"] == 1},
    ),
    "spelled values": (
        'visible p : spin {dem, rep}\nvisible q : binary {2, 1}\nterm t = p == dem, q == 1, q == "2", p * (q == "1")',
        lambda v: {"t[1]": v["p"] < 0, "t[2]": v["q"], "t[3]": 1 - v["q"], "t[4]": v["p"] * v["q"]},
    ),
    "thresholds": (
        "visible x[2] : 1..4\nterm t[i, k] = x[i] >= k for i in x, k in 2..4\nterm u = 2.5 > x[1], x[2] <= 3",
        lambda v: (
            {f"t[{x},{k}]": v[x] >= k for x in X[:2] for k in (2, 3, 4)} | {"u[1]": v["x1"] < 2.5, "u[2]": v["x2"] <= 3}
        ),
    ),
    "powers of an integer": (
        "visible k : -3..7\nterm p[n] = (k - 2)^n / n for n in 1..5",
        lambda v: {f"p[{n}]": (v["k"] - 2) ** n / n for n in range(1, 6)},
    ),
    "covariates": (
        "visible y : spin\ngiven z : real\n"
        "term g = y * z, y * z^2, y * (z > 0) * (z >= 2) * z,\n"
        "y * (z == 2), y * (z < 2), y * (z <= 0) * (z != -1.5)",
        lambda v: {
            name: v["y"] * value
            for z in [v["z"]]
            for name, value in {
                "g[y,z]": z,
                "g[2]": z**2,
                "g[3]": z * (z >= 2),
                "g[4]": z == 2,
                "g[5]": z < 2,
                "g[6]": z == 0,
            }.items()
        },
    ),
    "tied weights": (
        SPINS + "term m = sum(x)\nterm K = sum(torus(x))\nterm S = sum(x)^2\nterm r = sum(i * x[i] for i in x)",
        lambda v: {
            "m": sum(v.values()),
            "K": sum(v[a] * v[b] for a, b in ring(X)),
            "S": sum(v.values()) ** 2,
            "r": sum(i * v[f"x{i}"] for i in range(1, 5)),
        },
    ),
    "a sum inside a loop": (
        SPINS + "term J[d] = sum(x[i] * x[i + d] for i in 1..4-d) - sum({x[1], x[2]}) for d in 1..3",
        lambda v: {
            f"J[{d}]": sum(v[f"x{i}"] * v[f"x{i + d}"] for i in range(1, 5 - d)) - v["x1"] - v["x2"] for d in (1, 2, 3)
        },
    ),
    "a staggered sign": (
        SPINS + "term m = sum((-1)^i * x[i] + i % 2 * x[i] for i in x)",
        lambda v: {"m": v["x2"] + v["x4"]},
    ),
    "levels vary fastest": (
        COLOURS + "term u = pairs(eye, a, hair)",
        lambda v: (
            {f"u[hair={h},a]": (v["hair"] == h) * v["a"] for h in ("red", "blond")}
            | {f"u[hair={h},eye=blue]": v["hair"] == h and v["eye"] == "blue" for h in ("red", "blond")}
            | {"u[a,eye=blue]": v["a"] * (v["eye"] == "blue")}
        ),
    ),
    "one product of categorical variables": (
        COLOURS + "term A = eye * hair",
        lambda v: {f"A[hair={h},eye=blue]": v["hair"] == h and v["eye"] == "blue" for h in ("red", "blond")},
    ),
    "levels follow a loop's indices": (
        "visible x[2] : binary\nhidden class : categorical(3)\nterm W[i] = class * x[i] for i in x",
        lambda v: {f"W[{x},class={k}]": v[x] * (v["class"] == k) for x in X[:2] for k in "23"},
    ),
    "the reference level and numbered levels": (
        COLOURS + "visible c : {10, 20, 30}\nterm r = hair == black\nterm t[k] = c == 10 * k for k in 1..2",
        lambda v: {"r": v["hair"] == "black", "t[1]": v["c"] == "10", "t[2]": v["c"] == "20"},
    ),
    "a Potts coupling": (
        "visible x[4] : {r, g, b}\nterm K = sum(x[u] == x[v] for u, v in torus(x))",
        lambda v: {"K": sum(v[a] == v[b] for a, b in ring(X))},
    ),
    "agreement goes by level and by value": (
        "visible a : {r, g, b}\nvisible b2 : {b, y, r}\nvisible k : 1..3\nvisible m : 0..2\nterm t = a == b2, k != m",
        lambda v: {"t[1]": v["a"] == v["b2"], "t[2]": v["k"] != v["m"]},
    ),
    "tied levels keep their written order": (
        "visible x[4] : {r, g, b}\nterm h = sum(x)\nterm K = sum(x[i] * x[i % 4 + 1] for i in x)",
        lambda v: (
            {f"h[{c}]": list(v.values()).count(c) for c in "gb"}
            | {f"K[{c},{d}]": sum((v[a], v[b]) == (c, d) for a, b in ring(X)) for c in "gb" for d in "gb"}
        ),
    ),
    "a torus runs one way round": (
        "visible x[4] : {r, g, b}\nterm K = sum(torus(x))\n"
        "term J[u, v] = (x[u] == r) * (x[v] == g) for u, v in torus(x)",
        lambda v: (
            {f"K[{c},{d}]": sum((v[a], v[b]) == (c, d) for a, b in ring(X)) for c in "gb" for d in "gb"}
            | {f"J[x{i},x{j}]": (v[f"x{i}"], v[f"x{j}"]) == ("r", "g") for i, j in ("12", "41", "23", "34")}
        ),
    ),
    "a tied cross keeps its sides apart": (
        "visible p, x, q : {r, g, b}\nterm K = sum(cross(x, {p, q}))",
        lambda v: {f"K[{c},{d}]": (v["x"] == c) * [v["p"], v["q"]].count(d) for c in "gb" for d in "gb"},
    ),
    "keywords as names": (
        "visible term, fixed : binary\nterm term = term * fixed\nterm prior = term",
        lambda v: {"term": v["term"] * v["fixed"], "prior": v["term"]},
    ),
    "line ends, comments and other scripts": (
        "\ufeffvisible größe, # a comment\r\n  नींद : binary\r\nterm θ = größe *\r\n\r\n नींद, each(\rgröße)",
        products("θ", [["größe", "नींद"], ["größe"]]),
    ),
}


@pytest.mark.parametrize(("text", "reference"), CASES.values(), ids=CASES)
def test_construct(text, reference):
    assert_statistics(built(text), reference)


def test_a_group_takes_labels_from_its_columns():
    structure = completed(
        'visible q[*] : binary\nterm J = pairs(q)\nterm t = q["for"] + q[1]', ["low mood", "for", "7"]
    )
    assert_statistics(
        structure,
        lambda v: {
            'J["low mood","for"]': v["low mood"] * v["for"],
            'J["low mood",7]': v["low mood"] * v["7"],
            'J["for",7]': v["for"] * v["7"],
            "t": v["for"] + v["low mood"],
        },
    )


def test_each_column_has_its_own_levels_and_one_level_yields_no_weight():
    levels = {"a": ["p", "q", "r"], "same": ["only"], "b": ["<=4", ">4"]}
    structure = completed("visible q[*] : categorical\nterm u = all(q)\nterm none = q[2]", levels, levels)
    assert_statistics(
        structure,
        lambda v: (
            {f"u[a={a}]": v["a"] == a for a in "qr"}
            | {'u[b=">4"]': v["b"] == ">4"}
            | {f'u[a={a},b=">4"]': v["a"] == a and v["b"] == ">4" for a in "qr"}
        ),
    )


def test_a_model_may_be_left_with_no_weight():
    assert completed("visible c : categorical\nterm b = each(c)", levels={"c": ["only"]}).weight_names == []


def test_a_column_may_not_share_a_label_with_a_hidden_variable():
    with pytest.raises(ModelError, match="`q` and `h` both give a variable the label `h1`"):
        completed("visible q[*] : spin\nhidden h[2] : spin\nterm W = cross(q, h)", ["a", "h1"])


def test_powers_of_integers_leave_no_residue():
    structure = built("visible k : 0..999\nterm t = k^4 - k * k * k^2 + (k + 1)^2 - k^2 - 1")
    assert structure.expansion.coefficient.tolist() == [2]


def test_real_columns_are_those_that_are_used():
    structure = built("visible y : spin\ngiven z : real\nterm t = y * z^3")
    assert [column.power for column in structure.basis.real_columns] == [3]


def test_a_large_family_is_the_same_as_a_generator_and_as_a_loop():
    listed, looped = (
        built("visible x[300] : spin\n" + term)
        for term in ("term J = pairs(x)", "term J[i, j] = x[i] * x[j] for i < j in x")
    )
    assert listed.weight_names == looped.weight_names
    assert listed.families[0].names[-1] == "J[x299,x300]"
    for structure in (listed, looped):
        columns = structure.expansion.monomials[structure.expansion.monomial]
        assert columns.tolist() == list(map(list, combinations(range(300), 2)))
