"""What a survey's values mean: each export must read as its clean twin does."""

import io
import shlex
from dataclasses import asdict
from datetime import date

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from data.declaring import codes, counted

from lpsdsl import DataError, ModelError, compile_model, load_fit
from lpsdsl.data import ReadOptions, read_data, short_table, starter_model
from lpsdsl.data.cells import key
from lpsdsl.language import parse

N, RNG = 300, np.random.default_rng(0)
SCORES = pd.DataFrame(
    np.digitize(RNG.normal(size=(N, 1)) + RNG.normal(size=(N, 3)), [-1.2, -0.4, 0.4, 1.2]) + 1, columns=list("abc")
)
BOXES = pd.DataFrame((RNG.random((N, 3)) < 0.5).astype(int), columns=["tea", "milk", "oat drink"])
GONE, GAPS = RNG.random(N) < 0.2, RNG.random((N, 3)) < 0.1
WORDS = dict(enumerate(["Never", "Rarely", "Sometimes", "Often", "Always"], 1))


def csv(frame):
    return io.StringIO(frame.to_csv(index=False))


def as_init_reads(source):
    starter = starter_model(source)
    return read_data(source, parse(starter.text).declarations, starter.options), starter


def meaning(source):
    dataset = as_init_reads(source)[0]
    return [v.domain.values for v in dataset.variables], counted(dataset)


def read(model, source, **options):
    return read_data(source, parse(model).declarations, ReadOptions(**options))


def sav(folder, frame, **about):
    pyreadstat.write_sav(frame, str(folder / "d.sav"), **about)
    return folder / "d.sav"


TICKS = BOXES.replace({0: "", 1: "x"})
LISTS = BOXES.apply(lambda row: ";".join(row.index[row == 1]), axis=1)
SKIPPED = BOXES.mask(np.c_[GONE, GONE, GONE])
ZEROED = SKIPPED.fillna(0).astype(int)
LAST = SCORES[["a"]].mask(GONE[:, None])
TWINS = {
    "words among numbers": (SCORES.astype(str).mask(GAPS, "-"), SCORES.mask(GAPS)),
    "a label among words": (SCORES.replace(WORDS).mask(GAPS, "Weiß nicht"), SCORES.mask(GAPS)),
    "another word beside a scale": (SCORES.replace(WORDS).mask(GAPS, "Who cares"), SCORES.mask(GAPS)),
    "a gap": (SCORES.mask(GAPS, 99), SCORES.mask(GAPS)),
    "together across items": (SCORES.mask(GAPS | GONE[:, None], 6), SCORES.mask(GAPS | GONE[:, None])),
    "a total": (SCORES.assign(phq=SCORES.sum(axis=1)), SCORES),
    "a mean": (SCORES.assign(m=SCORES.a / 2 + SCORES.b / 2), SCORES),
    "a reversed copy": (SCORES.assign(a_r=6 - SCORES.a), SCORES),
    "a parent": (BOXES.add_prefix("drink/").assign(drink=LISTS), BOXES),
    "a list": (pd.DataFrame({"drinks": LISTS, "a": SCORES.a}), BOXES[sorted(BOXES)].join(SCORES.a)),
    "not asked": (TICKS.mask(np.c_[GONE, GONE, GONE], "N/A").join(SCORES.a), SKIPPED.join(SCORES.a)),
    "a box for no answer": (ZEROED.assign(refused=GONE * 1).add_prefix("Q4_"), SKIPPED),
    "blank where the rest is missing": (
        ZEROED.replace({0: "", 1: "x"}).join(LAST).assign(z=SCORES.b),
        SKIPPED.join(LAST).assign(z=SCORES.b),
    ),
    "zero where the rest is missing": (ZEROED.join(LAST), SKIPPED.join(LAST)),
    "a status alone": (ZEROED.add_prefix("q___").assign(form_complete=2 - 2 * GONE), SKIPPED),
    "a repeated name": (SCORES.set_axis(list("abb"), axis=1), SCORES),
    "SAS's zero": ((SCORES - 1.0).replace(0, 16.0**-65), SCORES - 1),
}


@pytest.mark.parametrize("name", TWINS)
def test_an_export_reads_as_its_clean_twin(name):
    export, clean = TWINS[name]
    expected = clean.sub(clean.min()).fillna(-1).astype(int).value_counts().to_dict()
    assert meaning(csv(export)) == ([tuple(range(int(c.min()), int(c.max()) + 1)) for _, c in clean.items()], expected)


