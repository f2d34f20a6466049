import io

import pytest
from data.declaring import group, labels, read

from lpsdsl import DataError
from lpsdsl.data import short_table
from lpsdsl.decoding import NotTextError, decode

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


# The first letters of BMI, MZ and ID3 are also the signatures of binary formats, and digits are not prose.
@pytest.mark.parametrize(
    "text",
    ["BMI,Größe\n0,1\n", "MZ,DZ\n0,1\n", "3,4,5\n2,2,1\n" * 9, "ID3,b\n0,café", "a,b\n0,1\n" * 40_000 + "é\n"],
    ids=len,
)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_text_comes_back_as_it_was_written(text, encoding):
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("content", "line"), [(b"\x7fELF\x02\x01" + bytes(40), 1), (b"a,b\n" * 99 + b"\xc3\xa9\0", 100)]
)
def test_what_is_not_text_is_refused_with_its_line(content, line):
    with pytest.raises(NotTextError, match="not text") as caught:
        decode(content)
    assert caught.value.line == line


@pytest.mark.parametrize(
    ("written", "asked"), [("utf-8-sig", "latin-1"), ("utf-16", "utf-8"), ("utf-16-be", "utf-16"), ("cp037", "cp037")]
)
def test_a_mark_overrides_the_encoding_that_is_asked_for(written, asked):
    assert labels(read(io.BytesIO("é,b\n0,1\n".encode(written)), group(), encoding=asked)) == ["é", "b"]


def test_a_dos_file_ends_in_ctrl_z():
    assert labels(read(io.BytesIO("é,b\r\n0,1\r\n\x1a".encode("cp1252")))) == ["é", "b"]


@pytest.mark.parametrize("separator", [",", ", ", ";", "\t", " ", "|"])
def test_a_short_list_is_split_at_any_separator(separator):
    assert short_table(io.StringIO(f'a{separator}b\r\n\r\n"c, d"{separator}e')) == [(1, ["a", "b"]), (3, ["c, d", "e"])]


def test_a_file_in_two_encodings_is_not_read_in_silence():
    """Some versions of chardet call it UTF-8 with a fault, and others cp1252."""
    content = "drink,b\ncafé,0\nthé,1\n".encode() + "café,1\n".encode("cp1252")
    with pytest.raises(DataError, match="line 4: the text is not valid utf-8"):
        read(io.BytesIO(content), encoding="utf-8")
    assert "mix two encodings" in read(io.BytesIO(content), group("categorical"), encoding="cp1252").warnings[0].message
