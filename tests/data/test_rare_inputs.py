"""Sources, values and faults that few tables have."""

import datetime
import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from data.declaring import codes, counted, group, read, scalars

from lpsdsl import DataError, compile_model
from lpsdsl.data import ReadOptions, starter_model

ALIGNED = ">a\nAC\n>b\nCA\n"
SITES = "visible s[*] : potts\nterm h = each(s)\nprior h ~ normal(0, 1)\n"


def source(data):
    return io.StringIO(data) if isinstance(data, str) else data


def closed():
    (stream := io.StringIO()).close()
    return stream


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("a\n0\n", {"array": "x"}, "--array is for .mat"),
        (np.zeros((2, 2)), {"axes": "trials,rows,columns"}, "does not have the axes"),
        (closed(), {}, "it is closed"),
        (scipy.sparse.coo_array([1, 0]), {}, "data has two dimensions"),
        ([[0, [1]], [1, 0]], {}, "a list in a cell"),
        ("a,b\n0," + "x" * 140_000 + "\n", {}, "a cell is longer than 131,072"),
        ({"a": [f"o{i};p" for i in range(1001)]}, {"split": ["a"]}, "more than 1,000 options"),
        ([[0.5, -1]], {"bin": 1}, "unit 1: -1 is not a time"),
        ([[], []], {"bin": 1}, "has no spikes"),
        ("unit,time\n1,0.5\n,2.5\n", {"bin": 1}, "line 3, column `unit`: an empty cell is missing"),
        ("a,n\n0,9\n1,many\n", {"fpc": "n"}, "line 3, column `n`: `many` is not a finite number"),
        (ALIGNED, {"focus": 1}, "--focus takes the name"),
        (">ss_pred\nCCH\n", {}, "holds no sequence"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_fault_is_named(data, options, message):
    with pytest.raises(DataError, match=message):
        read(source(data), **options)


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("time\n" + SITES, ALIGNED, "whose sequences are not in time"),
        (SITES + "require s[1] == s[2]\nfix h = 0", ">a\nAA\n>b\nCC\n>c\nAC\n", "line 5: this row"),
        ("visible a : categorical\nterm b = a", "a,c\nNA,1\n", "so it has no levels"),
        ("visible a : categorical\nterm b = a", "a\n" + "".join(f"v{i}\n" for i in range(4100)), "more than 1,000"),
    ],
    ids=lambda value: value[:20],
)
def test_data_that_does_not_suit_the_model_is_refused(model, data, message):
    with pytest.raises(DataError, match=message):
        compile_model(model, source(data))


@pytest.mark.parametrize(
    "data",
    [
        pd.Series([0, 1, 1], name="a"),
        pl.Series("a", [0, 1, 1]),
        pa.table({"a": [0, 1, 1]}),
        {"a": [Decimal(0), Decimal("1.0"), Decimal(1)]},
        "a\r\r\n0\r\r\n1\r\r\n1\r\r\n",
        "a\nfalse\ntrue\ntrue\n",
    ],
    ids=lambda data: type(data).__name__,
)
def test_one_column_is_read_from_any_source(data):
    assert counted(read(source(data), scalars("a", range(2)))) == {(0,): 1, (1,): 2}


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        ([".py", ".c", ".h"], (".c", ".h", ".py")),
        ([datetime.timedelta(hours=2), datetime.timedelta(hours=1)], ("1:00:00", "2:00:00")),
    ],
)
def test_levels_that_only_resemble_codes_or_numbers(cells, levels):
    assert read({"a": cells}, group("categorical")).variables[0].domain.levels == levels


@pytest.mark.parametrize(
    ("text", "numbers"), [("1,000,000|1,234", [1234, 1e6]), ("1.234|1e3", [1.234, 1000])], ids=["grouped", "decimal"]
)
def test_other_cells_tell_what_a_mark_means(text, numbers):
    rows = "a\tdose\n" + "".join(f"1\t{cell}\n" for cell in text.split("|"))
    assert read(source(rows), scalars("a"), scalars("dose", "real", "given")).patterns.rows.reals[1].tolist() == numbers


def test_a_separator_need_not_be_ascii():
    assert counted(read(source("a¦b\n0¦1\n0¦1\n"), sep="¦")) == {(0, 1): 2}


def test_a_focus_that_is_left_out_or_is_another_is_reported():
    model = compile_model(SITES.replace("potts", "potts {A, C}"), source(ALIGNED * 9), focus="a")
    with pytest.warns(UserWarning, match="other-focus"):
        model.fit(source(ALIGNED * 9), focus="b", method="mle")
    assert codes(read(source(">x\nAX\n" + ALIGNED * 9), group(["A", "C"]), focus="x")) == ["unknown-letters"]


COIN = np.random.default_rng(0).integers(2, size=60)
THIRDS = np.random.default_rng(1).integers(3, size=60)
ORDERED = pd.Categorical.from_codes(THIRDS, ["small", "fair", "big"], ordered=True)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"v": [None] * 60}, "as it is empty: `v`"),
        ({"total": THIRDS}, "looks like a sum of other columns"),
        ({"v": np.where(THIRDS, ">=40", "<40")}, 'binary {"<40", ">=40"}'),
        ({"v": np.array(["no", "yes", "1"])[THIRDS]}, "visible v : binary\n"),
        ({"pweight": 1 + THIRDS / 3, "finalwt": 2 + THIRDS / 3}, "but so could be `finalwt`"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_init_on_a_rare_column(columns, words):
    assert words in starter_model({"coin": COIN, **columns}).text


def test_init_keeps_the_order_of_categories_in_parquet_and_in_dask(tmp_path):
    import dask.dataframe as dd

    frame = pd.DataFrame({"coin": COIN, "size": ORDERED})
    frame.to_parquet(path := tmp_path / "d.parquet")
    for data in (path, dd.from_pandas(frame, npartitions=2)):
        assert "1..3 {small, fair, big}" in starter_model(data).text


def test_init_finds_the_columns_of_a_further_file_by_name():
    frame = pd.DataFrame({"coin": COIN, "v": THIRDS})
    files = [source(part.to_csv(index=False)) for part in (frame[frame.v < 2], frame[frame.v == 2][["v", "coin"]])]
    starter = starter_model(files, ReadOptions(header=True))
    assert starter.reading == starter_model(frame).reading and starter.command.endswith("--header")
