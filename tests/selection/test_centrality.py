import itertools
import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fits import codes, pairwise, quiet

from lpsdsl import DataError, FitError, LpsdslWarning, compile_model
from lpsdsl.fitting import refitting
from lpsdsl.networks.figures import Correlations, Figures
from lpsdsl.networks.graph import Graph
from lpsdsl.networks.paths import closeness_and_betweenness
from lpsdsl.networks.strength import with_strengths

NETWORK = "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)\n"
MODERATED = (
    "given g : {low, mid, high}\n"
    + NETWORK
    + "term c = cross(x, g)\nterm K[i, j] = x[i] * x[j] * (g == high) for i < j in x"
)


def by_every_path(matrix):
    count = len(matrix)
    distances, betweenness = np.zeros((2, count))
    for a, b in itertools.combinations(range(count), 2):
        others = set(range(count)) - {a, b}
        paths = [(a, *stops, b) for k in range(count - 1) for stops in itertools.permutations(others, k)]
        lengths = [sum(1 / abs(matrix[e]) if matrix[e] else math.inf for e in itertools.pairwise(p)) for p in paths]
        distances[[a, b]] += min(lengths)
        shortest = [p for p, span in zip(paths, lengths, strict=True) if span <= min(lengths) + 1e-12 < math.inf]
        for path in shortest:
            betweenness[list(path[1:-1])] += 1 / len(shortest)
    return 1 / distances, betweenness


def test_closeness_and_betweenness_are_those_of_all_paths_with_ties_and_islands():
    graph = Graph(pairwise(5)._structure)
    weights = np.random.default_rng(0).choice([0, 0, 0, 1, 1, -1, 0.5, 0.37], (30, 10))
    closeness, betweenness = closeness_and_betweenness(graph, weights)
    expected = np.array([by_every_path(matrix) for matrix in graph.matrices(weights)])
    assert closeness == pytest.approx(expected[:, 0]) and betweenness == pytest.approx(expected[:, 1])
    assert (closeness == 0).any() and (betweenness % 1).any()


@pytest.mark.parametrize("domain", ["binary", "1..3", "{1, 2, 3}"])
def test_sums_and_predictability_of_each_kind_of_network(draw, domain):
    values = (0, 1) if domain == "binary" else (1, 2, 3)
    data = draw(dict.fromkeys("abc", values), lambda a, b, c: 1.2 * (a == b) - 0.4 * b * c + 0.5 * c, 400)
    fit = compile_model(NETWORK.replace("binary", domain), data).fit(method="mle")
    nodes, x = fit.centrality(data).nodes, np.column_stack(list(data.values()))
    energies = np.array([fit.model.psi(fit.theta, {**data, "b": np.full(400, value)}) for value in values])
    chances = np.exp(energies) / np.exp(energies).sum(axis=0)
    modal = np.bincount(x[:, 1]).max() / 400
    expected = ((np.take(values, chances.argmax(axis=0)) == x[:, 1]).mean() - modal) / (1 - modal)
    if domain == "1..3":
        expected = 1 - ((values @ chances - x[:, 1]) ** 2).mean() / x[:, 1].var()
    assert nodes["predictability"][1] == pytest.approx(expected) and expected > 0.05
    if domain == "{1, 2, 3}":
        assert nodes["expected_influence"].is_null().all() and (nodes["strength"] > 0).all()
    else:
        edges = np.array([fit.params["J[a,b]"], fit.params["J[b,c]"]])
        assert nodes.row(1)[1:3] == pytest.approx((np.abs(edges).sum(), edges.sum()))


def test_a_difference_test_is_paired():
    shared = np.random.default_rng(0).normal(0, 5, (199, 1))
    draws = np.hstack([shared, shared + 0.1, shared + np.where(np.arange(199) < 5, -1, 1)[:, None]])
    assert np.argwhere(Figures(list("abc"), np.zeros(3), draws=draws).exceeds()).tolist() == [[1, 0]]
    draws[0, 2] += 2
    assert Figures(list("abc"), np.zeros(3), draws=draws).differs()[0].tolist() == [False, True, True]


def test_the_cs_coefficient_is_the_largest_share_with_95_percent_above_the_line():
    values, dropped = np.arange(5.0), np.repeat([0.1, 0.3, 0.5], 20)
    refits = np.tile(values, (60, 1))
    refits[20], refits[40], refits[41] = -values, np.nan, 1.0
    assert Correlations.of(values, refits, dropped).cs == 0.3
    assert Correlations.of(values, -refits, dropped).cs == 0
    assert math.isnan(Correlations.of(np.ones(5), refits, dropped).cs)


@pytest.fixture(scope="module")
def study(chain):
    with pytest.warns(LpsdslWarning, match="too few for a CS"):
        return compile_model(NETWORK, chain).fit(select="nodewise", bootstrap=39, stability=20)


