"""The geometry of a drawn network, measured on the figure itself; and its groups, layouts and scales."""

from itertools import combinations, product

import numpy as np
import pytest
from drawn import ISING, chain, panels, texts
from matplotlib.colors import to_hex
from scipy.spatial import KDTree

import lpsdsl
from lpsdsl import LpsdslError, compile_model
from lpsdsl.outputs.pictures.canvas import NEGATIVE, POSITIVE

pytestmark = pytest.mark.filterwarnings("ignore::lpsdsl.LpsdslWarning")


def dense(width, seed=0):
    return compile_model(ISING, chain(width, seed=seed)).fit(method="mf")


def finely(curve):
    steps = np.linspace(0, len(curve) - 1, 8 * len(curve))
    return np.column_stack([np.interp(steps, np.arange(len(curve)), axis) for axis in curve.T])


GRID = {f"x{k + 1}": place for k, place in enumerate(product(range(4), range(3)))}
ROW = {f"x{k + 1}": (k, 0) for k in range(5)}


@pytest.mark.parametrize(("width", "layout"), [(14, None), (9, "circle"), (12, GRID), (5, ROW)])
def test_every_edge_is_drawn_clear_of_other_nodes_and_mostly_in_view(width, layout):
    (panel,) = panels(dense(width).plot(layout=layout))
    assert sorted(map(panel.ends, panel.curves)) == sorted(map(sorted, combinations(panel.labels, 2)))
    for a, b in combinations(range(width), 2):
        assert np.hypot(*(panel.centres[a] - panel.centres[b])) > panel.radii[a] + panel.radii[b]
    curves = [finely(curve) for curve in panel.curves]
    exposed = []
    for curve, thickness in zip(curves, panel.widths, strict=True):
        gaps = np.linalg.norm(curve[:, None] - panel.centres, axis=2) - panel.radii
        assert gaps[:, ~np.isin(panel.labels, panel.ends(curve))].min() > thickness / 2 + 1
        exposed.append(curve[gaps.min(axis=1) > 0][::8])
    owners = np.repeat(np.arange(len(curves)), [len(points) for points in exposed])
    tree, covered = KDTree(np.vstack(exposed)), np.zeros(len(owners), bool)
    for place, (curve, thickness) in enumerate(zip(curves, panel.widths, strict=True)):
        near = tree.sparse_distance_matrix(KDTree(curve), thickness / 2, output_type="ndarray")["i"]
        covered[near[owners[near] < place]] = True
    assert (np.bincount(owners, covered) / np.bincount(owners)).max() < 0.55


def test_each_line_has_the_colour_width_and_depth_of_its_weight():
    fit = dense(5)
    (panel,) = panels(fit.plot())
    weights = np.array([fit.params["J[{},{}]".format(*panel.ends(curve))] for curve in panel.curves])
    assert [to_hex(colour).upper() for colour in panel.colours] == [POSITIVE if w > 0 else NEGATIVE for w in weights]
    assert np.corrcoef(panel.widths, np.abs(weights))[0, 1] == pytest.approx(1)
    assert (np.diff(np.abs(weights)) >= 0).all() and (np.diff(panel.colours[:, 3]) >= 0).all()
    assert panel.colours[0, 3] < 0.2 and panel.colours[-1, 3] == 1


def test_a_minimum_leaves_out_weak_edges_and_says_so():
    fit = dense(5)
    strong = sum(abs(value) >= 0.6 for name, value in fit.params.items() if name.startswith("J"))
    figure = fit.plot(minimum=0.6)
    assert len(panels(figure)[0].curves) == strong and f"drawn: {strong} of 10 pairs" in texts(figure)
    assert "drawn: 0 of 10 pairs" in texts(fit.plot(minimum=100))


def test_several_fits_share_their_places_and_their_scale():
    fits = {"first": dense(5), "second": compile_model(ISING, chain(5) ^ (chain(5, seed=1) > 0)).fit(method="mf")}
    figure = lpsdsl.plot(fits)
    left, right = panels(figure)
    assert {"first", "second"} <= set(texts(figure))
    assert np.ptp(left.centres - right.centres, axis=0) == pytest.approx([0, 0], abs=0.01)
    sizes = [
        abs(fit.params["J[{},{}]".format(*panel.ends(curve))])
        for fit, panel in zip(fits.values(), (left, right), strict=True)
        for curve in panel.curves
    ]
    assert np.corrcoef([*left.widths, *right.widths], sizes)[0, 1] == pytest.approx(1)


def test_a_saved_layout_places_another_fit_alike(tmp_path):
    (first,) = panels(dense(8).plot(save_layout=tmp_path / "places.csv"))
    (free,), (again,) = (panels(dense(8, 1).plot(layout=layout)) for layout in (None, tmp_path / "places.csv"))
    alike = [np.corrcoef(first.centres.ravel(), other.centres.ravel())[0, 1] for other in (free, again)]
    assert alike[0] < 0.999 < alike[1]


@pytest.mark.parametrize("text", [None, "item;scale\r\nx1;A\r\nx2;A\r\nx4;B\r\n", "\ufeffx1,A\nx2,A\nx3,\nx4,B"])
def test_groups_colour_their_nodes(text, tmp_path):
    (tmp_path / "groups.csv").write_text(text or "", encoding="utf-8", newline="")
    figure = dense(4).plot(groups=tmp_path / "groups.csv" if text else {"A": "x[12]", "B": ["x4"]})
    x1, x2, x3, x4 = panels(figure)[0].fills
    assert x1 == x2 != x4 != x3 == (1, 1, 1, 1) and {"A", "B"} <= set(texts(figure))


def test_names_too_long_for_a_node_go_into_a_key():
    names = [f"How often do you feel {word} during a working week?" for word in ("sad", "mad", "bad", "glad")]
    figure = compile_model(ISING, dict(zip(names, chain(4).T, strict=True))).fit(method="mf").plot()
    assert panels(figure)[0].labels == ["1", "2", "3", "4"] and set(names) <= set(texts(figure))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": {"A": ["x1", "y1"]}}, "`y1`, which is no variable"),
        ({"groups": {"A": "x1", "B": "x*"}}, "`x1` is in two groups"),
        ({"groups": "nowhere.csv"}, "cannot read nowhere.csv"),
        ({"layout": "sprng"}, "did you mean `spring`"),
        ({"layout": {"x1": (0, 0)}}, "no place for x2"),
        ({"layout": dict.fromkeys(ROW, (0, 0))}, "too close together"),
        ({"layout": ROW | {"x1": (0, "left")}}, "two numbers"),
        ({"minimum": -1}, "above 0"),
        ({"maximum": 10**400}, "above 0"),
        ({"layout": ROW | {"x1": (0, 10**400)}}, "two numbers"),
        ({"title": ["a", "b"]}, "one value for each panel"),
        ({"kind": "weights", "layout": "circle"}, "does not take --layout"),
        ({"group": {}}, "did you mean `groups`"),
        ({"counts": "n"}, "none is given"),
    ],
)
def test_a_wrong_choice_is_refused(options, message):
    with pytest.raises(LpsdslError, match=message):
        dense(4).plot(**options)


def test_hidden_units_stand_in_a_layer_beside_the_visible_ones():
    model = "visible x[*] : binary\nhidden h[2] : binary\nterm W = cross(x, h)\nprior W ~ normal(1, 0.1)"
    (panel,) = panels(compile_model(model, chain(4)).fit(restarts=1).plot())
    across = dict(zip(panel.labels, panel.centres[:, 0], strict=True))
    assert across["x1"] == across["x2"] == across["x3"] == across["x4"] < across["h1"] == across["h2"]
