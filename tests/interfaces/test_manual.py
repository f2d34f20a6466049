"""Runs the examples in the README and the docs."""

import re
import shlex
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")), ROOT / "examples" / "README.md"]
BLOCK = re.compile(r"^```(bm|python|sh)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def run_line(line, command):
    words = shlex.split(line, comments=True)[1:]
    target = words[words.index(">") + 1] if ">" in words else None
    run = command(*(words[: words.index(">")] if target else words))
    assert run.status == 0, f"{line}\n{run.err}"
    if target:
        Path(target).write_text(run.out, encoding="utf-8")


# Some pages show a warning on purpose.
@pytest.mark.filterwarnings("ignore::lpsdsl.LpsdslWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_lead_somewhere(page, scratch, command):
    text, names = page.read_text(encoding="utf-8"), {}
    for language, code in BLOCK.findall(text):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        elif language == "bm":
            # A first line such as `# network.bm` names the file that later commands use.
            named = re.match(r"# (\S+\.bm)\n", code)
            file = Path(named[1] if named else "block.bm")
            file.write_text(code, encoding="utf-8")
            run_line(f"lpsdsl check {file}", command)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                if line.startswith("lpsdsl "):
                    run_line(line, command)
    for link in re.findall(
        r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", re.sub(r"```.*?```|`[^`\n]*`", "", text, flags=re.DOTALL)
    ):
        assert (page.parent / link).exists(), link