@quiet
def test_the_command_gives_intervals_tests_and_stability(study, chain, scratch, command):
    study.save("fit.json")
    pd.DataFrame(chain).to_csv("data.csv", index=False)
    run = command("centrality", "fit.json", "data.csv", "--json")
    found, twin = json.loads(run.out), study.centrality(chain)
    assert found["nodes"] == twin.nodes.to_dicts() and found["differences"] == twin.differences.to_dicts()
    assert found["stability"]["strength"] == 0.75 and found["stability"]["closeness"] is None
    for node, truth in zip(found["nodes"], [1.2, 2.6, 2.4, 1.0, 0.0], strict=True):
        assert node["strength_ci_low"] <= truth <= node["strength_ci_high"] < node["strength_ci_low"] + 1.3
    assert {"measure": "strength", "higher": "b", "lower": "a"} in found["differences"]
    assert {"measure": "edges", "higher": "a – b", "lower": "b – c"} in found["differences"]
    assert "few-subsamples" in run.err and "not connected" in command("centrality", "fit.json").out


def test_after_a_selection_the_replicates_extra_edges_do_not_sink_the_lower_bound(study):
    record = study._record
    inflated = replace(record.bootstrap, replicates=record.bootstrap.replicates + np.float32(0.8))
    assert with_strengths(study.model._structure, replace(record, bootstrap=inflated)).bootstrap.strength_low[0] > 0.5


def test_a_strength_that_is_open_where_no_weight_is_gets_a_warning(study):
    replicates = np.tile(study._record.bootstrap.replicates, (2, 1))
    replicates[0, 5] = replicates[1, 6] = np.inf
    bootstrap = replace(study._record.bootstrap, replicates=replicates)
    record = with_strengths(study.model._structure, replace(study._record, bootstrap=bootstrap))
    assert np.isnan(record.bootstrap.strength_high[0]) and "the strength of a" in record.warnings[-1].message


@quiet
def test_subsamples_have_the_stated_sizes_and_failures_count_as_unstable(chain, monkeypatch):
    sizes = []
    monkeypatch.setattr(refitting, "refitted", lambda method, sample, start: sizes.append(sample.n))
    fit = compile_model(NETWORK, chain).fit(stability=10)
    assert sizes == pytest.approx(2000 * np.linspace(0.95, 0.25, 10), abs=0.5)
    assert "subsamples-failed" in codes(fit) and fit.centrality().stability["strength"] == 0


@quiet
def test_given_yields_the_network_of_each_level(chain, scratch, command):
    data = {**chain, "g": np.resize(["low", "mid", "high"], 2000)}
    fit = compile_model(MODERATED, data).fit(method="mle")
    with pytest.raises(FitError, match="--given g=low"):
        fit.centrality()
    rows = {name: chain[name][2::3] for name in "abcde"}
    alone = compile_model(NETWORK, rows).fit(method="mle")
    # The level `high` has weights of its own throughout, so it is fitted as if alone.
    assert fit.centrality(data, given={"g": "high"}).nodes[:, 1:].to_numpy() == pytest.approx(
        alone.centrality(rows).nodes[:, 1:].to_numpy(), abs=1e-5
    )
    fit.save("fit.json")
    table = command("export", "fit.json", "--to", "csv", "--given", "g=high").out.splitlines()[1:]
    figures = np.array([line.rsplit(",", 5)[1:3] for line in table], float)
    assert figures == pytest.approx(np.column_stack([alone.theta, list(alone.bse.values())]), abs=1e-4)
    assert "declared `given`" in command("centrality", "fit.json", "--given", "a=1").err


def test_a_real_moderator_takes_any_value(chain):
    source = "given t : real\nvisible a, b : binary\nterm m = each(a, b)\nterm J = a * b\nterm K = a * b * t"
    data = {**chain, "t": np.arange(2000) % 4}
    fit = compile_model(source, data).fit(method="mle")
    expected = fit.params["J"] + 2.5 * fit.params["K"]
    assert fit.centrality(given={"t": 2.5}).nodes["expected_influence"][0] == pytest.approx(expected)
    with pytest.raises(DataError, match=r"no row of the data has t = 2\.5"):
        fit.centrality(data, given={"t": 2.5})


def test_what_has_no_centrality_or_stability_is_refused(chain):
    with pytest.raises(FitError, match="no edges"):
        compile_model("visible x[*] : binary\nterm b = each(x)", chain).fit(method="mle").centrality()
    for count, rows, message in ((9, 100, "at least 10"), (10, 39, "at least 40 rows"), (10**8, 100, "too many")):
        with pytest.raises(FitError, match=message):
            compile_model(NETWORK, {name: own[:rows] for name, own in chain.items()}).fit(stability=count)


def test_bridges_sum_the_edges_into_other_groups(chain):
    source = "visible x[*] : binary\nterm t = each(x)\nterm J = pairs(x)"
    fit = compile_model(source, chain).fit(method="pl", bootstrap=60)
    nodes = fit.centrality(groups={"left": ["a", "b"], "right": ["c", "d"]}).nodes
    edges = np.array([fit.params["J[b,c]"], fit.params["J[b,d]"]])
    b = nodes.row(1, named=True)
    assert (b["bridge_strength"], b["bridge_expected_influence"]) == pytest.approx((abs(edges).sum(), edges.sum()))
    assert b["bridge_strength_ci_low"] < 1.4 < b["bridge_strength_ci_high"] and nodes["bridge_strength"][4] is None
