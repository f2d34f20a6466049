"""The sympy ϕ and ψ against brute force, and what `show` prints."""

import numpy as np
import pytest
import sympy
from language.building import assignments, built, completed, phi, values_of
from language.test_statistics import CASES as PLAIN
from language.test_totals import CASES as TABLED
from scipy.special import logsumexp

from lpsdsl.errors import ModelError
from lpsdsl.symbolic.display import show
from lpsdsl.symbolic.formulas import log_weight, statistics, variable_symbols, weight_symbols

CASES = PLAIN | TABLED
HIDDEN = {
    "none": "term J = pairs(x), x[1] == 1\nfix J[x1, x2] = 0.3",
    "spins": "hidden h[3] : spin\nterm b = each(x, h)\nterm W = cross(x, h)",
    "bits": "hidden h[2] : binary\nterm c = each(h)\nterm W = cross(x, h)\nfix c[h1] = -0.7",
    "classes": "hidden c : categorical(3)\nhidden k : -1..2\nterm W = cross(x, {c, k}), each(c), k^2, k == 0",
    "coupled": "hidden h[2] : spin\nterm W = cross(x, h)\nterm L = h[1] * h[2]",
    "two layers": "hidden h[3], g[2] : binary\nterm W = cross(x, h), cross(h, g), each(g)",
    "a chain": "hidden h[5] : spin\nterm K = sum(grid(h))\nterm W = x[1] * h[1], x[2] * h[5] * h[4]",
    "mixed": "hidden c : {a, b, d}\nhidden h : spin\ngiven z : real\nterm u = all(x[1], c, h), h*z*(z>=2)",
    "a total of both": "hidden h[2] : binary\nterm V[k] = sum(x) + sum(h) >= k for k in 0..2\nterm W = x[1] * h[1]",
    "a unit times a total": "visible y : spin\nhidden h : {a, b, c}\nterm W = h * (sum(x) + y == 1)",
    "a spin in a total": "hidden h : spin\nterm V = sum(x) + h >= 1\nterm W = x[1] * h",
    "a total of many": "hidden h[9] : binary\nterm V = x[1] * (sum(h) == 2)",
    "cut off by fix": "hidden h : spin\nterm W = cross(x, h)\nterm b = each(x)\nfix W = 0",
}


def numbers(structure, row):
    """What each variable's symbol stands for: its value, or the place of its level."""
    pairs = zip(structure.variables, row.tolist(), strict=True)
    return [state if v.domain.kind == "categorical" else values_of(v)[state] for v, state in pairs]


@pytest.mark.parametrize("text", [text for text, _ in CASES.values()], ids=CASES)
def test_statistics_have_the_values_of_the_expansion(text):
    structure = built(text)
    formulas, symbols, states = statistics(structure), variable_symbols(structure), assignments(structure, 8)
    points = [dict(zip(symbols, map(sympy.S, numbers(structure, row)), strict=True)) for row in states]
    values = [[float(formula.xreplace(point)) for formula in formulas] for point in points]
    np.testing.assert_allclose(values, phi(structure, states), atol=1e-9)


@pytest.mark.parametrize("terms", HIDDEN.values(), ids=HIDDEN)
def test_log_weight_sums_out_the_hidden_variables(terms):
    structure = built("visible x[2] : spin\n" + terms)
    theta = np.random.default_rng(1).normal(size=len(structure.free))
    states = assignments(structure, 2048)
    joint = phi(structure, states) @ structure.all_weights(theta)
    seen = [at for at, variable in enumerate(structure.variables) if variable.role != "hidden"]
    symbols = [variable_symbols(structure)[at] for at in seen]
    psi = sympy.lambdify([weight_symbols(structure), symbols], log_weight(structure), dummify=True)
    for row in np.unique(states[:, seen], axis=0):
        alike = (states[:, seen] == row).all(axis=1)
        values = np.array(numbers(structure, states[alike][0]))[seen]
        assert psi(theta, values) == pytest.approx(logsumexp(joint[alike]))


def test_closed_forms_and_their_derivatives():
    structure = built("visible x : spin\nhidden h : spin\nhidden g : binary\nterm v = x * h\nterm w = x * g")
    x, v, w = (sympy.Symbol(name, real=True) for name in "xvw")
    psi = log_weight(structure)
    assert psi.doit() == sympy.log(2 * sympy.cosh(v * x)) + sympy.log(1 + sympy.exp(w * x))
    assert float(psi.diff(v).subs({x: -1, v: 0.5})) == pytest.approx(np.tanh(0.5))


