"""potts.npz and totals_require.json were written by the second release. Never write them again."""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import pytest
from fits import as_saved, quiet
from scipy.special import logsumexp

from lpsdsl import DataError, load_fit

HERE = Path(__file__).parent
POTTS, TOTALS = HERE / "potts.npz", HERE / "totals_require.json"


def potts_document():
    with np.load(POTTS) as archive:
        return json.loads(archive["document"].tobytes())


def keys(value):
    if isinstance(value, list):
        return set().union(*map(keys, value))
    return set(value).union(*map(keys, value.values())) if isinstance(value, dict) else set()


@quiet
def test_an_archive_opens_with_its_weights_sites_and_figures():
    fit, saved = load_fit(POTTS), potts_document()
    with np.load(POTTS) as archive:
        assert fit.params == dict(zip(archive["parameters.name"], archive["parameters.estimate"], strict=True))
    again = as_saved(fit)
    assert all(again[key] == saved[key] for key in ("n", "log_likelihood", "notes", "variables", "model", "method"))
    assert fit.export("contacts").startswith("21 ") and len(fit.export("mutations").splitlines()) == 1 + 5 * 3
    assert fit.score(HERE / "rna.fasta", focus="f", reweight=0.8) * fit.nobs == pytest.approx(fit.llf, rel=1e-9)


def test_a_fit_with_totals_and_a_rule_means_the_same_distribution():
    fit, saved = load_fit(TOTALS), json.loads(TOTALS.read_text())
    assert fit.params == {entry["name"]: entry["estimate"] for entry in saved["parameters"]}
    states = np.array(list(itertools.product((0, 1), repeat=5)))[1:]
    logs = states @ fit.theta[:5] + np.append(np.zeros(3), fit.theta[5:])[states.sum(axis=1)]
    counts = np.loadtxt(HERE / "chosen.csv", delimiter=",", skiprows=1)[:, -1]
    assert counts @ (logs - logsumexp(logs)) == pytest.approx(saved["log_likelihood"], rel=1e-10)
    assert fit.score(HERE / "chosen.csv", counts="count") * fit.nobs == pytest.approx(fit.llf, rel=1e-10)
    assert fit.df_resid == 31 - 1 - 8 and fit.sample(500, seed=0).to_numpy().sum(axis=1).min() == 1


@pytest.mark.parametrize(
    "words",
    [
        "sample FIT -n 3",
        "query FIT SITE",
        "entropy FIT",
        "score FIT DATA",
        "residuals FIT DATA",
        "compare FIT FIT",
        "centrality FIT",
        "export FIT --to uai",
    ],
)
def test_commands_open_an_archive_under_any_name(words, command, tmp_path):
    (tmp_path / "fit").write_bytes(POTTS.read_bytes())
    values = {"FIT": tmp_path / "fit", "DATA": HERE / "rna.fasta", "SITE": potts_document()["variables"][0]["label"]}
    run = command(*(values.get(word, word) for word in words.split()))
    assert run.status == 0 and run.out, run.err


def test_a_drawn_gap_is_a_plain_minus(command):
    letters = command("sample", POTTS, "-n", 300, "--seed", 0).out.split("\n", 1)[1]
    assert set(re.split("[,\n]", letters.strip())) == set("-ACGU")


def test_a_damaged_archive_is_refused(tmp_path):
    whole = POTTS.read_bytes()
    changed = bytearray(whole)
    changed[whole.index(b"parameters.estimate") + 400] ^= 1
    for content in (whole[:-30], changed):
        (tmp_path / "fit.npz").write_bytes(content)
        with pytest.raises(DataError, match="is damaged"):
            load_fit(tmp_path / "fit.npz")


def test_every_key_and_array_is_documented():
    page = (HERE.parents[1] / "docs" / "saved-fit.md").read_text(encoding="utf-8")
    documents = [{**each, "options": None} for each in (potts_document(), json.loads(TOTALS.read_text()))]
    with np.load(POTTS) as archive:
        assert keys(documents) | set(archive) <= set(re.findall(r"`([\w.]+)`", page))
