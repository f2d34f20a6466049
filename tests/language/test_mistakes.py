"""Each program in bad/ lies beside the message that it must give."""

from pathlib import Path

import pytest

from lpsdsl.errors import ModelError
from lpsdsl.language import check_without_data, parse, parse_file

BAD = Path(__file__).parent / "bad"


@pytest.mark.parametrize("name", sorted(path.name for path in BAD.glob("*.bm")))
def test_bad_program(name, monkeypatch):
    monkeypatch.chdir(BAD)
    with pytest.raises(ModelError) as raised:
        check_without_data(parse_file(name))
    assert f"{raised.value}\n" == Path(name).with_suffix(".txt").read_text("utf-8")


def test_a_flood_of_mistakes_is_cut_short():
    with pytest.raises(ModelError) as raised:
        parse("0,1,0,1\n" * 500)
    assert len(raised.value.mistakes) == 41
    assert "more mistakes" in raised.value.mistakes[-1].cause


def test_a_message_carries_no_control_character():
    with pytest.raises(ModelError) as raised:
        check_without_data(parse('visible c : {a, b}\nterm t = c == "\x1b[2J"\nterm u = \x07'))
    assert str(raised.value).replace("\n", "").isprintable()
