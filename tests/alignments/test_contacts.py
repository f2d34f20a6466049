"""From the simulated family in examples/ to its contacts."""

import csv
import io
import json
import runpy
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from fits import codes, quiet

from lpsdsl import LpsdslError, compile_model, load_fit
from lpsdsl.data import ReadOptions, starter_model

EXAMPLES = Path(__file__).parents[2] / "examples"
FAMILY = EXAMPLES / "family.a2m"
SMALL = "visible s[*] : rna\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 1)"
SEQUENCES = ["ACGU", "ACGA", "UCGA", "GC-A", "UGGA", "AGCU"]

pytestmark = quiet


@pytest.fixture(scope="module")
def family():
    with warnings.catch_warnings(action="ignore"):
        source = starter_model(FAMILY, ReadOptions(focus="TOY")).text
        return compile_model(source, FAMILY, focus="TOY", reweight=0.8).fit()


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    path = tmp_path_factory.mktemp("rna") / "rna.fasta"
    path.write_text("".join(f">{name}\n{row}\n" for name, row in zip(["f/5-8", *"abcd", "=e"], SEQUENCES, strict=True)))
    with warnings.catch_warnings(action="ignore"):
        return path, compile_model(SMALL, path, focus="f").fit(se=False)


def log_weight(fit, sequence):
    sites = [
        f"{site}={letter}".replace("-", '"-"') for site, letter in zip(["A5", "C6", "G7", "U8"], sequence, strict=True)
    ]
    weights = fit.params
    return sum(weights[f"h[{one}]"] for one in sites) + sum(weights[f"J[{a},{b}]"] for a, b in combinations(sites, 2))


def test_the_strongest_contacts_are_the_planted_ones(family):
    planted = runpy.run_path(str(EXAMPLES / "generate_family.py"))["CONTACTS"]
    lines = [line.split() for line in family.export("contacts").splitlines()]
    assert len(lines) == 32 * 31 // 2 and lines[0][:5] == ["11", "T", "12", "E", "0"]
    distant = sorted((line for line in lines if int(line[2]) - int(line[0]) >= 5), key=lambda line: -float(line[5]))
    assert {(int(line[0]), int(line[2])) for line in distant[:10]} == set(planted)
    summary = family.summary()
    assert "no other method is quick enough" in summary and "J[" not in summary and distant[0][5][:5] in summary
    assert codes(family) == ["distribution-unchecked"]


def test_a_large_fit_is_saved_in_four_bytes_a_weight(family, tmp_path):
    family.save(tmp_path / "fit.npz")
    opened = load_fit(tmp_path / "fit.npz")
    assert (tmp_path / "fit.npz").stat().st_size < 4.2 * len(family.theta)
    assert np.array_equal(opened.theta, family.theta) and opened.summary() == family.summary()


def test_a_score_is_the_norm_less_its_average_product(small):
    fit, norms = small[1], np.zeros((4, 4))
    for name, weight in fit.params.items():
        if name.startswith("J"):
            i, j = (int(part[1]) - 5 for part in name[2:].split(","))
            norms[i, j] = norms[j, i] = np.hypot(norms[i, j], weight)
    means = norms.sum(axis=0) / 3
    expected = (norms - np.outer(means, means) / means.mean())[np.triu_indices(4, 1)]
    assert [float(line.split()[5]) for line in fit.export("contacts").splitlines()] == pytest.approx(expected, abs=1e-6)


def test_a_mutations_effect_is_the_change_in_the_log_weight(small):
    fit = small[1]
    rows = list(csv.DictReader(io.StringIO(fit.export("mutations"))))
    assert len(rows) == 4 * 3 and rows[0]["mutant"] == "A5C"
    for row in rows:
        place = int(row["site"]) - 5
        mutant = "ACGU"[:place] + row["substitution"] + "ACGU"[place + 1 :]
        assert float(row["effect"]) == pytest.approx(log_weight(fit, mutant) - log_weight(fit, "ACGU"))


def test_each_sequence_gets_a_score(small, tmp_path, command):
    path, fit = small
    expected = np.array([log_weight(fit, sequence) for sequence in SEQUENCES])
    frame = fit.score_rows(path)
    assert frame["log_weight"].to_numpy() == pytest.approx(expected)
    assert frame["effect"].to_numpy() == pytest.approx(expected - expected[0])
    fit.save(tmp_path / "fit.npz")
    assert command("score", tmp_path / "fit.npz", path, "--rows").out.splitlines()[-1].startswith("'=e,")
    (tmp_path / "new.fasta").write_text(">odd\nACNU\n>good\nACGU\n")
    found = json.loads(command("score", tmp_path / "fit.npz", tmp_path / "new.fasta", "--rows", "--json").out)
    assert [row["effect"] for row in found["rows"]] == [None, pytest.approx(0)]
    assert [warning["code"] for warning in found["warnings"]] == ["unknown-letters", "rows-unanswered"]


def test_rows_of_any_model_get_a_score():
    model = compile_model("visible x[3] : spin\nhidden h : spin\nterm W = cross(x, h)")
    frame = model.with_params([0.5, 1, 2]).score_rows(np.array([[1, 1, -1], [1, 1, 1]]))
    assert frame["log_weight"].to_numpy() == pytest.approx(np.log(2 * np.cosh([0.5, 3.5])))


def test_exports_say_what_they_need(small):
    with pytest.raises(LpsdslError, match="--focus NAME"):
        compile_model(SMALL, small[0]).fit(se=False).export("mutations")
    with pytest.raises(LpsdslError, match="contacts need a model of pairs"):
        load_fit(EXAMPLES.parent / "tests" / "saved" / "visible.json").export("contacts")


@pytest.mark.parametrize(
    ("text", "domain"), [("ACGU", "rna"), ("ACGT", "potts {"), ("MKLV", "protein"), ("BJOZ", "potts")]
)
def test_the_starter_finds_the_alphabet_and_fits(tmp_path, text, domain):
    (tmp_path / "a.fa").write_text(f">a\n{text[:2]}\n>b\n{text[2:]}\n>c\n-{text[1]}\n")
    source = starter_model(tmp_path / "a.fa").text
    assert f"s[*] : {domain}" in source and compile_model(source, tmp_path / "a.fa").fit(se=False).nobs == 3
