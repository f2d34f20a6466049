import itertools
import json

import numpy as np
import pandas as pd
import pytest
from fits import pairwise

import lpsdsl
from lpsdsl import LpsdslError, LpsdslWarning, compile_model
from lpsdsl.networks.contrast import contrast, holm
from lpsdsl.networks.graph import Graph

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"


@pytest.fixture(scope="module")
def groups(draw):
    """Only the young have the edge a - b, and only the old ever have `rare`."""
    values = dict.fromkeys("abcd", (0, 1))
    old = pd.DataFrame(draw(values, lambda a, b, c, d: 1.5 * c * d - c, 300)).assign(age="old")
    young = pd.DataFrame(draw(values, lambda a, b, c, d: 2.5 * a * b - a - b + 1.5 * c * d - c, 150, 1))
    return pd.concat([old, young.assign(age="young")], ignore_index=True).assign(rare=np.arange(450) < 4)


def toy(weigh, counts, permutations):
    """One edge, whose weight is `weigh` of a group's counts."""
    graph = Graph(pairwise(2)._structure)
    return contrast(graph, lambda own: np.array([0, 0, weigh(own)]), np.array(counts), permutations, 7, map)


def test_p_is_that_of_all_ways_to_deal_the_rows():
    rows, found = [0, 1, 2, 2, 2, 0, 0, 1], toy(lambda own: own @ [0, 1, 2] / own.sum(), [[0, 1, 2], [3, 1, 1]], 999)
    gaps = [abs(sum(own) / 3 - (sum(rows) - sum(own)) / 5) for own in itertools.combinations(rows, 3)]
    assert found.max_difference.value == pytest.approx(5 / 3 - 3 / 5)
    assert found.max_difference.p == pytest.approx(np.mean(np.array(gaps) > 5 / 3 - 3 / 5 - 1e-9), abs=0.035)
    assert found.p[0] == found.p_max[0] == found.strength_difference.p == found.max_difference.p


def test_holms_correction():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_a_failed_permutation_is_counted_as_extreme_and_its_seed_repeats_it():
    found = toy(lambda own: int(own[0]) / (int(own[0]) != 10), [[20, 0], [0, 20]], 39)
    assert 0 < len(found.failed) < 39 and found.max_difference.p == (len(found.failed) + 1) / 40
    seed = found.seed_of(min(found.failed))
    assert np.random.default_rng(seed).multivariate_hypergeometric([20, 20], 20)[0] == 10
    assert str(seed) in found.warnings[0].message and "ZeroDivisionError" in found.warnings[0].message


def test_the_command_finds_the_edge_that_differs_and_saves_the_networks_it_compared(groups, scratch, command):
    groups.to_csv("data.csv", index=False)
    (scratch / "m.bm").write_text(NETWORK)
    run = command("contrast", "m.bm", "data.csv", "--by", "age", "--permutations", 39, "-o", "fit.json", "--json")
    found = json.loads(run.out)
    assert (run.status, found["groups"], found["rows"], found["failed"]) == (0, ["old", "young"], [300, 150], 0)
    assert [(edge["from"], edge["to"]) for edge in found["edges"] if edge["p_max"] <= 0.05] == [("a", "b")]
    assert found["max_difference"]["p"] == 1 / 40 and "Where age = young" in run.err
    assert "much commoner" in found["notes"][0] and "(300 and 150 rows)" in found["methods"]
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
        (lambda d: d.assign(age=np.resize(list("xyz"), 450)), {}, "age has 3: x, y, z. .*--where age=x --where age=y"),
        (lambda d: d[:300], {}, "age has 1: old$"),
        (lambda d: d[:309], {}, "age = young is too small: it has 9 rows"),
        (lambda d: d, {"by": "sex"}, "sex"),
        (lambda d: d, {"permutations": 0}, "at least 1"),
        (lambda d: d, {"permutations": 10**8}, "too many"),
        (lambda d: d, {"source": "given age : categorical\n" + NETWORK}, "must not declare `age`"),
        (lambda d: d.assign(w=np.arange(450) + 1), {"weights": "w"}, "survey"),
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
