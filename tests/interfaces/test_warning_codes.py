"""The source, the table of warnings and the docs name the same codes."""

import re
from pathlib import Path

import lpsdsl
from lpsdsl.warning_codes import WARNINGS


def test_the_docs_have_the_table():
    page = (Path(__file__).parents[2] / "docs" / "commands.md").read_text("utf-8").partition("## Warnings")[2]
    listed = dict(re.findall(r"^\| `([a-z-]+)` \| (.*) \|$", page, re.MULTILINE))
    assert listed == {code: meaning for code, (_, meaning) in WARNINGS.items()}


def test_every_warning_is_in_the_table_and_every_entry_is_issued():
    files = [file for file in Path(lpsdsl.__file__).parent.rglob("*.py") if file.name != "warning_codes.py"]
    source = "".join(file.read_text("utf-8") for file in files)
    issued = set(re.findall(r'(?:LpsdslWarning|\.warn)\(\s*"([a-z-]+)"', source))
    assert issued <= set(WARNINGS)
    assert [code for code in WARNINGS if f'"{code}"' not in source] == []
