"""Weights, strata and clusters, against sums taken row by row."""

import io
import tracemalloc
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from data.declaring import labels, read, read_rows

from lpsdsl.data import ReadOptions, blocks
from lpsdsl.data.sources.text import table as text
from lpsdsl.errors import DataError

RNG = np.random.default_rng(0)
SURVEY = pd.DataFrame(
    {
        "a": RNG.integers(0, 2, 200),
        "w": RNG.choice([0, 0.5, 1.125, 300], 200),
        "area": RNG.choice(["north", "south", "west"], 200),
        "b": RNG.integers(0, 2, 200),
        "unit": RNG.integers(1, 4, 200),
    }
)
DESIGN = {"weights": "w", "strata": "area", "cluster": "unit"}


def csv(frame):
    return io.StringIO(frame.to_csv(index=False))


def entries(patterns):
    design = patterns.design
    places = zip(patterns.rows.states[design.pattern].tolist(), design.stratum, design.cluster, strict=True)
    sums = zip(design.rows, design.weight, design.square, strict=True)
    return {(*row, stratum, cluster): values for (row, stratum, cluster), values in zip(places, sums, strict=True)}


@pytest.mark.parametrize("kind", ["frame", "text", "files", "arrays", "counts", "dask"])
def test_every_source_gives_the_sums_within_clusters(kind, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 256)
    monkeypatch.setattr(blocks, "UNMERGED_CELLS", 1)
    expected, weighed = defaultdict(lambda: np.zeros(3)), SURVEY[SURVEY.w > 0]
    for row in weighed.itertuples():
        stratum, w = ["north", "south", "west"].index(row.area), row.w / weighed.w.mean()
        expected[row.a, row.b, stratum, 3 * stratum + row.unit - 1] += 1, w, w * w
    if kind == "arrays":
        dataset = read(SURVEY[["a", "b"]].to_numpy(), **{option: SURVEY[name] for option, name in DESIGN.items()})
    elif kind == "counts":
        dataset = read(SURVEY.value_counts().reset_index(), counts="count", **DESIGN)
    elif kind == "dask":
        dataset = read(pytest.importorskip("dask.dataframe").from_pandas(SURVEY, npartitions=3), **DESIGN)
    else:
        parts = [csv(SURVEY[:70]), csv(SURVEY[:0]), csv(SURVEY[70:].astype({"unit": float}).iloc[:, ::-1])]
        dataset = read({"frame": SURVEY, "text": csv(SURVEY), "files": parts}[kind], **DESIGN)
    sums_read = entries(dataset.patterns)
    assert sums_read.keys() == expected.keys()
    assert all(np.allclose(sums_read[place], sums) for place, sums in expected.items())
    assert dataset.patterns.design.sizes.tolist() == [3, 3, 3]
    assert dataset.patterns.total == len(weighed) and not dataset.warnings


def test_without_clusters_rows_of_different_weights_stay_apart():
    dataset = read(csv(SURVEY.drop(columns="unit")), weights="w", strata="area")
    design, weighed = dataset.patterns.design, SURVEY[SURVEY.w > 0]
    assert labels(dataset) == ["a", "b"] and design.cluster is None
    assert sorted(design.rows) == sorted(weighed.value_counts(["a", "b", "area", "w"]))
    assert np.allclose(design.square * design.rows, design.weight**2)
    assert design.sizes.tolist() == SURVEY.area.value_counts().sort_index().tolist()


def test_a_cluster_that_is_emptied_was_still_drawn():
    frame = SURVEY.assign(w=SURVEY.w * (SURVEY.unit != 1), part=(SURVEY.unit != 2) & (SURVEY.area != "north"))
    design = read(frame, where={"part": True}, **DESIGN).patterns.design
    assert design.sizes.tolist() == [3, 3] and set(design.cluster) == {0, 1}


