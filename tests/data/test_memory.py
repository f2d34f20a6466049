import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from data.declaring import counted, frequencies, group, labels, read, read_rows, scalars
from hypothesis import given, settings
from hypothesis import strategies as st

from lpsdsl.data import ReadOptions, reread_data, rows_to_frame, to_frame
from lpsdsl.errors import DataError
from lpsdsl.patterns import MISSING

BITS = np.random.default_rng(0).integers(0, 2, (200, 3))


@pytest.mark.parametrize(
    "source",
    [
        BITS,
        BITS.astype(np.int8),
        BITS.astype(np.uint64),
        (2 * BITS - 1).astype(np.int8),
        (2 * BITS - 1).astype(np.float32),
        BITS.astype(bool),
        np.asfortranarray(BITS.astype(float)),
        np.where(BITS, "Yes", "No"),
        BITS.astype(object),
        BITS.tolist(),
        [dict(zip("abc", row, strict=True)) for row in BITS.tolist()],
        dict(zip("abc", BITS.T, strict=True)),
        dict(zip("abc", (BITS.T == 1).tolist(), strict=True)),
        np.rec.fromarrays(BITS.T, names="a,b,c"),
        pd.DataFrame(BITS),
        pd.DataFrame(BITS, columns=list("abc")).astype({"a": "Int8", "b": "boolean", "c": "category"}),
        pd.DataFrame(np.where(BITS, "y", "n"), columns=list("abc")),
        pl.DataFrame(BITS, schema=list("abc")).cast({"a": pl.Boolean, "b": pl.Float32, "c": pl.String}),
        pl.DataFrame(np.where(BITS, "t", "f"), schema=list("abc")).cast(pl.Categorical).lazy(),
    ],
)
def test_every_container_gives_the_same_patterns(source):
    assert counted(read(source, group("spin"))) == frequencies(BITS.tolist())


@settings(derandomize=True, deadline=None, max_examples=70)
@given(
    seed=st.integers(0, 1000),
    rows=st.integers(1, 60),
    width=st.sampled_from([1, 2, 5, 24, 25, 53, 54, 70]),
    low=st.sampled_from([-100, -1, 0, 1, 5000]),
    size=st.sampled_from([2, 3, 9, 70, 127, 200]),
    dtype=st.sampled_from([np.int8, np.int16, np.int64, np.float32, np.float64]),
    weighted=st.booleans(),
)
def test_arrays_are_counted_as_a_dict_counts_them(seed, rows, width, low, size, dtype, weighted):
    rng = np.random.default_rng(seed)
    states = rng.integers(0, size, (8, width))[rng.integers(0, 8, rows)]
    array = (states + low).astype(np.int16 if dtype == np.int8 and low + size > 127 else dtype)
    if array.dtype.kind == "f":
        gaps = rng.random(array.shape) < 0.1
        array[gaps], states[gaps] = np.nan, MISSING
    array.flags.writeable = False
    counts = rng.integers(1, 9, rows) / 4 if weighted else None
    expected = {}
    for row, count in zip(map(tuple, states.tolist()), counts if weighted else [1] * rows, strict=True):
        expected[row] = expected.get(row, 0) + count

    dataset = read(array, group(range(low, low + size)), counts=counts)

    assert list(counted(dataset).items()) == sorted(expected.items())
    assert np.array_equal(read_rows(array, dataset.variables).states, states)


@pytest.mark.parametrize(
    "source",
    [
        {"a": [1, None, 0], "b": [float("nan"), "yes", "NA"]},
        pd.DataFrame({"a": pd.array([1, None, 0], "Int64"), "b": pd.Categorical([None, "yes", None])}),
        pd.DataFrame({"a": pd.array([True, None, False], "boolean"), "b": [None, "yes", None]}),
        pl.DataFrame({"a": [1, None, 0], "b": [float("nan"), 1.0, None]}),
        np.ma.array([[1, 7], [7, 1], [0, 7]], mask=[[0, 1], [1, 0], [0, 1]]),
        [[1, None], [None, 1], [0, None]],
    ],
)
def test_nulls_are_missing(source):
    assert counted(read(source)) == frequencies([(1, MISSING), (MISSING, 1), (0, MISSING)])


