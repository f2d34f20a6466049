"""The JSON files here were written by the first release. Never write them again: every release must open them."""

import copy
import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from fits import as_saved
from hypothesis import given, settings
from hypothesis import strategies as st

from lpsdsl import DataError, Fit, compare, compile_model, load_fit
from lpsdsl.api.core.fitted import open_fitted

HERE = Path(__file__).parent
KINDS = ["visible", "categorical_given", "hidden", "tied_edges_fix", "selected_bootstrap"]
DOCUMENTS = {kind: json.loads((HERE / f"{kind}.json").read_text()) for kind in KINDS}


def places(value, place=()):
    """Every place in a document, but of a long list only the ends."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else sorted({0, len(value) - 1} if value else ()):
            yield (*place, key)
            yield from places(value[key], (*place, key))


def at(document, place):
    for key in place:
        document = document[key]
    return document


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_1_file_opens_with_its_weights_and_figures(kind):
    fit, saved = load_fit(HERE / f"{kind}.json"), DOCUMENTS[kind]
    assert fit.params == {entry["name"]: entry["estimate"] for entry in saved["parameters"]}
    assert (fit.method, fit.nobs, fit.llf, fit.aic) == tuple(saved[k] for k in ("method", "n", "log_likelihood", "aic"))
    again = as_saved(pickle.loads(pickle.dumps(fit)))
    for place in places(saved):
        if not isinstance(value := at(saved, place), dict | list):
            assert at(again, place) == (pytest.approx(value, rel=1e-12) if isinstance(value, float) else value), place


@pytest.mark.parametrize("kind", KINDS)
def test_a_version_1_file_means_the_same_distribution(kind):
    """The saved log-likelihood of the saved data follows again from the weights and the model's text."""
    fit = load_fit(HERE / f"{kind}.json")
    assert fit.score(HERE / "rows.csv", counts="count") * fit.nobs == pytest.approx(fit.llf, rel=1e-10)


@pytest.mark.filterwarnings(r"ignore:\[not-converged")
@pytest.mark.parametrize("kind", KINDS)
def test_a_version_1_file_compares_with_a_new_fit_of_its_data(kind):
    old = load_fit(HERE / f"{kind}.json")
    new = old.model.fit(HERE / "rows.csv", "mle", counts="count", start=old, max_iter=1)
    assert len(compare(old, new)) == 2 and as_saved(new)["given_digests"] == DOCUMENTS[kind]["given_digests"]


@pytest.mark.filterwarnings(r"ignore:\[(few-replicates|open-interval)")
@pytest.mark.parametrize("options", [{"select": "ebic"}, {"select": "cv", "ridge": True}, {"method": "mle"}])
def test_selections_and_bootstraps_come_back_whole(tmp_path, options):
    table, source = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1]}, "visible x[*] : binary\nterm b = each(x)\nterm J = pairs(x)"
    fit = compile_model(source, table, counts=[50, 1, 30, 40]).fit(bootstrap=4, **options)
    fit.save(tmp_path / "fit.json")
    loaded = load_fit(tmp_path / "fit.json")
    assert as_saved(loaded) == as_saved(fit) and loaded.summary() == fit.summary()
    assert np.array_equal(loaded.replicates, fit.replicates) and loaded._record.options == fit._record.options


def test_every_key_is_documented():
    page = (HERE.parents[1] / "docs" / "saved-fit.md").read_text(encoding="utf-8")
    free_form = {"options", "constants", "edges", "failures", "given_digests"}
    keys = {p[-1] for document in DOCUMENTS.values() for p in places(document) if not free_form & set(p[:-1])}
    assert {key for key in keys if isinstance(key, str)} <= set(re.findall(r"`(\w+)`", page))


DELETED = object()
DAMAGES = [DELETED, None, True, -1, 0, 1.5, 10**400, float("nan"), "", "text", [], [1], [[None]], {}, {"a": 1}]
SPOTS = [(kind, place) for kind in KINDS for place in places(DOCUMENTS[kind]) if place[0] not in ("format", "version")]


