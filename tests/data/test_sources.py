"""One table gives one reading, whichever kind of file or frame holds it."""

import datetime
import io
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from data.declaring import codes, counted, frequencies, group, read, scalars

from lpsdsl.data import starter_model
from lpsdsl.data.sources import formats
from lpsdsl.errors import DataError
from lpsdsl.patterns import MISSING
from lpsdsl.schema import Domain

DAYS = [datetime.datetime(2020, 1, 1), datetime.datetime(2020, 1, 2, 9, 30), datetime.datetime(2020, 1, 1)]
WORDS = ("never", "sometimes", "often")


def workbook(path, hidden=(), **sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.remove(book.worksheets[0])
    book.active = len(hidden)
    book.save(path)
    return path


def everywhere(tmp_path, **columns):
    frame = pd.DataFrame(columns)
    frame.to_parquet(tmp_path / "t.parquet")
    sheet = workbook(tmp_path / "t.xlsx", data=[list(columns), *zip(*columns.values(), strict=True)])
    text = io.StringIO(frame.to_csv(index=False, sep=";"))
    return [columns, frame, pl.DataFrame(columns), tmp_path / "t.parquet", sheet, text]


def test_a_date_is_one_level_in_every_source(tmp_path):
    for source in [*everywhere(tmp_path, day=DAYS, a=[0, 1, 1]), {"day": np.array(DAYS, "M8[ns]")}]:
        levels = read(source, scalars("day", "categorical")).variables[0].domain.levels
        assert levels == ("2020-01-01", "2020-01-02 09:30:00"), source


def test_text_that_could_be_two_numbers_is_refused_in_every_source(tmp_path):
    for source in everywhere(tmp_path, a=[0, 1], n=["3.175", "12"]):
        with pytest.raises(DataError, match=r"could be 3175 or 3\.1750"):
            read(source, counts="n")
    for source in everywhere(tmp_path, a=[0, 1], n=[3.175, 12.0])[:-1]:
        assert read(source, counts="n").patterns.total == 15.175


def test_a_column_of_an_odd_type_is_read_or_refused_and_does_not_spoil_the_rest(tmp_path):
    months = pd.period_range("2020-01", periods=2, freq="M")
    frame = pd.DataFrame({"a": [0, 1], "month": months, "span": pd.interval_range(0, 2), "lists": [[1], [2, 3]]})
    frame.to_parquet(tmp_path / "t.parquet")
    for source in (frame, tmp_path / "t.parquet"):
        assert read(source, scalars("month", "categorical")).variables[0].domain.levels == ("2020-01", "2020-02")
        assert counted(read(source, scalars("a"))) == frequencies([[0], [1]])
        with pytest.raises(DataError, match="column `lists`"):
            read(source, scalars("lists"))


def test_hidden_sheets_are_passed_over_unless_asked_for(tmp_path):
    sheets = {"old": [["a"], [0]], "Wave 1": [["a"], [0], [1]], "Wave 2": [["a"], [0], [1], [1]]}
    path = workbook(tmp_path / "t.xlsx", hidden=["old"], **sheets)
    assert [read(path, sheet=sheet).patterns.total for sheet in (None, "wave 2", 3, "old")] == [2, 3, 3, 1]
    with pytest.raises(DataError, match="has no sheet `3rd`\n  its sheets are `old`, `Wave 1`"):
        read(path, sheet="3rd")
    with pytest.raises(DataError, match="--sheet is for spreadsheets"):
        read({"a": [0, 1]}, sheet="old")


@pytest.fixture(params=["sav", "dta"])
def labelled(request, tmp_path):
    import pyreadstat

    path = tmp_path / "survey"
    spss = request.param == "sav"
    frame = pd.DataFrame({"q": [2, 0, 1, 9 if spss else "a", 2], "sex": [1, 2, 2, 1, 1], "job": [3, 1, 2, 2, 3]})
    labels = {"q": dict(enumerate(WORDS)), "sex": {1: "m", 2: "f"}, "job": {1: "none", 2: "farm", 3: "desk"}}
    if spss:
        pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges={"q": [9]})
    else:
        pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"q": ["a"]})
    return path


def test_labels_their_order_and_declared_missing_values_are_read(labelled, monkeypatch):
    monkeypatch.setattr(formats, "BATCH_CELLS", 2)
    expected = frequencies([[2], [0], [1], [MISSING], [2]])
    for domain in ("categorical", range(3), list(WORDS), Domain("integer", ("1", "2", "3"), WORDS)):
        assert counted(read(labelled, scalars("q", domain))) == expected
    assert read(labelled, scalars("job", "categorical")).variables[0].domain.levels == ("none", "farm", "desk")
    assert [read(labelled, scalars("q", range(3)), where={"sex": sex}).patterns.total for sex in ("m", 1)] == [3, 3]
    text = starter_model(labelled).text
    assert "q : 0..2 {never, sometimes, often}" in text and "job : {none, farm, desk}" in text


def test_a_labelled_file_names_its_extra_and_its_damage(labelled, monkeypatch):
    labelled.write_bytes(labelled.read_bytes()[:200])
    with pytest.raises(DataError, match=r"cannot be read as an? S"):
        read(labelled)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(DataError, match="needs the `labelled` extra"):
        read(labelled)


def test_labelled_scores_read_words_and_numbers():
    domain = Domain("integer", ("1", "2", "3"), WORDS)
    assert counted(read({"q": ["Never", "often ", "3", ""]}, group(domain))) == frequencies([[0], [2], [2], [MISSING]])
    with pytest.raises(DataError, match="did you mean `often`"):
        read({"q": ["oftn"]}, group(domain))


@pytest.mark.parametrize("na", [["a=9"], ["A = 9.0"], {"a": 9}, ["a*=9"]])
def test_a_missing_code_may_hold_for_one_column(na):
    dataset = read({"a": [0, 9, 1], "pain": [9, 9, 0]}, scalars("a"), scalars("pain", range(10)), na=na)
    assert counted(dataset) == frequencies([[0, 9], [MISSING, 9], [1, 0]]) and not codes(dataset)


def test_a_missing_code_that_names_no_column_is_plain_text_and_a_likely_slip_is_pointed_out():
    assert counted(read({"a": ["0", "x=y", "1"]}, na=["x=y"])) == frequencies([[0], [MISSING], [1]])
    assert codes(read({"pain": [1, 9]}, group(range(10)), na=["pian=9"])) == ["unknown-column"]


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_a_sparse_matrix_is_read_in_batches(kind, monkeypatch):
    monkeypatch.setattr(formats, "BATCH_CELLS", 20)
    dense = np.random.default_rng(0).integers(0, 2, (30, 4))
    assert counted(read(kind(dense))) == frequencies(dense.tolist())


def test_a_quoted_line_is_no_comment_and_an_archive_may_hold_litter(saved):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("data/.DS_Store", "\0")
        archive.writestr("data/t.csv", 'note,a\n"see\n# 2 below",1\n"x",0\n')
    assert counted(read(saved(packed.getvalue()), scalars("a"))) == frequencies([[1], [0]])
