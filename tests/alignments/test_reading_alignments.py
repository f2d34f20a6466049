import gzip

import numpy as np
import pytest
from fits import quiet

from lpsdsl import DataError, compile_model
from lpsdsl.data import ReadOptions, read_data
from lpsdsl.data.alignments.reweighting import sequence_weights
from lpsdsl.language import parse

MODEL = "visible s[*] : {}\nterm h = each(s)\nterm J = pairs(s)\nprior h, J ~ normal(0, 1)"
A2M = ">sp|P1|TOY/11-16 a note\nAC.dE-FG\n>b\nAC..-WFG\n>c\nGCk.EWF-\n>odd\nAX..E-FG\n"
CLEAN = ["AC-FG", "ACEFG", "GCEF-"]


@pytest.fixture
def read(tmp_path):
    def reading(content, domain="protein", **options):
        (tmp_path / "family").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(tmp_path / "family", parse(MODEL.format(domain)).declarations, ReadOptions(**options))

    return reading


def spelt(dataset):
    names = [(*variable.domain.levels, "?") for variable in dataset.variables]
    return sorted("".join(own[s] for own, s in zip(names, row, strict=True)) for row in dataset.patterns.rows.states)


@pytest.mark.parametrize(
    "content",
    [
        A2M,
        gzip.compress(A2M.encode()),
        "\ufeff" + A2M.replace("\n", "\r\n"),
        A2M.encode("utf-16"),
        "# a comment\n\n" + A2M.replace("AC.", "A\nC .").replace(">b", "\n>b").rstrip(),
        A2M.replace(".", ""),
    ],
    ids=["plain", "gzip", "windows", "utf-16", "wrapped", "a3m"],
)
@pytest.mark.parametrize("focus", ["TOY", "P1", "sp|P1|TOY", ">sp|P1|TOY/11-16 a note"])
@quiet
def test_the_focus_picks_and_numbers_the_sites(read, content, focus):
    dataset = read(content, focus=focus)
    assert [variable.label for variable in dataset.variables] == ["A11", "C12", "E14", "F15", "G16"]
    assert spelt(dataset) == CLEAN
    assert "3 of 4 sequences kept; 1 left out for letters that the model lacks (`X`)" in dataset.notes
    assert any("left out, as `sp|P1|TOY/11-16` has a gap" in note for note in dataset.notes)
    assert [warning.code for warning in dataset.warnings] == ["unknown-letters"]


def test_without_a_focus_only_inserts_are_left_out(read):
    assert spelt(read(A2M)) == ["AC-WFG", "ACE-FG", "GCEWF-"]


def test_rna_may_be_spelt_as_dna_and_in_lower_case(read):
    dataset = read(">a\nacgt\n>b\nac-u\n", "rna")
    assert spelt(dataset) == ["AC-U", "ACGU"] and "T is read as U" in dataset.notes


def test_an_ignored_gap_is_no_level(read):
    dataset = read(A2M, focus="TOY", ignore_gaps=True)
    assert spelt(dataset) == ["AC?FG", "ACEFG", "GCEF?"] and dataset.variables[0].domain.size == 20


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (">a\nACD\n>b\nACD\n>short one\nAC\n", {}, "line 5: the sequence `short` has 2 columns, but `a` has 3"),
        (">a\nACD\n>b\nACD\n>cut\n", {}, "the sequence `cut` has 0 columns"),
        (A2M, {"focus": "TOYY"}, "no sequence `TOYY` to focus on; did you mean `TOY`"),
        (">a/1-2\nAC\n>a/5-6\nAD\n", {"focus": "a"}, "2 sequences called `a`"),
        (">a\n--\n>b\nAC\n", {"focus": "a"}, "every column is left out"),
        (A2M, {"reweight": 80}, "such as 0.8, not 80"),
        (A2M, {"counts": "n"}, "but not --counts"),
        (A2M, {"domain": "rna"}, "every sequence"),
        (A2M, {"domain": "binary"}, "are not letters"),
        (A2M, {"domain": "categorical", "ignore_gaps": True}, "--ignore-gaps needs"),
        ("a,b\nA,C\n", {"reweight": 0.8}, "is no alignment"),
    ],
)
def test_errors_name_their_cause(read, content, options, message):
    with pytest.raises(DataError, match=message):
        read(content, **options)


def test_a_table_whose_first_name_begins_like_a_sequence(tmp_path):
    (tmp_path / "t.csv").write_text(">65,smokes\nno,yes\nyes,no\n")
    assert len(compile_model("visible x[*] : binary\nterm b = each(x)", tmp_path / "t.csv").param_names) == 2


def test_the_threshold_of_plmc_is_questioned(read):
    assert [warning.code for warning in read(">a\nAC\n>b\nAD\n", reweight=0.2).warnings] == ["low-identity"]


@pytest.mark.parametrize(("rows", "sites", "identity"), [(300, 10, 0.8), (140, 300, 0.9), (50, 5, 1.0), (1, 3, 0.5)])
def test_a_weight_is_one_over_the_number_of_neighbours(rows, sites, identity, limit):
    limit(memory=0.017)
    states = (np.random.default_rng(0).random((rows, sites)) < 0.6 * (1.01 - identity)).astype(np.int8)
    neighbours = ((states[:, None] == states).sum(axis=2) >= round(identity * sites, 6)).sum(axis=1)
    assert sequence_weights(states, identity) == pytest.approx(1 / neighbours)
