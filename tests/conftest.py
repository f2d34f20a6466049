import os
import shlex
import shutil
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

# Test processes run side by side on small arrays, where BLAS threads only get in each other's way.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

ROOT = Path(__file__).parent.parent


@dataclass
class Run:
    status: int
    out: str
    err: str


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """An empty working folder with a copy of examples/."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def command(capsys):
    """Runs `lpsdsl` in this process."""
    from lpsdsl.cli.main import main

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Run(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def limit():
    """Sets limits of the Budget for the rest of the test. Without any, even a small model is sampled."""
    from lpsdsl.budget import SAMPLED, limited

    with ExitStack() as stack:
        yield lambda **limits: stack.enter_context(limited(**limits or SAMPLED))


@pytest.fixture
def run_on(scratch, command):
    """Writes a model and a frame, and runs `fit` with these options, or else this command."""

    def run(model, data, line):
        Path("m.bm").write_text(model, encoding="utf-8")
        data.to_csv("d.csv", index=False)
        line = line if line[:1].isalpha() else f"fit m.bm d.csv {line}"
        return command(*shlex.split(line), "--json")

    return run
