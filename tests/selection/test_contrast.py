import itertools
import json

import numpy as np
import pandas as pd
import pytest
from fits import pairwise
from scipy.special import gammaln, softmax

import lpsdsl
from lpsdsl import LpsdslError, LpsdslWarning, compile_model
from lpsdsl.networks.contrast import contrast, holm
from lpsdsl.networks.groups import Grouped
from lpsdsl.patterns import Patterns, Rows

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"


@pytest.fixture(scope="module")
def groups(draw):
    """Only the young have the edge a - b, and only the old ever have `rare`."""
    values = dict.fromkeys("abcd", (0, 1))
    old = pd.DataFrame(draw(values, lambda a, b, c, d: 1.5 * c * d - c, 300)).assign(age="old")
    young = pd.DataFrame(draw(values, lambda a, b, c, d: 2.5 * a * b - a - b + 1.5 * c * d - c, 150, 1))
    return pd.concat([old, young.assign(age="young")], ignore_index=True).assign(rare=np.arange(450) < 4)


def toy(weigh, counts, permutations):
    """One edge, whose weight is `weigh` of a group's counts of the rows 00, 01, 10 and 11."""
    rows = np.array([(*row, group) for group in (0, 1) for row in itertools.product((0, 1), repeat=2)])
    grouped = Grouped.of(Patterns.of(Rows(rows), np.ravel(counts)))
    return contrast(pairwise(2)._kernels, lambda n: np.array([0, 0, weigh(n)]), grouped, permutations, 7, map)


def log_odds_ratio(counts):
    return np.log(counts + 0.5) @ [1, -1, -1, 1]


def test_p_is_that_of_the_exact_test_given_each_groups_margins():
    counts, move = np.array([[120, 40, 30, 25], [30, 50, 60, 110]]), np.array([[1, -1, -1, 1], [-1, 1, 1, -1]])
    tables = [counts + k * move for k in range(-25, 31)]
    chances = softmax([-gammaln(table + 1).sum() for table in tables])
    gaps = np.array([abs(log_odds_ratio(first) - log_odds_ratio(second)) for first, second in tables])
    tests = toy(log_odds_ratio, counts, 999)
    assert tests.max_difference.value == pytest.approx(gaps[25])
    assert chances @ (gaps > gaps[25]) - 0.02 < tests.max_difference.p < chances @ (gaps >= gaps[25]) + 0.02
    assert tests.p[0] == tests.p_max[0] == tests.max_difference.p


def test_rarer_items_in_one_group_are_no_difference_of_edges(draw):
    values = dict.fromkeys("abcd", (0, 1))
    parts = [
        pd.DataFrame(draw(values, lambda a, b, c, d, t=t: a * b + b * c + c * d + t * (a + b + c + d), 600, seed))
        for seed, t in enumerate((-0.8, -3.2))
    ]
    data = pd.concat(part.assign(g=k) for k, part in enumerate(parts))
    tests = lpsdsl.contrast(NETWORK + "prior J ~ normal(0, 0.15)", data, "g", 39)
    assert tests.strengths[0] > 3 * tests.strengths[1]
    assert min(tests.max_difference.p, tests.strength_difference.p) > 0.05


def test_repeating_each_row_within_a_cluster_adds_no_evidence(draw):
    rows = pd.DataFrame(draw(dict.fromkeys("abc", (0, 1)), lambda a, b, c: a * b - a, 200)).assign(g=np.arange(200) % 2)
    data, source = pd.concat([rows.assign(person=np.arange(200))] * 30), NETWORK + "prior J ~ normal(0, 2)"
    assert lpsdsl.contrast(source, data.drop(columns="person"), "g", 39).max_difference.p < 0.05
    once, clustered = lpsdsl.contrast(source, rows, "g", 199), lpsdsl.contrast(source, data, "g", 199, cluster="person")
    assert clustered.max_difference.p == pytest.approx(once.max_difference.p, abs=0.15)


@pytest.mark.parametrize("design", [{}, {"weights": "w"}])
def test_incomplete_rows_count_in_any_number_of_groups(groups, design):
    data = groups.drop(columns="rare").assign(age=np.repeat(["middle", "old", "young"], 150))
    data.loc[::2, "c"] = data.loc[1::2, "d"] = None
    data = data.assign(w=1 + np.arange(450) % 3) if design else data
    tests = lpsdsl.contrast(NETWORK + "prior J ~ normal(0, 1)", data, "age", 39, **design)
    assert tests.groups == ["middle", "old", "young"] and "(150, 150 and 150 rows)" in " ".join(repr(tests).split())
    edge = tests.edges.row(0, named=True)
    assert edge["p"] <= 0.05 and edge["difference"] == min(edge["weight_1"], edge["weight_2"]) - edge["weight_3"]


