"""Variants that a model cannot see, and drawn sequences."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest

from lpsdsl import ModelError, compile_model

MODEL = "visible s[*] : protein\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 1)\n"


@pytest.fixture
def family(scratch, command):
    rows = np.random.default_rng(0).choice(list("ACDE"), (40, 4))
    Path("f.a2m").write_text(
        ">WT\nACdeDE\n" + "".join(f">s{i}\n{a}{b}..{c}{d}\n" for i, (a, b, c, d) in enumerate(rows))
    )
    Path("m.bm").write_text(MODEL)
    assert command("fit", "m.bm", "f.a2m", "--focus", "WT", "-o", "f.npz").status == 0


@pytest.mark.parametrize(("in_fit", "focus"), [(True, ("--focus", "WT")), (True, ()), (False, ("--focus", "WT"))])
def test_a_variant_at_a_site_outside_the_model_has_no_effect(family, command, in_fit, focus):
    if not in_fit:
        assert command("fit", "m.bm", "f.a2m", "-o", "f.npz").status == 0
    Path("v.a2m").write_text(">WT\nACdeDE\n>D3A\nACaeDE\n>A1C\nCCdeDE\n>both\nCCaeDE\n")
    run = command("score", "f.npz", "v.a2m", "--rows", *focus)
    effects = [row["effect"] for row in csv.DictReader(io.StringIO(run.out))]
    assert float(effects[0]) == 0 and float(effects[2]) != 0 and effects[1] == effects[3] == ""
    assert "No effect is given for D3A" in run.err


def test_sample_writes_the_same_rows_as_fasta(family, command):
    for name in ("x.fasta", "x.csv"):
        assert command("sample", "f.npz", "-n", 5, "--seed", 1, "-o", name).status == 0
    rows = [line.replace(",", "") for line in Path("x.csv").read_text().split()[1:]]
    assert Path("x.fasta").read_text() == "".join(f">sample{i}\n{row}\n" for i, row in enumerate(rows, 1))
    Path("spins.bm").write_text("visible x[2] : spin\nterm b = each(x)\nfix b = 0")
    assert "not single letters" in command("sample", "spins.bm", "-n", 5, "-o", "y.fa").err


def test_a_protein_too_large_is_refused_before_it_is_reweighted(tmp_path, monkeypatch):
    (tmp_path / "long.fa").write_text(f">a\n{'A' * 300}\n>b\n{'C' * 300}\n")
    monkeypatch.setattr("lpsdsl.parallel.memory.free_memory", lambda: 2e9)
    monkeypatch.setattr("lpsdsl.data.alignments.table.sequence_weights", None)
    with pytest.raises(ModelError, match="whose fit would need"):
        compile_model(MODEL, tmp_path / "long.fa", reweight=0.8)


def test_sample_says_how_well_a_fit_matches_its_family(scratch, command):
    rng = np.random.default_rng(0)
    letters = np.where(rng.random((300, 4)) < 0.6, rng.integers(4, size=(300, 1)), rng.integers(4, size=(300, 4)))
    Path("f.fa").write_text("".join(f">s{i}\n{''.join('ACGU'[a] for a in row)}\n" for i, row in enumerate(letters)))
    Path("m.bm").write_text(MODEL.replace("protein", "rna").replace("0, 1", "0, 0.07"))
    command("fit", "m.bm", "f.fa", "-o", "f.json")
    run = command("sample", "f.json", "-n", 30_000, "--seed", 0, "--json")
    drawn = np.array([["ACGU-".index(a) for a in row.values()] for row in json.loads(run.out)["rows"]])
    between = np.arange(20)[:, None] // 5 < np.arange(20) // 5
    data, model = (np.cov(np.eye(5)[rows].reshape(-1, 20).T)[between] for rows in (letters, drawn))
    expected = {"r": np.corrcoef(data, model)[0, 1], "slope": data @ model / (data @ data)}
    assert json.loads(run.out)["family"] == pytest.approx(expected, abs=0.05) and expected["slope"] < 0.8
    assert "--method mcmle" in run.err
    assert command("plot", "f.json", "--kind", "correlations", "-o", "c.png").status == 0
