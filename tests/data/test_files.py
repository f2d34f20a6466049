import bz2
import gzip
import io
import lzma
import pickle
import sys
import tracemalloc
import zipfile
from contextlib import contextmanager

import numpy as np
import pandas as pd
import polars as pl
import pytest
from data.declaring import counted, frequencies, group, labels, read, read_rows, scalars

from lpsdsl import progress
from lpsdsl.data import ReadOptions, blocks, read_data
from lpsdsl.data.sources import content, formats
from lpsdsl.data.sources.text import table as text
from lpsdsl.errors import DataError

BITS = np.random.default_rng(1).integers(0, 2, (300, 3))
FRAME = pd.DataFrame(BITS, columns=list("abc"))
CSV = FRAME.to_csv(index=False).encode()
EXPECTED = frequencies(BITS.tolist())


def zipped(*members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, member in enumerate(members):
            archive.writestr(f"{number}.csv", member)
    return buffer.getvalue()


def written(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


FILES = {
    "gzip": lambda: gzip.compress(CSV),
    "bzip2": lambda: bz2.compress(CSV),
    "xz": lambda: lzma.compress(CSV),
    "zip": lambda: zipped(CSV),
    "parquet": lambda: written(pl.DataFrame(BITS, schema=list("abc")).write_parquet),
    "parquet with an index": lambda: written(FRAME.set_index(np.arange(300) ** 2).to_parquet),
    "npy": lambda: written(lambda file: np.save(file, BITS)),
    "npy in gzip": lambda: gzip.compress(written(lambda file: np.save(file, BITS > 0))),
    "xlsx": lambda: written(FRAME.astype({"b": bool}).to_excel),
    "xlsx away from the corner": lambda: written(lambda f: FRAME.to_excel(f, index=False, startrow=2, startcol=1)),
    "savetxt": lambda: written(lambda file: np.savetxt(file, 2.0 * BITS - 1, header="a b c")),
}


@pytest.mark.parametrize("kind", FILES)
def test_formats_are_told_by_content(saved, kind, monkeypatch):
    monkeypatch.setattr(formats, "BATCH_CELLS", 200)
    assert counted(read(saved(FILES[kind](), "odd [name]*.dat"))) == EXPECTED


def test_a_spreadsheet_keeps_its_numbers_exact(saved):
    path = saved(written(lambda f: pd.DataFrame({"a": [0, 1], "dose": [1e-12, 0.123456789012]}).to_excel(f)))
    dataset = read(path, scalars("a"), scalars("dose", "real", "given"))
    assert dataset.patterns.rows.reals[1].tolist() == [1e-12, 0.123456789012]


@pytest.mark.parametrize("in_memory", [100, 1 << 20])
def test_standard_input_can_be_read_twice(monkeypatch, in_memory):
    monkeypatch.setattr(content, "KEPT_IN_MEMORY", in_memory)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CSV))))
    assert counted(read("-")) == counted(read("-")) == EXPECTED


def test_an_open_stream_is_left_where_it_was():
    stream = io.StringIO(CSV.decode())
    assert counted(read(stream)) == counted(read(stream)) == EXPECTED


def test_files_are_stacked_by_name_through_any_mapper(saved):
    paths = [
        saved("a,c,n\n0,red,2\n1,red,0.5\n", "1.csv"),
        saved("n;other;C;a\n3;x;blue;1\n1;x;red;0\n", "2.csv"),
        saved("1,green,4\n", "3.csv"),
    ]

    def across_processes(function, requests):
        return [pickle.loads(pickle.dumps(function(r))) for r in pickle.loads(pickle.dumps(requests))]

    declarations = [scalars("a"), scalars("c", "categorical")]
    dataset = read_data(paths[:2], declarations, ReadOptions(counts="n"), mapper=across_processes)
    assert dataset.variables[1].domain.levels == ("blue", "red")
    assert counted(dataset) == {(0, 1): 3, (1, 1): 0.5, (1, 0): 3}
    assert counted(read([paths[0], paths[2]], *declarations, counts="n"))[1, 0] == 4
    with pytest.raises(DataError, match=r"4\.csv has no column `c`"):
        read([paths[0], saved("a,n\n1,1\n", "4.csv")], *declarations, counts="n")
    with pytest.raises(DataError, match=r"5\.csv, line 3, column `a`: `7`"):
        read([paths[0], saved("c,a,n\nred,1,1\nred,7,1\n", "5.csv")], *declarations, counts="n")


def test_a_dask_frame_is_counted_by_partition():
    import dask.dataframe as dd

    frame = dd.from_pandas(FRAME.assign(n=2.0), npartitions=3)
    dataset = read(frame, counts="n")
    assert counted(dataset) == {row: 2 * count for row, count in EXPECTED.items()}
    assert np.array_equal(read_rows(frame, dataset.variables).states, BITS)
    with pytest.raises(DataError, match="row 251, column `n`: `-1`"):
        read(dd.from_pandas(FRAME.assign(n=[1] * 250 + [-1] * 50), npartitions=3), counts="n")


def test_memory_follows_patterns_and_progress_is_reported(saved, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 1 << 15)
    monkeypatch.setattr(blocks, "UNMERGED_CELLS", 1 << 15)
    monkeypatch.setattr(content, "WORTH_A_BAR", 0)
    steps, peaks = [], []

    @contextmanager
    def display(description, total):
        yield lambda amount: steps.append(amount / total)

    for copies in (100, 1000):
        path = saved(CSV + CSV.partition(b"\n")[2] * (copies - 1))
        tracemalloc.start()
        with progress.shown_on(display):
            dataset = read(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert counted(dataset) == {row: copies * count for row, count in EXPECTED.items()}
    assert peaks[1] < 1.2 * peaks[0]
    assert sum(steps) == pytest.approx(2)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "is empty"),
        (b"a,b\n", "has no rows"),
        (gzip.compress(CSV * 50)[:-30], "the gzip file is cut off"),
        (gzip.compress(CSV)[:-8] + bytes(8), "the gzip file is damaged"),
        (zipped(CSV, CSV), "holds 2 files"),
        (b"PAR1\x15\x04" + bytes(50), "cannot be read as Parquet"),
        (written(lambda file: np.save(file, BITS))[:-40], "cannot be read as a numpy array"),
        (written(lambda file: np.save(file, np.array([[{}]]))), "cannot be read as a numpy array"),
        (b"\xd0\xcf\x11\xe0" + bytes(50), "cannot be read as a spreadsheet"),
        (b"$FL2@(#) SPSS", "cannot be read as an SPSS file"),
        (b'[{"a": 1}]', "is JSON"),
        (b"\x7fELF\x02\x01\x01" + bytes(40), "line 1: this is not text"),
        (b"a\n" + b"x" * 4_100_000, "line 2: a line may have at most 4,000,000 bytes"),
        (b"0," * 100_001 + b"0\n", "the limit is 100,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files_are_explained(saved, body, message):
    with pytest.raises(DataError) as caught:
        read(saved(body))
    assert message in str(caught.value)


def test_a_wrong_path_is_explained(saved):
    path = saved(CSV, "votes.csv")
    with pytest.raises(DataError, match=r"no such file; did you mean `votes\.csv`"):
        read(path.with_name("vote.csv"))
    with pytest.raises(DataError, match="it is a folder"):
        read(path.parent)


def test_another_encoding_can_be_named(saved):
    path = saved("сон,боль\n0,1\n".encode("cp1251"))
    assert labels(read(path, group(), encoding="cp1251")) == ["сон", "боль"]
    with pytest.raises(DataError, match="unknown encoding"):
        read(path, encoding="base64")
