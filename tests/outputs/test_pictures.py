"""What the pictures, the report and the notebook display hold."""

import re
import subprocess
import sys
from functools import cache
from itertools import combinations

import matplotlib
import numpy as np
import pytest
from drawn import ISING, Page, chain, texts
from fits import quiet
from matplotlib.figure import Figure

from lpsdsl import LpsdslError, LpsdslWarning, compile_model
from lpsdsl.cli.main import main

AWKWARD = ["<script>alert(1)</script>", r"$\frac{1}$ & $x$", '"><img src=x>', "{{7*7}} 睡眠\x1b]"]


@cache
def ising():
    return compile_model(ISING, chain(4)).fit(method="mle")


@cache
def selected():
    with pytest.warns(LpsdslWarning, match="few-replicates"):
        return compile_model(ISING, chain(4)).fit(select="ebic", bootstrap=4)


def test_the_heat_map_and_the_intervals_show_the_estimates():
    fit = ising()
    image = fit.plot("heatmap").axes[0].images[0]
    for i, j in combinations(range(4), 2):
        assert image.get_array()[i, j] == image.get_array()[j, i] == fit.params[f"J[x{i + 1},x{j + 1}]"]
    assert image.norm(0) == 0.5
    (ax,) = fit.plot("weights").axes
    bounds = [tuple(line[:, 0]) for line in ax.collections[0].get_segments()]
    assert dict(zip((label.get_text() for label in ax.get_yticklabels()), bounds, strict=True)) == fit.conf_int()


def test_an_infinite_weight_is_marked_and_sets_no_scale():
    data = chain(4)
    data[:, 3] &= 1 - data[:, 0]
    with pytest.warns(LpsdslWarning, match="no-finite-estimate"):
        fit = compile_model(ISING, data).fit(method="mle")
    assert "infinite or aliased" in texts(fit.plot())
    assert "−∞" in texts(fit.plot("weights"))
    assert fit.plot("heatmap").axes[0].images[0].norm.vmax < 5 < -fit.params["J[x1,x4]"]


@quiet
def test_a_large_model_says_what_is_left_out():
    fit = compile_model(ISING, chain(40)).fit(method="mf")
    assert "drawn: 280 of 780 pairs" in texts(fit.plot())
    assert "the 30 largest estimates of 820 weights" in texts(fit.plot("weights"))
    assert Page(fit._repr_html_()).text.count("[x") == 40


def test_plotting_draws_on_given_axes_and_leaves_matplotlib_as_it_was(tmp_path):
    before, figure = dict(dict.items(matplotlib.rcParams)), Figure()
    left, right = figure.subplots(1, 2)
    assert ising().plot("weights", ax=right) is figure
    assert right.collections and not left.collections
    assert ising().plot()._repr_png_().startswith(b"\x89PNG")
    ising().report(None, tmp_path / "report.html")
    assert dict(dict.items(matplotlib.rcParams)) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "heat map"}, "did you mean `heatmap`"),
        ({"kind": "path"}, "made with --select"),
        ({"kind": "inclusion"}, "--select and --bootstrap"),
        ({"ax": [1]}, "one matplotlib Axes"),
    ],
)
def test_a_picture_that_cannot_be_drawn_is_refused(options, message):
    with pytest.raises(LpsdslError, match=message):
        ising().plot(**options)