def test_answers_that_only_look_odd_are_kept():
    follow_up = SCORES.a.where(BOXES.tea == 1)
    straight = SCORES.mask(np.c_[GONE, GONE, GONE], 5)
    for frame in (BOXES.assign(cups=follow_up), straight, SCORES.astype(str).replace({"5": "5+"})):
        dataset, starter = as_init_reads(csv(frame))
        assert len(dataset.variables) == frame.shape[1] and "    missing" not in starter.text


def test_a_repeated_name_cannot_stand_for_one_variable():
    with pytest.raises(DataError, match=r"(?s)more than once \(columns 1 and 3\).*`a \(1\)`"):
        read("visible a : binary\nterm b = a", io.StringIO("a,b,a\n0,1,1\n1,0,1\n"))


def test_a_word_that_no_row_has_keeps_its_place():
    assert meaning(csv(SCORES.replace({3: 2}).replace(WORDS)))[0] == [(1, 2, 3, 4, 5)] * 3


def test_the_saved_fit_keeps_the_codebook(tmp_path):
    export, clean = TWINS["zero where the rest is missing"]
    export = export.assign(b=SCORES.b.mask(GAPS[:, 0] & ~GONE, 9))
    fit = compile_model(starter_model(export).text, export).fit(method="mle")
    fit.save(tmp_path / "fit.json")
    opened = load_fit(tmp_path / "fit.json")
    assert (
        opened.score(export)
        == pytest.approx(fit.llf / N)
        == opened.score(clean.assign(b=SCORES.b.mask(GAPS[:, 0] & ~GONE)))
    )
    assert len(opened.predict(export.drop(columns="a"))) == N


def test_a_fit_splits_new_data_unasked_and_knows_options_that_it_lacks():
    frame = pd.DataFrame({"drinks": LISTS})
    fit = compile_model("visible x[*] : binary\nterm b = each(x)", frame, split="drinks").fit(method="mle")
    shares = BOXES.mean()
    assert fit.score({"drinks": ["oat drink"]}) == pytest.approx(np.log(abs([1, 1, 0] - shares)).sum())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("visible x : 1..9 missing 9", "of the domain too"),
        ("hidden x : binary missing 9", "reads no column"),
        ("visible x : 1..3 missing if a == 1", "tick boxes"),
        ("visible x : binary missing if a > 1", "with =="),
        ("visible x : binary missing f(9)", "names, numbers"),
    ],
)
def test_mistakes_in_the_clause(line, cause):
    with pytest.raises(ModelError, match=cause):
        parse(line)


def test_missing_is_free_as_a_name_and_goes_before_or_after_from():
    for text in (
        'visible missing : binary missing -9, DK from "v"',
        'visible missing : binary from "v"\n  missing -9, DK',
    ):
        assert counted(read(text + "\nterm b = missing", {"v": [0, 1, -9, "dk"]})) == {(-1,): 2, (0,): 1, (1,): 1}
    with pytest.raises(DataError, match="no column `w` for `missing if`"):
        read("visible v : binary missing if w == 0\nterm b = v", {"v": [0, 1]})


def test_labelled_non_answers_are_missing_and_a_model_that_scores_one_is_told(tmp_path):
    labels = dict(enumerate(["Calm", "Slight", "Marked", "Heavy", "Crushing", "Don't know"], 1))
    scores = SCORES.assign(a=SCORES.a.replace({3: 2}))
    about = {"variable_value_labels": dict.fromkeys("abc", labels), "variable_measure": dict.fromkeys("abc", "ordinal")}
    path = sav(tmp_path, scores.mask(GAPS, 6), column_labels=["How do you sleep?", "", ""], **about)
    dataset, starter = as_init_reads(path)
    assert counted(dataset) == (scores.mask(GAPS, 0) - 1).value_counts().to_dict() and not starter.warnings
    assert (
        "How do you sleep?" in starter.reading[0]
        and f"Marked: 0  Heavy: {(scores.a[~GAPS[:, 0]] == 4).sum()}" in starter.text
    )
    (warning,) = read("visible x[*] : 1..6\nterm b = each(x)", path).warnings
    advice = warning.message.split("`")[-2]
    assert counted(read(f"visible x[*] : 1..5 {advice}\nterm b = each(x)", path)) == counted(dataset)