def test_an_array_goes_by_position_and_hidden_variables_take_no_column():
    dataset = read([[0, 1, 1, 0]], scalars("a"), scalars("h", role="hidden"), group(name="q"), scalars("z"))
    assert labels(dataset) == ["a", "h", "q1", "q2", "z"]
    assert counted(dataset) == {(0, MISSING, 1, 1, 0): 1}


def test_rows_do_not_share_memory_with_the_input():
    array = BITS.astype(np.int8)
    assert not np.shares_memory(read_rows(array, read(array).variables).states, array)


def test_arrays_need_neither_polars_nor_pandas():
    program = (
        "import sys, numpy; from lpsdsl.data import read_data; from lpsdsl.schema import *\n"
        "read_data(numpy.eye(3), [Declaration('visible', Domain('spin'), None, open_group='x')])\n"
        "print(sorted({'polars', 'pandas', 'dask'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


def test_a_dataset_can_be_pickled():
    dataset = read(BITS)
    copy = pickle.loads(pickle.dumps(dataset))
    assert (copy.variables, counted(copy)) == (dataset.variables, frequencies(BITS.tolist()))


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.array([[0, 1], [1, 99]]), {}, "the array, row 2, column 2: `99` is not a binary value"),
        (np.array([[0, 1], [1e-30, 1]]), {}, "row 2, column 1: `1e-30`"),
        (np.array([[0, np.inf]]), {}, "row 1, column 2: `inf`"),
        (np.zeros(3), {}, "two dimensions"),
        (np.zeros((0, 3)), {}, "no rows"),
        (np.zeros((3, 0)), {}, "0 columns"),
        ([], {}, "no rows"),
        ([[0, 1], [1]], {}, "row 2: 1 values, but the first row has 2"),
        ({"a": [0, 1], "b": [1]}, {}, "column `b` has 1 values, but `a` has 2"),
        ({"a": 1}, {}, "must be a list"),
        (None, {}, "cannot read data from `NoneType`"),
        (BITS, {"counts": [1, 2]}, "`counts` has 2 numbers, but the array has 200 rows"),
        ([[0], [1]], {"counts": [1, -2]}, "-2 for row 2"),
        ([[0], [1]], {"counts": [0, 0]}, "every count"),
    ],
)
def test_bad_input_is_named(source, options, message):
    with pytest.raises(DataError) as caught:
        read(source, **options)
    assert message in str(caught.value)


def test_a_written_frame_reads_back_to_the_same_states():
    source = {
        "a": ["No", "Yes", None],
        "code": ["007", "12", "007"],
        "score": [3, 1, 2],
        "age": [0.1, None, 1 / 3],
    }
    declarations = scalars("a"), scalars("code", "categorical"), scalars("score", range(1, 4))
    variables = read(source, *declarations, scalars("age", "real", "given")).variables
    rows = read_rows(source, variables)

    frame = rows_to_frame(rows, variables, range(4))

    assert frame.to_dict(as_series=False) == source
    assert np.array_equal(read_rows(frame, variables).states, rows.states)
    assert to_frame({"a": np.arange(2), "b": ["x", None]}).rows() == [(0, "x"), (1, None)]


def test_other_data_is_read_by_name_and_keeps_the_levels():
    variables = read({"a": [0, 1], "c": ["u", "v"]}, scalars("a"), scalars("c", "categorical", "given")).variables
    again = reread_data({"c": ["v"], "other": [5], "a": ["yes"]}, variables, ReadOptions())
    assert counted(again) == {(1, 1): 1}
    assert again.variables[0].spelling == ("no", "yes")
    assert read_rows({"c": ["v", "u"]}, variables, absent=["visible"]).states.tolist() == [[-1, 1], [-1, 0]]
    with pytest.raises(DataError, match="`w` is not one of `u`, `v`"):
        reread_data({"a": [0], "c": ["w"]}, variables)
    with pytest.raises(DataError, match="no column `a`"):
        reread_data({"c": ["v"]}, variables)