def test_without_the_extra_exports_work_and_pictures_say_what_to_install(tmp_path):
    ising().save(tmp_path / "fit.json")
    script = """
import sys
sys.modules.update(matplotlib=None, jinja2=None)
from lpsdsl import LpsdslError, load_fit
fit = load_fit(sys.argv[1])
assert all(map(fit.export, ["csv", "matrix", "graphml", "uai", "dimod"]))
assert fit._repr_html_() and fit.model._repr_html_()
for draw in (fit.plot, lambda: fit.report(None, sys.argv[1] + ".html")):
    try:
        draw()
    except LpsdslError as error:
        print(error)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "fit.json"], capture_output=True, text=True)
    assert done.stdout.count('pip install ".[plot]"') == 2, done.stderr


def test_the_report_is_offline_puts_warnings_first_and_keeps_awkward_names_as_text(tmp_path):
    states = chain(4)
    states[:, 3] &= 1 - states[:, 0]
    data = {name: np.array(["<i>", "</pre>$"])[column].tolist() for name, column in zip(AWKWARD, states.T, strict=True)}
    source = "# </pre><script>\nvisible x[*] : categorical\nterm u = each(x), pairs(x)"
    with pytest.warns(LpsdslWarning, match="no-finite-estimate"):
        fit = compile_model(source, data).fit(method="mle")
    fit.report(data, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    for html in (report, fit._repr_html_(), fit.model._repr_html_()):
        page = Page(html)
        assert not page.tags & {"script", "i", "iframe", "object"}
        assert all(address.startswith(("data:", "#")) for address in page.addresses)
        assert AWKWARD[0] in page.text and "{{7*7}}" in page.text and "\x1b" not in html
        assert not re.search(r"url\(|@import|\$[^<]*\$", html)
    page = Page(report)
    assert page.text.index("no-finite-estimate") < page.text.index("Solver") < page.text.index(source)
    assert list(page.pictures) == [
        "Network",
        "Pair weights",
        "Centrality",
        "All terms",
        "Statistics",
        "Active variables",
        "Cells",
    ]
    assert {AWKWARD[1], AWKWARD[2]} <= set(page.pictures["Network"]) & set(page.pictures["Pair weights"])
    assert "400 rows that were fitted" in page.text


def test_the_report_draws_the_selection_and_the_bootstrap(tmp_path):
    selected().save(tmp_path / "fit.json")
    with pytest.raises(SystemExit, match="0"):
        main(["report", str(tmp_path / "fit.json"), "-o", str(tmp_path / "report.html")])
    pictures = Page((tmp_path / "report.html").read_text(encoding="utf-8")).pictures
    assert {"Lasso path", "EBIC", "How often each edge is chosen", "Centrality"} <= pictures.keys()
    assert "Statistics" not in pictures
    (ax,) = selected().plot("inclusion").axes
    labels = [label.get_text() for label in ax.get_yticklabels()]
    drawn = {labels[round(bar.get_center()[1])]: bar.get_width() for bar in ax.patches}
    assert drawn == dict(selected().to_frame().drop_nulls("inclusion").select("name", "inclusion").rows())


def test_a_model_without_pairs_has_a_report_and_other_data_are_told_apart(tmp_path):
    fit = compile_model("visible x[4] : binary\nterm b = each(x)", chain(4)).fit(method="mle")
    assert "b[x1]" in texts(fit.plot())
    with pytest.warns(LpsdslWarning, match="poor-agreement.*4 of its 4"):
        fit.report(np.ones((200, 4), int), tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert "all independent" in page.text and "poor-agreement" in page.text and "were fitted" not in page.text
    assert "Network" not in page.pictures


@pytest.mark.filterwarnings("ignore::lpsdsl.LpsdslWarning")
def test_a_class_model_with_a_covariate_leads_with_its_shares_and_profiles(tmp_path):
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=2_000)
    rare = rng.random(2_000) < 0.2 + 0.2 * group
    answers = rng.random((4, 2_000)) < np.where(rare, 0.9, 0.15)
    data = {"g": group, **{f"x{k + 1}": column.astype(int) for k, column in enumerate(answers)}}
    source = "visible x[4] : binary\ngiven g : binary\nhidden c : categorical(2)\n"
    fit = compile_model(source + "term b = each(x, c)\nterm W = cross(x, c)\nterm E = cross(g, c)", data).fit()
    marks = [line for line in fit.plot().axes[0].lines if line.get_linestyle() == "None"]
    assert np.array([line.get_xdata() for line in marks]) == pytest.approx(np.tile([[0.15], [0.9]], 4), abs=0.04)
    assert [float(line.get_label()[-4:-2]) for line in marks] == pytest.approx([70, 30], abs=3)
    fit.report(None, tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text(encoding="utf-8"))
    assert page.sections[:2] == ["fit", "classes"] and next(iter(page.pictures)) == "Classes"
    assert "2-class latent class model to 4 two-state variables, conditional on g" in page.text
    for text in (page.text, fit.summary()):
        assert text.index("Class shares") < text.index("Profiles") < text.index("Covariate") < text.index("W[x1")


def test_the_formula_has_subscripts_but_a_label_keeps_its_brackets():
    model = compile_model("visible x[20] : spin\nterm J = pairs(x)")
    assert "Σ<sub>i &lt; j ∈ x</sub> J<sub>i,j</sub>·x<sub>i</sub>·x<sub>j</sub>" in model._repr_html_()
    model = compile_model("visible x[*] : spin\nterm b = each(x)", {"q[1]": [0, 1]})
    assert "b<sub>&quot;q[1]&quot;</sub>·&quot;q[1]&quot;" in model._repr_html_()


def test_a_summary_displays_as_it_prints():
    assert repr(ising().summary()) == str(ising().summary())


def test_a_report_without_data_takes_no_options_for_reading(tmp_path):
    with pytest.raises(LpsdslError, match="none is given"):
        ising().report(None, tmp_path / "report.html", counts="n")


def test_the_strengths_are_drawn_in_their_order():
    (ax,) = ising().plot("strength").axes
    nodes = ising().centrality().nodes.sort("strength", descending=True)
    assert [label.get_text() for label in ax.get_yticklabels()] == nodes["variable"].to_list()
    assert ax.collections[-1].get_offsets()[:, 0].tolist() == pytest.approx(nodes["strength"].to_list())


@quiet
def test_the_report_ranks_the_weights_of_a_term_that_has_too_many_to_name(tmp_path):
    compile_model(ISING, chain(11)).fit(method="pl").report(None, tmp_path / "report.html")
    pictures = Page((tmp_path / "report.html").read_text("utf-8")).pictures
    assert "all 55 weights; grey intervals hold 0" in next(pictures[alt] for alt in pictures if "J, ranked" in alt)