@pytest.mark.parametrize("labels", [["0", "1", "2"], ["0", "1", "2+"], ["3", "2", "1"]])
def test_labels_that_are_numbers_never_merge_two_levels(tmp_path, labels):
    kids = pd.DataFrame({"kids": [1, 2, 2, 3, 3, 3] * 5, "b": [0, 1] * 15})
    path = sav(tmp_path, kids, variable_value_labels={"kids": dict(enumerate(labels, 1))})
    assert len(compile_model(starter_model(path).text, path).param_names) == 4
    model = "visible kids : 1..3\nterm b = kids"
    if labels[0] == "3":
        with pytest.raises(DataError, match="one level by its label and another by its code"):
            read(model, path)
        model = model.replace("3", '3 {"3", "2", "1"}')
    assert counted(read(model, path)) == {(0,): 5, (1,): 10, (2,): 15}
    with pytest.raises(DataError, match=r"also a code itself\n.* `1 \(\d\)`"):
        read("visible b : binary\nterm t = b", path, where={"kids": "1"})
    with pytest.raises(DataError, match="also a code itself"):
        read("visible b : binary\nterm t = b", path, where={"kids!=1": [], "kids!=9": []})
    assert read("visible b : binary\nterm t = b", path, where={"kids": f"{labels[1]} (2)"}).patterns.total == 10


def test_f_is_not_false_where_it_stands_beside_m(tmp_path):
    both, about = pd.DataFrame({"sex": [0, 1, 1, 1]}), {"variable_value_labels": {"sex": {0: "M", 1: "F"}}}
    fit = compile_model("visible sex : binary\nterm b = sex", sav(tmp_path, both, **about)).fit(method="mle")
    assert fit.score(sav(tmp_path, both[1:], **about)) == pytest.approx(np.log(0.75)) == fit.score({"sex": ["F"]})


def test_numbers_are_equal_as_people_mean_them():
    assert key(repr(float(np.float32(0.1)))) == key("0.100000001") == key("0.1") and key(repr(0.1 + 0.2)) == key("0.3")
    assert len({key(text) for text in ("0.1", "0.1000001", "0.123456789", "123456789", "1e-70", "0")}) == 6


@pytest.mark.parametrize(
    ("cells", "levels"), [(["AS", "EU", "NA"], 3), (["AA", "AG", "NA"], 2), (["EU", "Asia", "NA"], 2)]
)
def test_na_is_a_level_among_two_letter_codes(cells, levels):
    dataset = read("visible v : categorical\nterm b = each(v)", {"v": cells})
    assert dataset.variables[0].domain.size == levels and codes(dataset) == ["guessed"] * (levels - 2)
    assert read("visible v : categorical missing NA\nterm b = each(v)", {"v": cells}).variables[0].domain.size == 2


