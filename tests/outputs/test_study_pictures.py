"""Each figure of a study shows the numbers that its command gives."""

import json
from functools import cache

import numpy as np
import pytest
from drawn import ISING, Page, chain, panels, texts

import lpsdsl
from lpsdsl import LpsdslError, compile_model

pytestmark = pytest.mark.filterwarnings("ignore::lpsdsl.LpsdslWarning")


@cache
def study():
    return compile_model(ISING, chain(4)).fit(method="pl", bootstrap=40, stability=20)


@pytest.fixture
def numbers(scratch, command):
    study().save("fit.json")
    np.savetxt("rows.csv", chain(4), "%d", ",", header="x1,x2,x3,x4", comments="")
    return json.loads(command("centrality", "fit.json", "rows.csv", "--json").out)


def row_labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_centralities_their_differences_and_stability(numbers):
    nodes = {node["variable"]: node for node in numbers["nodes"]}
    _, *columns = study().plot("centrality", data=chain(4)).axes
    ranked = row_labels(columns[0])
    assert ranked == sorted(nodes, key=lambda name: -nodes[name]["strength"]) and len(columns) == 5
    for ax in columns:
        measure = ax.get_xlabel().replace(" ", "_")
        assert ax.lines[0].get_xdata() == pytest.approx([nodes[name][measure] for name in ranked])
    bars = np.array([bar[:, 0] for bar in columns[0].collections[0].get_segments()])
    assert bars.tolist() == [[nodes[name]["strength_ci_low"], nodes[name]["strength_ci_high"]] for name in ranked]
    for measure in ("strength", "edges"):
        (ax,) = study().plot("differences", measure=measure).axes
        dark = np.argwhere(np.triu(ax.collections[0].get_array().filled(0)))
        expected = {(d["higher"], d["lower"]) for d in numbers["differences"] if d["measure"] == measure}
        assert {(row_labels(ax)[i], row_labels(ax)[j]) for i, j in dark} == expected != set()
    assert f"strength (CS = {numbers['stability']['strength']:.2f})" in texts(study().plot("stability"))


def test_a_ring_is_filled_as_far_as_the_predictability(numbers):
    figure = study().plot(data=chain(4))
    (panel,), wedges = panels(figure), figure.axes[0].collections[1].get_paths()[1::3]
    for wedge, centre, node in zip(wedges, panel.centres, numbers["nodes"], strict=True):
        # The arc starts where the dark part ends, clockwise from the top.
        x, y = wedge.vertices[0] - centre
        assert np.arctan2(x, y) % (2 * np.pi) / (2 * np.pi) == pytest.approx(node["predictability"], abs=1e-3)


def test_the_report_carries_the_study_and_describes_it(numbers, command):
    assert json.loads(command("report", "fit.json", "-o", "report.html", "--json").out)["files"] == ["report.html"]
    with open("report.html", encoding="utf-8") as file:
        page = Page(file.read())
    assert {"Centrality", "Differences in strength", "Differences in edge weight", "Stability"} <= set(page.pictures)
    stated = ["an Ising model", "400 rows", "by pseudo-likelihood", "40 nonparametric", "20 case-dropping"]
    methods = page.text[page.text.index("We fitted") :]
    assert [part for part in stated if part not in methods] == []
    assert f"{numbers['stability']['strength']:.2f} for strength" in methods


def test_each_level_of_a_moderator_gets_its_panel():
    a, b, _ = chain(3).T
    group = np.arange(400) % 2
    source = "visible a, b : binary\ngiven g : binary\nterm t = a, b, g * a, g * b\nterm J = a * b\nterm M = g * a * b"
    fit = compile_model(source, {"a": a, "b": b ^ group, "g": group}).fit(method="mle")
    figure = fit.plot(given={"g": [0, 1]})
    (first,), (second,) = (panel.colours for panel in panels(figure))
    assert first[2] > first[0] and second[0] > second[2] and {"g = 0", "g = 1"} <= set(texts(figure))
    assert fit.export("matrix", given={"g": 0}) != fit.export("matrix", given={"g": 1})
    with pytest.raises(LpsdslError, match="--given g=0"):
        fit.plot("centrality")


def test_activity_and_heat_capacity_of_independent_variables():
    data = chain(3) & chain(3, seed=1)
    fit = compile_model("visible x[3] : binary\nterm b = each(x)", data).fit(method="mle")
    model, observed = lpsdsl.plot([fit], "activity", data=data).axes[0].lines
    p = data.mean(axis=0)
    assert model.get_ydata() == pytest.approx(np.convolve(np.convolve(*np.c_[1 - p, p][:2]), [1 - p[2], p[2]]))
    assert observed.get_ydata() == pytest.approx(np.bincount(data.sum(axis=1)) / 400)
    fields = np.log(p / (1 - p)) / np.array([[1], [2]])
    drawn = fit.plot("heat-capacity", temperatures=[1, 2]).axes[0].lines[1].get_ydata()
    assert drawn == pytest.approx((fields**2 / (2 * np.cosh(fields / 2)) ** 2).sum(axis=1))
    (point,) = fit.plot("triplets", data=data).axes[0].collections[0].get_offsets()
    assert point.tolist() == pytest.approx([0, (data - p).prod(axis=1).mean()], abs=1e-9)


def test_a_contact_map_marks_the_coupled_sites_by_their_numbers(tmp_path):
    letters = np.random.default_rng(0).choice(list("ACGU"), (300, 8))
    letters[:, 7] = letters[:, 1]
    (tmp_path / "a.fasta").write_text("".join(f">s{i}/11-18\n{''.join(row)}\n" for i, row in enumerate(letters)))
    source = "visible s[*] : rna\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 0.3)"
    fit = compile_model(source, tmp_path / "a.fasta", focus="s0").fit(method="pl", se=False)
    dots = fit.plot().axes[0].collections[0]
    assert dots.get_offsets()[dots.get_sizes().argmax()].tolist() == [12, 18]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "activity"}, "add --data"),
        ({"kind": "classes"}, "one hidden variable"),
        ({"kind": "contacts"}, "`potts`"),
        ({"kind": "centrality", "measure": "strenght"}, "did you mean `strength`"),
        ({"kind": "centrality", "measure": "predictability"}, "given --data"),
    ],
)
def test_a_picture_says_what_it_needs(options, message):
    with pytest.raises(LpsdslError, match=message):
        study().plot(**options)
