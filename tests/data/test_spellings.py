"""One table, written in many ways, and read by every splitter in blocks of any size."""

import csv
import gzip
import io
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from data.declaring import counted, frequencies, group, read, scalars
from hypothesis import given, settings
from hypothesis import strategies as st

from lpsdsl.data import blocks
from lpsdsl.data.sources.text import repeats, shortcuts
from lpsdsl.data.sources.text import table as text
from lpsdsl.errors import DataError

PAIRS = [("0", "1"), ("-1", "1"), ("-1", "+1"), ("No", "Yes"), ("n", "y"), ("FALSE", "TRUE"), ("f", "t")]
PAIRS += [("0.0", "1.0"), ("0,0", "1,0"), ("-1.000e+00", "1.000e+00")]
TOWNS = ["Århus", "St. Étienne", 'the "Big", Apple; NY']


@contextmanager
def reading_in(block_bytes, polars, remember=False):
    with (
        mock.patch.object(text, "BLOCK_BYTES", block_bytes),
        mock.patch.object(repeats, "WORTH_REMEMBERING", 0 if remember else 1 << 40),
        mock.patch.object(blocks, "UNMERGED_CELLS", 1),
        mock.patch.object(shortcuts, "WORTH_POLARS", 0 if polars else 1 << 40),
    ):
        yield


@settings(derandomize=True, deadline=None, max_examples=120)
@given(
    seed=st.integers(0, 99),
    pair=st.sampled_from(PAIRS),
    gap=st.sampled_from([None, "", "NA", "NaN", ".", "?"]),
    separator=st.sampled_from(",;\t| "),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]),
    habits=st.sets(st.sampled_from(["title", "index", "blank", "trailing", "upper", "gzip", "towns", "notes"])),
    block_bytes=st.sampled_from([37, 301, 1 << 20]),
    polars=st.booleans(),
)
def test_every_spelling_gives_the_same_patterns(
    seed, pair, gap, separator, quoting, ending, encoding, habits, block_bytes, polars
):
    rng = np.random.default_rng(seed)
    states = np.column_stack([rng.integers(0, 2, (24, 3)), rng.integers(0, 3, 24)])
    if gap is not None:
        states[rng.integers(0, 24, 5), rng.integers(1, 3, 5)] = -1
    rows = [["a", "b", "c", "town"], *([*((*pair, gap)[s] for s in row[:3]), TOWNS[row[3]]] for row in states)]
    declarations = [scalars("a b c", "spin"), scalars("town", TOWNS)]
    if "towns" not in habits:
        rows, states, declarations = [row[:3] for row in rows], states[:, :3], [group("spin")]
    elif "notes" in habits:
        rows = [[*row, f"note\n{i}"] for i, row in enumerate(rows)]
    if "index" in habits:
        rows = [[str(i or ""), *row] for i, row in enumerate(rows)]
    if "upper" in habits:
        rows = [[cell.upper() for cell in row] for row in rows]
    if "trailing" in habits:
        rows = [[*row, ""] for row in rows]
    if "blank" in habits:
        rows[9:9] = [[], [""] * len(rows[0])]
    if "title" in habits:
        rows[:0] = [["Results"], []]
    buffer = io.StringIO()
    quoting = csv.QUOTE_ALL if separator == " " and (gap == "" or "index" in habits) else quoting
    csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator="\n").writerows(rows)
    content = buffer.getvalue().replace("\n", ending).encode(encoding)

    with reading_in(block_bytes, polars, remember=seed % 2):
        dataset = read(io.BytesIO(gzip.compress(content) if "gzip" in habits else content), *declarations)

    assert counted(dataset) == frequencies(states.tolist())


def outcome(content):
    try:
        dataset = read(io.BytesIO(content), scalars("a b", "categorical"))
    except DataError as error:
        return str(error)
    return [variable.domain.levels for variable in dataset.variables], counted(dataset)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    separator=st.sampled_from(", "),
    cells=st.sampled_from(["01", ["-1", "1"], ["no", "yes"], ['"0"', '"1"']]),
    edits=st.lists(
        st.tuples(st.integers(0, 200), st.integers(0, 2), st.sampled_from(["", "a,b,c\n", ",,\n", *',"\n -#1x.\t'])),
        min_size=1,
        max_size=3,
    ),
)
def test_shortcuts_agree_with_the_plain_reader_on_damaged_lines(separator, cells, edits):
    body = "".join(f"{cells[i % 2]},{cells[i // 2 % 2]},{cells[i // 4 % 2]}\n" for i in range(8))
    tail = body
    for place, removed, added in edits:
        place %= len(tail)
        tail = tail[:place] + added + tail[place + removed :]
    content = ("a,b,c\n" + body + tail).replace(",", separator).encode()
    with mock.patch.object(text, "SAMPLE_LINES", 9):
        with mock.patch.multiple(text, single_characters=lambda *_: None, regular_lines=lambda *_: None):
            plain = outcome(content)
        with reading_in(1 << 20, polars=True):
            assert outcome(content) == plain
        with reading_in(1 << 20, polars=False, remember=True):
            assert outcome(content) == plain


@pytest.mark.parametrize(("cell", "remember"), [("1", False), ("yes", False), ("yes", True)])
@pytest.mark.parametrize(
    ("late", "message"),
    [
        ("1,99,1\n", "line 5002, column `b`: `99`"),
        ("1,0.5,1\n", "line 5002, column `b`: `0.5`"),
        ("1,1\n1,1,1,1\n", "line 5002: 2 fields"),
        ("1,1,1,1\n", "line 5002: 4 fields"),
    ],
)
def test_a_fault_far_below_the_sample_is_found(cell, remember, late, message):
    rows = f"{cell},{cell},{cell}\n" * 5000
    with reading_in(1 << 13, polars=True, remember=remember), pytest.raises(DataError) as caught:
        read(io.StringIO("a,b,c\n" + rows + late + rows), scalars("a b"))
    assert message in str(caught.value)


@pytest.mark.parametrize("slot_bits", [1, 20])
def test_remembered_lines_are_told_apart_when_hashes_collide_or_lines_grow(slot_bits):
    levels = ["a", "aa", "aaaaaa", "aaaaab", "aaaaaab", "a" * 13, "a" * 14, "a" * 13 + "b"]
    rng = np.random.default_rng(0)
    states = np.concatenate([rng.integers(0, top, (1500, 2)) for top in (2, 5, 8, 2)])
    content = "p,q\n" + "".join(f"{levels[p]},{levels[q]}\n" for p, q in states)
    with reading_in(1 << 12, polars=False, remember=True), mock.patch.object(repeats, "SLOT_BITS", slot_bits):
        dataset = read(io.StringIO(content), scalars("p q", levels))
    assert counted(dataset) == frequencies(states.tolist())


def test_a_late_accent_settles_the_encoding():
    content = ("town,n\n" + "Oslo,1\n" * 20_000 + "Zürich,1\n").encode("cp1252")
    with reading_in(1 << 14, polars=True):
        dataset = read(io.BytesIO(content), group("categorical"), counts="n")
    assert dataset.variables[0].domain.levels == ("Oslo", "Zürich")
    assert any("Windows-1252" in note for note in dataset.notes)