def test_an_indicator_of_a_spin_keeps_its_constant_and_fixed_weights_have_no_statistic():
    structure = built("visible A, B : spin\nterm t = A == 1\nterm u = B\nfix u = 2")
    (a, b), (t,) = variable_symbols(structure), weight_symbols(structure)
    assert statistics(structure) == [(1 + a) / 2]
    assert log_weight(structure) == t / 2 + t * a / 2 + 2 * b


def test_a_weight_and_a_variable_of_one_name_stay_apart():
    structure = built("visible a : spin\nterm a = a")
    (weight,), (variable,) = weight_symbols(structure), variable_symbols(structure)
    assert log_weight(structure).subs({weight: 3, variable: -1}) == -3


def test_a_wide_layer_is_cut_loose_by_a_narrow_one():
    structure = built("visible x : spin\nhidden h[40], g[2] : spin\nterm W = cross(x, h), cross(h, g)")
    assert len(log_weight(structure).atoms(sympy.cosh)) == 40 * 2**2


def test_an_entangled_sum_is_refused_with_its_cost():
    structure = built("visible x : spin\nhidden h[40] : spin\nterm W = pairs(x, h)")
    with pytest.raises(ModelError, match=r"ψ has at least [\d,]+ products"):
        log_weight(structure)
    assert "log(Σ_{h} exp(U))" in show(structure)


def test_show_lists_a_small_model():
    assert show(built("visible a : spin\nvisible c : {p, q}\nterm u = all(a, c)\nfix u[a] = 1")) == (
        "Variables\n"
        "  visible   a   ∈ {-1, 1}\n"
        "  visible   c   ∈ {p, q}\n\n"
        "Statistics ϕ (3 weights, of which 1 fixed)\n"
        "  u[a]       a            fixed at 1\n"
        "  u[c=q]     1[c = q]\n"
        "  u[a,c=q]   a·1[c = q]\n\n"
        "Log weight\n"
        "  ψ = u[a]·a + u[c=q]·1[c = q] + u[a,c=q]·a·1[c = q]"
    )


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("term J = pairs(x)", "ψ = Σ_{i < j ∈ x} J[i,j]·x[i]·x[j]"),
        ("term J = order(49, x)", "ψ = Σ_{S ∈ order(49, x)} J[S]·Π_{v ∈ S} v"),
        ("term K = sum(torus(x))", "ψ = K·(Σ_{(i, j) ∈ torus(x)} x[i]·x[j])"),
        (
            "const N = 50\nterm J[i] = (x[i] - 1) * x[i % N + 1] for i in 1..N if i != 3",
            "ψ = Σ_{i ∈ {1, …, 50}, i ≠ 3} J[i]·(x[i] - 1)·x[(i mod 50) + 1]",
        ),
        ("term K = 1 / 50 * sum(x)", "ψ = K·(1 / 50)·(Σ_{i ∈ x} x[i])"),
        ('visible y[50] : binary {1, 2}\nterm t[i] = y[i] == "1" for i in y', 't[i]·1[y[i] = "1"]'),
        (
            "hidden h[300] : spin\nterm c = each(h)\nterm W[j, k] = x[k] * h[j] for j in h, k in x",
            "ψ = Σ_{k ∈ h} log(2 cosh(a[h[k]]))\n  a[h[k]] = c[k] + Σ_{j ∈ x} W[k,j]·x[j]",
        ),
    ],
)
def test_show_prints_a_large_family_as_an_indexed_sum(terms, expected):
    page = show(built("visible x[50] : spin\n" + terms))
    assert page.endswith(expected)
    assert len(page) < 1000


def test_latex_escapes_labels_and_levels():
    text = "visible q[*] : spin\nvisible c : categorical\nterm W = cross(q, c)"
    page = show(completed(text, ["\\input{a}_$"], {"c": ["0", "50% & #1"]}), latex=True)
    assert r"\textbackslash{}input\{a\}\_\$" in page
    assert r"50\% \& \#1" in page
    assert r"\input" not in page


def test_latex_leaves_no_greek_letter_sign_or_ligature_to_pdflatex():
    page = show(built('visible σ[2] : spin\nvisible Δt : {"≥65", "a--b"}\nterm β = all(σ, Δt)'), latex=True)
    assert page.isascii()
    assert r"{{\sigma}_{1}}" in page
    assert r"\ensuremath{\ge}65" in page
    assert "a-{}-b" in page


def test_latex_lets_a_wide_table_and_a_long_one_break():
    text = "visible q[*] : spin\nterm b = each(q)"
    narrow, wide = (show(completed(text, [stem + "a", stem + "b"]), latex=True) for stem in ("", "long " * 10))
    assert narrow.count(r"\allowdisplaybreaks\begin{align*}") == 3
    assert wide.count(r"\item[]") == 3