def test_holms_correction():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_a_failed_permutation_is_counted_as_extreme():
    found = toy(lambda n: np.nan if n[3] == 10 else n[3], [[20, 1, 1, 20], [1, 20, 20, 1]], 39)
    assert 0 < len(found.failed) < 39 and found.max_difference.p == (len(found.failed) + 1) / 40
    assert str(found.seed_of(min(found.failed))) in found.warnings[0].message


def test_the_command_finds_the_edge_that_differs_and_saves_the_networks_it_compared(groups, scratch, command):
    groups.to_csv("data.csv", index=False)
    (scratch / "m.bm").write_text(NETWORK)
    run = command("contrast", "m.bm", "data.csv", "--by", "age", "--permutations", 39, "-o", "fit.json", "--json")
    found = json.loads(run.out)
    assert (run.status, found["groups"], found["rows"], found["failed"]) == (0, ["old", "young"], [300, 150], 0)
    assert [(edge["from"], edge["to"]) for edge in found["edges"] if edge["p_max"] <= 0.05] == [("a", "b")]
    assert found["max_difference"]["p"] == 1 / 40 and "Where age = young" in run.err
    assert "(300 and 150 rows)" in found["methods"]
    for file, key in zip(("fit-old.json", "fit-young.json"), ("weight_1", "weight_2"), strict=True):
        assert lpsdsl.load_fit(file).theta[5:] == pytest.approx([edge[key] for edge in found["edges"]], abs=0.03)


def test_with_nodewise_the_networks_are_each_groups_own(groups):
    data = groups.drop(columns="rare")
    with pytest.warns(LpsdslWarning, match="no p-value can reach"):
        found = lpsdsl.contrast(NETWORK, data, "age", 3, select="nodewise")
    young = compile_model(NETWORK, data[data.age == "young"].drop(columns="age")).fit(select="nodewise")
    assert found.edges["weight_2"].to_numpy() == pytest.approx(young.theta[4:])
    assert found.fits["young"].params == pytest.approx(young.params) and "(a – b)" in repr(found)
    assert found.strengths[1] == pytest.approx(np.abs(young.theta[4:]).sum())


def test_tables_of_equal_magnitude_can_differ(draw):
    values = dict.fromkeys("ab", (1, 2, 3))
    parts = [
        pd.DataFrame(draw(values, lambda a, b, k=k: 1.5 * (a % 3 == (b + k) % 3), 150)).assign(g=k) for k in (0, 1)
    ]
    source = NETWORK.replace("binary", "categorical") + "prior J ~ normal(0, 2)"
    found = lpsdsl.contrast(source, pd.concat(parts), "g", 19)
    assert found.max_difference.p == 0.05 and found.max_difference.value > 3 * found.strength_difference.value


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda d: d[:300], {}, "age has 1: old$"),
        (lambda d: d[:309], {}, "age = young is too small: it has 9 rows"),
        (lambda d: d, {"by": "sex"}, "sex"),
        (lambda d: d, {"permutations": 0}, "at least 1"),
        (lambda d: d, {"permutations": 10**8}, "too many"),
        (lambda d: d, {"source": "given age : categorical\n" + NETWORK}, "must not declare `age`"),
        (lambda d: d.assign(town=np.arange(450) // 150), {"cluster": "town"}, "young lies in one cluster"),
    ],
)
def test_what_cannot_be_contrasted_is_refused(groups, change, options, message):
    with pytest.raises(LpsdslError, match=message):
        lpsdsl.contrast(**{"source": NETWORK, "data": change(groups), "by": "age", **options})


def test_two_of_three_groups_can_be_chosen_and_rows_without_one_are_reported(groups):
    data, source = groups.assign(age=np.resize(["x", "y", "z"], 450)), NETWORK + "prior J ~ normal(0, 1)"
    assert lpsdsl.contrast(source, data, "age", 19, where={"age": ["x", "z"]}).groups == ["x", "z"]
    with pytest.warns(LpsdslWarning, match="lack of a value in age: 150 rows"):
        lpsdsl.contrast(source, data.replace({"z": None}), "age", 19)
