"""Exports, loaded by the tools that they are for, against probabilities worked out by hand."""

import csv
import io
import json
import re
import warnings
from functools import cache
from itertools import combinations, product
from math import prod

import dimod
import networkx as nx
import numpy as np
import pyagrum
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lpsdsl import LpsdslError, LpsdslWarning, compile_model
from lpsdsl.cli.main import main
from lpsdsl.outputs.exports.coding import recoded
from lpsdsl.symbolic.network import coefficients

SPIN, BIT = (-1, 1), (0, 1)

# Each model has its text, the values of its variables, and log q written again in Python.
MODELS = {
    "mixed": (
        """visible a, b : spin
        visible c : binary
        visible d : {no, yes}
        visible lone : spin
        hidden h : binary
        term K = a*b + 2*b*c
        term t = (a == 1) * (c == 0)
        term u = (d == no) * b
        term w = h*a
        term z = c*h
        fix w = -1.5
        fix z = 0
        prior K, t, u ~ normal(0.7, 0.1)""",
        {"a": SPIN, "b": SPIN, "c": BIT, "d": ("no", "yes"), "lone": SPIN, "h": BIT},
        lambda p, a, b, c, d, lone, h: (
            p["K"] * (a * b + 2 * b * c) + p["t"] * (a == 1 and c == 0) + p["u"] * (d == "no") * b - 1.5 * h * a
        ),
    ),
    "general": (
        """visible s, t : {r, g, b}
        visible k : 1..4
        visible x : spin
        term K = s == t
        term m = k * x
        term T = (s == g) * k^2 * (x == -1)
        term tiny = t == r
        fix tiny = -14
        prior K, m, T ~ normal(0.3, 0.05)""",
        {"s": "rgb", "t": "rgb", "k": (1, 2, 3, 4), "x": SPIN},
        lambda p, s, t, k, x: (
            p["K"] * (s == t) + p["m"] * k * x + p["T"] * (s == "g") * k**2 * (x == -1) - 14 * (t == "r")
        ),
    ),
}
PAIRWISE = "visible x[4] : {}\nterm b = each(x)\nterm J = pairs(x)"
BITS = np.random.default_rng(0).integers(2, size=(300, 4))
AWKWARD = ['=HYPERLINK("x")', "<b>&amp;</b>", "a,b;@c", "two\nlines\r", "]]> 'é' 睡眠", "bell\x07", "bell\\x07", "-1"]


@cache
def fitted(name):
    source, values, log_q = MODELS[name]
    rng = np.random.default_rng(1)
    data = {label: rng.choice(list(states), 80).tolist() for label, states in values.items() if label != "h"}
    fit = compile_model(source, data).fit(method="mle", se=False, restarts=1 if "h" in values else None)
    logs = np.array([log_q(fit.params, *state) for state in product(*values.values())])
    return fit, logs.reshape([len(states) for states in values.values()])


@cache
def pairwise(domain):
    return compile_model(PAIRWISE.format(domain), BITS).fit(method="mle")