def test_clusters_keep_their_letter_case_and_rows_in_order_ignore_the_design():
    frame = {"a": [0, 1, 1], "who": ["xa", "xA", "xa"]}
    dataset = read(frame, cluster="who")
    assert dataset.patterns.design.sizes.tolist() == [2]
    assert read_rows(frame, dataset.variables, ReadOptions(cluster="who")).states.tolist() == [[0], [1], [1]]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("0,2,1\n1,-3,1", {"weights": "w"}, "line 3, column `w`: `-3` is not a weight"),
        ("0,2,1\n1,,1", {"weights": "w"}, "line 3, column `w`: an empty cell is not a weight"),
        (
            "0,2,1\n1,9,1",
            {"weights": "w", "na": ["w=9"]},
            "line 3, column `w`: `9`, which is named as missing, is not a",
        ),
        ("0,0,1\n1,0,1", {"weights": "w"}, "every weight in the stream is 0"),
        ("0,2,1\n1,3,NA", {"weights": "w", "cluster": "g"}, "line 3, column `g`: `NA` is missing, and --cluster"),
        ("0,1,1\n1,2,1\n1,1,7", {"cluster": "w", "strata": "g"}, "the stratum `7` has only one cluster"),
        ("0,1,1\n1,2,1", {"weights": "w", "cluster": "g"}, "has only one cluster"),
        ("0,1,1\n1,1,1", {"weights": "w", "counts": "w"}, "name the same column"),
        ("0,1,1\n1,1,1", {"weights": "wt"}, "no column `wt` to take the weights from"),
        ("0,1,1\n1,1,1", {"weights": [1, np.nan]}, "`weights` has nan for row 2"),
        ("0,1,1\n1,1,1", {"cluster": [1, None]}, "`cluster` has no value for row 2"),
        ("0,1,1\n1,1,1", {"cluster": [1]}, "`cluster` has 1 values, but the stream has 2 rows"),
    ],
)
def test_a_faulty_design_is_refused_with_its_place(body, options, message):
    with pytest.raises(DataError) as caught:
        read(io.StringIO(f"a,w,g\n{body}\n"), **options)
    assert message in str(caught.value)


def test_memory_follows_the_distinct_rows_within_clusters(saved, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 13)
    monkeypatch.setattr(blocks, "UNMERGED_CELLS", 1 << 12)
    peaks = []
    for rows in (4000, 16_000):
        path = saved("a,w,unit\n" + "".join(f"{i % 2},{1 + i / 7:.4f},{i % 5}\n" for i in range(rows)))
        tracemalloc.start()
        design = read(path, weights="w", cluster="unit").patterns.design
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert len(design.rows) == 10 and peaks[1] < 1.3 * peaks[0]


def test_a_long_file_of_distinct_weights_reads_as_its_frame_and_names_a_bad_one():
    rng = np.random.default_rng(1)
    long = SURVEY.sample(40_000, replace=True, random_state=0).assign(w=rng.uniform(1, 9, 40_000).round(5))
    from_text, from_frame = (read(source, **DESIGN).patterns for source in (csv(long), long))
    assert entries(from_text).keys() == entries(from_frame).keys()
    np.testing.assert_allclose(list(entries(from_text).values()), list(entries(from_frame).values()))
    for value, message in [(-2.5, "`-2.5` is not a weight"), (np.nan, "an empty cell is not a weight")]:
        long.iloc[30_000, 1] = value
        with pytest.raises(DataError, match=f"line 30002, column `w`: {message}"):
            read(csv(long), **DESIGN)


def test_a_long_survey_may_have_a_file_without_rows(limit):
    whole = read(SURVEY, **DESIGN).patterns
    limit(long_patterns=20)
    in_parts = read([csv(SURVEY[:0]), csv(SURVEY[:70]), csv(SURVEY[70:])], **DESIGN).patterns
    assert entries(in_parts).keys() == entries(whole).keys()
    assert in_parts.counts == pytest.approx(whole.counts)