def damaged(kind, place, damage):
    document = copy.deepcopy(DOCUMENTS[kind])
    if damage is DELETED:
        del at(document, place[:-1])[place[-1]]
    else:
        at(document, place[:-1])[place[-1]] = damage
    return document


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.sampled_from(SPOTS), st.sampled_from(DAMAGES))
def test_a_damaged_fit_is_refused_at_once_or_works(spot, damage):
    try:
        fit = Fit(open_fitted("fit.json", json.dumps(damaged(*spot, damage)).encode()))
    except DataError as error:
        assert str(error).startswith("the fit fit.json is damaged: ")
    else:
        assert fit.summary() and as_saved(fit) and len(fit.to_frame()) == len(fit.params)


@pytest.mark.parametrize(
    ("place", "damage", "message"),
    [
        (("parameters", 3, "estimate"), None, "Expected `float`, got `null` - at `$.parameters[3].estimate`"),
        (("parameters", 3, "estimate"), float("nan"), "at `$.parameters[3].estimate`"),
        (("parameters", 3, "status"), "fixed", "Expected the fixed weights of its model - at `$.parameters`"),
        (("parameters", 0), DELETED, "Expected the weights of its model - at `$.parameters`"),
        (("n",), -1, "Expected `float` >= 0.0 - at `$.n`"),
        (("n",), 0, "Expected a positive number - at `$.n`"),
        (("aic",), 1.0, "both `aic` and `bic`"),
        (("method",), "guess", "at `$.method`"),
        (("notes", 0), "half a pair \ud83d", "at `$.notes[0]`"),
        (("model", "source"), DELETED, "missing required field `source` - at `$.model`"),
        (("variables", 1, "levels"), ["one"], "the levels of a binary variable - at `$.variables[1].levels`"),
        (("variables", 1, "spelling"), ["same", "same"], "at `$.variables[1].spelling`"),
        (("covariance", 2, 0), DELETED, "Expected a triangle of 10 rows - at `$.covariance`"),
        (("bootstrap", "replicates", 0), DELETED, "Expected 40 rows of 10 - at `$.bootstrap.replicates`"),
        (("bootstrap", "failures"), {"a cause": 1}, "at `$.bootstrap.failed`"),
        (("bootstrap", "strength", 0), DELETED, "at `$.bootstrap.strength`"),
        (("selection", "chosen"), 99, "Expected a position in the path - at `$.selection.chosen`"),
        (("selection", "gamma"), None, "at `$.selection`"),
        (("selection", "candidates", 0), 10, "Expected positions below 10 - at `$.selection.candidates`"),
        (("version",), 2, "Upgrade lpsdsl"),
        (("format",), "other", "is not a saved fit"),
    ],
)
def test_the_error_names_the_damage(tmp_path, place, damage, message):
    (tmp_path / "fit.json").write_text(json.dumps(damaged("selected_bootstrap", place, damage)))
    with pytest.raises(DataError, match=re.escape(message)):
        load_fit(tmp_path / "fit.json")


def test_a_file_that_is_cut_off(tmp_path):
    text = (HERE / "visible.json").read_bytes()
    for length in range(0, len(text) - 2, 97):
        (tmp_path / "fit.json").write_bytes(text[:length])
        with pytest.raises(DataError, match="cut off" if length else "not a saved fit"):
            load_fit(tmp_path / "fit.json")


def test_the_summary_of_true_weights():
    document = {**DOCUMENTS["visible"], "method": "truth", "n": 0, "patterns": 0, "log_likelihood": None}
    text = Fit(open_fitted("truth.json", json.dumps(document).encode())).summary()
    assert "not a fit" in text and "Solver" not in text


def test_a_model_whose_file_name_is_not_utf8_opens(tmp_path):
    (tmp_path / "fit.json").write_text(json.dumps(damaged("visible", ("model", "file"), "caf\udce9.bm")))
    assert load_fit(tmp_path / "fit.json").params