def rows(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def graph(fit, **options):
    return nx.read_graphml(io.BytesIO(fit.export("graphml", **options).encode()))


@pytest.mark.parametrize("coding", [None, "spin", "binary"])
def test_dimod_gives_every_state_the_energy_minus_log_q(coding):
    fit, logs = fitted("mixed")
    model = dimod.BinaryQuadraticModel.from_serializable(json.loads(fit.export("dimod", coding=coding)))
    assert model.vartype.name == (coding or "spin").upper()
    states = np.array(list(product(BIT if coding == "binary" else SPIN, repeat=6)))
    assert model.energies((states, list(MODELS["mixed"][1]))) == pytest.approx(-logs.ravel(), abs=1e-12)


@pytest.mark.parametrize("name", MODELS)
def test_pyagrum_gives_the_same_joint_distribution(name, tmp_path):
    fit, logs = fitted(name)
    fit.export("uai", tmp_path / "model.uai")
    field = pyagrum.loadMRF(str(tmp_path / "model.uai"))
    joint = prod((field.factor(scope) for scope in field.factors()[1:]), start=field.factor(field.factors()[0]))
    labels = [field.variable(i).name() for i in range(logs.ndim)]
    found = [joint[dict(zip(labels, state, strict=True))] for state in np.ndindex(logs.shape)]
    assert found == pytest.approx(np.exp(logs).ravel(), rel=1e-5)
    names = json.loads((tmp_path / "model.uai.names.json").read_text())
    assert {entry["label"]: entry["states"] for entry in names} == {
        label: list(map(str, states)) for label, states in MODELS[name][1].items()
    }


def test_uai_is_right_by_the_letter_of_the_format_and_has_no_exponents():
    fit, logs = fitted("general")
    heading, *words = fit.export("uai").split()
    assert heading == "MARKOV"
    assert all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", word) for word in words)
    stream = iter(words)

    def counted(kind):
        return [kind(next(stream)) for _ in range(int(next(stream)))]

    sizes = counted(int)
    scopes = [counted(int) for _ in range(int(next(stream)))]
    tables = [np.reshape(counted(float), [sizes[v] for v in scope]) for scope in scopes]
    grid = np.indices(sizes)
    assert sum(np.log(t[tuple(grid[s])]) for t, s in zip(tables, scopes, strict=True)) == pytest.approx(logs)


@pytest.mark.parametrize("coding", ["spin", "binary"])
def test_the_matrix_and_the_graph_each_hold_the_whole_distribution(coding):
    fit, logs = fitted("mixed")
    labels, states = list(MODELS["mixed"][1]), np.array(list(product(SPIN if coding == "spin" else BIT, repeat=6)))
    header, *body = rows(fit.export("matrix", coding=coding, diagonal=True))
    assert header[1:] == [row[0] for row in body] == labels
    matrix = np.array([row[1:] for row in body], float)
    assert (matrix == matrix.T).all()
    found = ((states @ np.triu(matrix, 1)) * states).sum(axis=1) + states @ matrix.diagonal()
    assert found - found[0] == pytest.approx(logs.ravel() - logs.flat[0])

    pairs = np.array([row[1:] for row in rows(fit.export("matrix", coding=coding))[1:]], float)
    assert (pairs == matrix - np.diag(matrix.diagonal())).all()
    network = graph(fit, coding=coding)
    assert not network.is_directed()
    assert (nx.to_numpy_array(network, labels) == pairs).all()
    assert [network.nodes[label]["bias"] for label in labels] == matrix.diagonal().tolist()
    assert network.degree["lone"] == 0
    assert not network.has_edge("c", "h")
    assert network.nodes["h"]["role"] == "hidden"


def test_the_graph_has_magnitudes_and_factor_nodes():
    fit, _ = fitted("general")
    network = graph(fit)
    # Of the nine 2 × 2 subtables of K·1[s = t], three have a log odds ratio of ±2K and six of ±K.
    assert network.edges["s", "t"]["weight"] == pytest.approx(abs(fit.params["K"]) * 2**0.5)
    assert not network.edges["s", "t"]["signed"]
    assert network.edges["k", "x"] == {"weight": fit.params["m"], "magnitude": abs(fit.params["m"]), "signed": True}
    (factor,) = (node for node, role in network.nodes(data="role") if role == "factor")
    assert set(network[factor]) == {"s", "k", "x"}


@pytest.mark.parametrize(("declared", "wanted"), [("binary", "spin"), ("spin", "binary")])
def test_a_recoded_table_equals_a_fit_in_that_coding(declared, wanted):
    header, *converted = rows(pairwise(declared).export("csv", coding=wanted))
    same_header, *direct = rows(pairwise(wanted).export("csv"))
    assert header == same_header == ["name", "estimate", "se", "ci_low", "ci_high", "status"]
    assert {row[0]: float(row[1]) for row in direct} == pairwise(wanted).params
    assert [row[0] for row in converted] == [row[0][2:-1].replace(",", "*") for row in direct]
    figures = [np.array([row[1:5] for row in table], float) for table in (converted, direct)]
    assert figures[0] == pytest.approx(figures[1], abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(
    st.lists(st.sampled_from(["spin", "binary"]), min_size=4, max_size=4),
    st.lists(st.sampled_from([c for k in (1, 2, 3, 4) for c in combinations(range(4), k)]), min_size=1, unique=True),
    st.sampled_from(["spin", "binary"]),
)
def test_recoding_keeps_log_q_in_every_state(kinds, terms, coding):
    lines = [f"visible v{i} : {kind}" for i, kind in enumerate(kinds)]
    lines += [f"term t{n} = " + "*".join(f"v{i}" for i in term) for n, term in enumerate(terms)]
    weights = np.random.default_rng(0).normal(size=len(terms))
    structure = recoded(compile_model("\n".join(lines))._structure, coding)
    for state in product(BIT, repeat=4):
        old = [2 * s - 1 if kind == "spin" else s for s, kind in zip(state, kinds, strict=True)]
        new = np.array([*(2 * s - 1 if coding == "spin" else s for s in state), 1])
        found = new[structure.expansion.monomials].prod(axis=1) @ coefficients(structure, weights)
        assert found == pytest.approx(weights @ [prod(old[i] for i in term) for term in terms])


@cache
def conditional():
    source = "given age : real\nvisible x, y : binary\nterm t = x*y, age*x"
    return compile_model(source, {"age": np.arange(300) / 100, "x": BITS[:, 0], "y": BITS[:, 1]}).fit(method="mle")


def test_covariates_are_nodes_of_the_matrix_and_the_graph():
    fit = conditional()
    slope = fit.params["t[age,x]"]
    assert rows(fit.export("matrix"))[1] == ["age", "0.0", str(slope), "0.0"]
    assert graph(fit).edges["age", "x"]["weight"] == slope
    assert {row[0]: float(row[1]) for row in rows(fit.export("csv", coding="spin"))[1:]}["x*age"] == slope / 2


def test_recoding_lists_no_product_of_given_variables_alone():
    assert "age" not in [row[0] for row in rows(conditional().export("csv", coding="spin"))]


@pytest.mark.parametrize("links", ["", ", x[2] * x[3]", ", x[1] * x[2]", ", x[2] * x[3] * x[4]"])
def test_uai_leaves_no_variable_without_a_shared_factor(links):
    """pgmpy builds its graph from those alone."""
    lines = small_fit(f"visible x[4] : spin\nterm t = each(x){links}").export("uai").splitlines()
    scopes = [line.split()[1:] for line in lines[4 : 4 + int(lines[3])]]
    assert {v for scope in scopes if len(scope) > 1 for v in scope} == set("0123")


def test_a_stream_is_no_path():
    with pytest.raises(LpsdslError, match="not by StringIO"):
        conditional().export("csv", io.StringIO())


def small_fit(source, width=4):
    return compile_model(source, np.tile(BITS, 8)[:, :width]).fit(method="pl", se=False)


@pytest.mark.parametrize(
    ("make", "to", "options", "message"),
    [
        (lambda: fitted("general")[0], "dimod", {}, "two-state variables only, unlike s, t, k"),
        (lambda: fitted("general")[0], "matrix", {}, r"joins 3 variables \(s, k, x\)"),
        (lambda: small_fit("visible x[4] : spin\nterm T = order(3, x)"), "dimod", {}, "pairs only"),
        (lambda: small_fit("visible x[4] : 0..2\nterm K = x[1] == x[2]"), "matrix", {}, r"\(x1, x2\) has weights by"),
        (lambda: small_fit("visible x[4] : 0..2\nterm J = pairs(x)"), "csv", {"coding": "spin"}, "has none"),
        (lambda: small_fit("visible x[30] : spin\nterm T = order(30, x)", 30), "uai", {}, "10,000,000 entries"),
        (lambda: small_fit("visible x[30] : spin\nterm T = order(30, x)", 30), "csv", {"coding": "binary"}, r"2\^k"),
        (lambda: small_fit(PAIRWISE.format("spin") + "\nfix b[x1] = 800"), "uai", {}, r"exp\(±800\)"),
        (conditional, "uai", {}, "conditional on age"),
        (conditional, "dimod", {}, "conditional on age"),
        (conditional, "graphmll", {}, "did you mean `graphml`"),
        (conditional, "csv", {"coding": "pm"}, "there are spin, binary"),
        (conditional, "uai", {"coding": "spin"}, "takes no coding"),
        (conditional, "csv", {"diagonal": True}, "only the matrix"),
    ],
)
@pytest.mark.filterwarnings(r"ignore:\[misplaced-mass")
def test_what_a_format_cannot_hold_is_refused_and_nothing_is_written(make, to, options, message, tmp_path):
    with pytest.raises(LpsdslError, match=message):
        make().export(to, tmp_path / "out", **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("source", "to", "message"),
    [
        ("visible x[8] : binary\nterm b = each(x)\nterm J = x[1]*x[5]", "matrix", r"no-finite-estimate.*J"),
        ("visible x[8] : binary\nterm a = x[1]\nterm b = 2*x[1]", "dimod", "not-identified"),
        ("visible x[8] : spin\nterm a = x[1]\nterm b = x[2]\nfix b = 100", "uai", "single precision"),
    ],
)
def test_doubtful_numbers_warn(source, to, message):
    with warnings.catch_warnings(action="ignore", category=LpsdslWarning):
        fit = compile_model(source, np.tile(BITS, 2)).fit(method="mle")
    with pytest.warns(LpsdslWarning, match=message):
        fit.export(to)


def test_awkward_names_stay_text():
    columns = np.random.default_rng(2).choice(["<no>", "=yes&"], (len(AWKWARD), 200)).tolist()
    data = dict(zip(AWKWARD, columns, strict=True))
    fit = compile_model("visible x[*] : categorical\nterm J = pairs(x)", data).fit(method="pl", se=False)
    labels = json.loads(fit.export("dimod"))["variable_labels"]
    assert labels == [" ".join(name.split()) for name in AWKWARD]
    network = graph(fit)
    assert [label for _, label in network.nodes(data="label")] == [text.replace("\x07", "\\x07") for text in labels]
    assert network.number_of_edges() == 28
    assert json.loads(network.nodes[labels[1]]["states"]) == ["<no>", "=yes&"]
    matrix = rows(fit.export("matrix"))
    assert matrix[0][1:] == [row[0] for row in matrix[1:]] == ["'" + labels[0], *labels[1:]]
    for table in (rows(fit.export("csv")), rows(fit.export("csv", coding="binary"))):
        assert len(table) == 29
        assert not any(row[0].startswith(("=", "+", "@")) for row in table)


def run(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main(list(map(str, arguments)))
    return stopped.value.code


def test_the_command_prints_or_writes_what_python_returns(tmp_path, capsys):
    fit, saved, out = pairwise("binary"), tmp_path / "fit.json", tmp_path / "model.uai"
    fit.save(saved)
    assert run("export", saved, "--to", "matrix", "--coding", "spin", "--diagonal") == 0
    assert capsys.readouterr().out == fit.export("matrix", coding="spin", diagonal=True)
    assert run("export", saved, "--to", "uai", "-o", out) == 0
    assert out.read_text() == fit.export("uai")
    assert "model.uai.names.json" in capsys.readouterr().err
    assert run("export", saved, "--to", "uai", "--json") == 0
    document = json.loads(capsys.readouterr().out)
    assert document["text"] == fit.export("uai")
    assert document["names"][0] == {"label": "x1", "role": "visible", "states": ["0", "1"]}
    assert run("export", saved, "--to", "csv", "-o", saved) == 2
    assert "also an input" in capsys.readouterr().err