def test_the_design_is_read_from_labels_and_from_the_files_weight(tmp_path):
    frame = pd.DataFrame(
        {"note": "a long text here", "v1": RNG.uniform(1, 9, N), "v2": np.arange(N) // 10, "v3": np.arange(N) // 100}
    )
    labels = ["", "", "Primary sampling unit", "Sample strata for errors", "", "", ""]
    path = sav(tmp_path, frame.join(SCORES), column_labels=labels)
    content = path.read_bytes()
    path.write_bytes(content[:76] + (3).to_bytes(4, "little") + content[80:])
    dataset, starter = as_init_reads(path)
    assert shlex.split(starter.command)[4:] == ["--weights", "v1", "--cluster", "v2", "--strata", "v3"]
    assert len(dataset.variables) == 3
    assert codes(read("visible a : 1..5\nterm b = a", path)) == ["unread-weights"]


def test_an_identifier_is_known_by_how_it_repeats():
    long = SCORES.assign(code=np.arange(N) // 4 * 37, visit=np.arange(N) % 4).sample(frac=1, random_state=0)
    dataset, starter = as_init_reads(long)
    assert starter.options.cluster == "code" and [v.label for v in dataset.variables] == list("abc")
    ages = SCORES.assign(age=np.sort(RNG.integers(20, 70, N)))
    assert not any(asdict(starter_model(ages).options).values())


@pytest.mark.parametrize("writer", ["write_xport", "write_por"])
def test_sas_and_portable_files(tmp_path, writer):
    getattr(pyreadstat, writer)(SCORES - 1.0, str(tmp_path / "d"))
    assert meaning(tmp_path / "d") == meaning(SCORES - 1)


def test_a_date_beyond_the_calendar_spoils_nothing(tmp_path):
    path = sav(tmp_path, SCORES.assign(day=np.where(GONE, 9e11, 1.3e10)), variable_format={"day": "DATE11"})
    assert len(as_init_reads(path)[0].variables) >= 3
    assert (
        read(
            "visible day : categorical\nterm b = each(day)",
            sav(tmp_path, pd.DataFrame({"day": [date(2020, 1, 2), date(2021, 1, 2)]})),
        )
        .variables[0]
        .domain.levels[0]
        == "2020-01-02"
    )


def test_three_header_rows_are_no_guess_and_give_the_questions():
    top = "Q1,Q2,Status\nHow are you?,And now?,Status\n" + ",".join(f'"{{""ImportId"":""{k}""}}"' for k in "abc") + "\n"
    starter = starter_model(io.StringIO(top + SCORES.assign(c=0).to_csv(index=False, header=False)))
    assert not starter.warnings and starter.reading[0] == "Q1  How are you?"


SEQUENCES = ["".join(letters) for letters in RNG.choice(list("ACDEFGHIKL-"), (20, 8))]
FASTA = "".join(f">s{i}\n{text}\n" for i, text in enumerate(SEQUENCES))
HALVES = ["".join(f"s{i}  {text[k : k + 4]}\n" for i, text in enumerate(SEQUENCES)) for k in (0, 4)]
ALIGNMENTS = {
    "bare lines": "\r\n".join(SEQUENCES),
    "Stockholm": f"# STOCKHOLM 1.0\n#=GF ID x\n{HALVES[0]}#=GC RF xxxx\n\n{HALVES[1]}//\n",
    "Clustal": f"CLUSTAL O(1.2.4) multiple sequence alignment\n\n{HALVES[0]}    *: .\n\n"
    + HALVES[1].replace("\n", "\t8\n"),
    "ColabFold": "#8\t1\n" + FASTA.replace(">s9\n", "\0>s9\n") + "\0",
    "HH-suite": ">ss_pred\nCHHHCEEC\n>ss_conf\n97885369\n" + FASTA,
    "padded inserts": "".join(f">s{i}\n{text[:3]}{'-k'[i % 2]}{text[3:]}\n" for i, text in enumerate(SEQUENCES)),
}


@pytest.mark.parametrize("name", ALIGNMENTS)
def test_every_format_of_alignment_gives_the_same_sequences(name):
    model = "visible s[*] : protein\nterm h = each(s)"
    assert counted(read(model, io.StringIO(ALIGNMENTS[name]))) == counted(read(model, io.StringIO(FASTA)))


@pytest.mark.parametrize(
    "text",
    [
        "sep=;\nfrom;to\nA;b\nb;c\n",
        "My graph\n\nfrom,to,weight\na,b,1\nb,c,2\n",
        '"","from","to"\n"1","a","b"\n"2","b","c"\n',
    ],
)
def test_lists_of_edges_are_read_as_data_is(tmp_path, text):
    (tmp_path / "e.csv").write_text(text)
    (tmp_path / "m.bm").write_text('visible a, b, c : binary\nterm J = edges("e.csv")')
    assert compile_model(tmp_path / "m.bm").param_names == ["J[a,b]", "J[b,c]"]
    assert short_table(tmp_path / "e.csv")[0][1][:2] == ["from", "to"]


@pytest.mark.parametrize("stray", ["149", "(9)"])
def test_one_stray_value_among_scores_is_named_and_the_advice_restores_the_scale(stray):
    frame = SCORES.astype(str).assign(a=SCORES["a"].astype(str).mask(GONE, stray))
    (warning,) = starter_model(csv(frame)).warnings
    option = shlex.split(warning.message.partition("--na ")[2].partition(";")[0])
    advised, clean = starter_model(csv(frame), ReadOptions(na=option)), csv(SCORES.assign(a=SCORES["a"].mask(GONE)))
    assert not advised.warnings and advised.reading == starter_model(clean).reading
