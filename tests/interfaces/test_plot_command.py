"""lpsdsl plot and report, as a user runs them."""

import json
from pathlib import Path

import pytest
from drawn import ISING, chain

from lpsdsl import compile_model
from lpsdsl.outputs.pictures.kinds import KINDS


@pytest.fixture(autouse=True)
def saved_fit(scratch):
    data = dict(zip(["a", "b", "睡眠"], chain(3).T, strict=True))
    compile_model(ISING, data).fit(method="mle").save("fit.json")


@pytest.mark.parametrize(("form", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_each_format_is_written_alike_every_time_and_missing_letters_are_told(form, start, command):
    runs = [command("plot", "fit.json", "-o", f"{name}.{form}", "--dpi", 40, "--json") for name in ("one", "two")]
    content, result = Path(f"one.{form}").read_bytes(), json.loads(runs[0].out)
    assert content.startswith(start) and content == Path(f"two.{form}").read_bytes()
    assert (result["kind"], result["files"], list(result["layout"])) == ("network", [f"one.{form}"], ["a", "b", "睡眠"])
    assert [warning["code"] for warning in result["warnings"]] == ["missing-letters"] * (form != "svg")
    assert b"/Type3" not in content


def test_fits_are_headed_by_their_files_and_groups_come_from_flags(command):
    Path("other.json").write_bytes(Path("fit.json").read_bytes())
    assert command("plot", "fit.json", "other.json", "-o", "n.svg", "--groups", "Mood=a, b").status == 0
    assert all(f">{text}<" in Path("n.svg").read_text("utf-8") for text in ("fit", "other", "Mood"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-o", "n.jpg"], ".png, .svg or .pdf"),
        (["-o", "n.png", "--save-layout", "fit.json"], "also an input"),
        (["-o", "n.png", "--kind", "path"], "made with"),
    ],
)
def test_a_mistake_writes_nothing(arguments, cause, command):
    run = command("plot", "fit.json", *arguments)
    assert (run.status, cause in run.err, list(Path().glob("n.*"))) == (2, True, [])


def test_the_help_and_the_manual_name_every_kind(command):
    listed = "".join(command("plot", "--help").out.split())
    manual = (Path(__file__).parents[2] / "docs" / "plot.md").read_text("utf-8")
    assert [kind for kind in KINDS if kind not in listed or f"| `{kind}` |" not in manual] == []
