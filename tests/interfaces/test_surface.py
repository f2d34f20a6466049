"""What is public, and that the two front doors agree."""

import ast
import re
from dataclasses import fields
from pathlib import Path

import pytest

import lpsdsl
from lpsdsl.read_options import ReadOptions

ROOT = Path(__file__).parents[2]
COMMAND_FILES = sorted((Path(lpsdsl.__file__).parent / "cli").rglob("*.py"))


def private_members_used(source):
    names = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) != "self":
            names.append(node.attr)
        elif isinstance(node, ast.ImportFrom):
            names += [alias.name for alias in node.names]
    return [name for name in names if name.startswith("_") and not name.endswith("__")]


def test_the_command_line_uses_no_private_member():
    assert private_members_used("from a import _b\nfit.model._c\nself._d") == ["_b", "_c"]
    used = {file.name: private_members_used(file.read_text("utf-8")) for file in COMMAND_FILES}
    assert {name: members for name, members in used.items() if members} == {}


def test_every_public_member_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").rglob("*.md"))
    fit = lpsdsl.load_fit(ROOT / "tests" / "saved" / "visible.json")
    members = {name for thing in (fit, fit.model) for name in dir(thing) if not name.startswith("_")}
    assert [name for name in members if not re.search(rf"`(\w+\.)?{name}[`(]", manual)] == []


@pytest.mark.parametrize("option", [option.name for option in fields(ReadOptions)])
def test_a_reading_option_is_a_flag_and_a_keyword(option, command):
    assert f"--{option.replace('_', '-')}" in command("score", "--help").out
    lpsdsl.compile_model("visible a : spin\nterm b = a", **{option: None})
