"""fit, check, show and init, as a user runs them."""

import io
import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fits import coins
from typer.main import get_command

from lpsdsl import progress
from lpsdsl.cli import bars
from lpsdsl.cli import commands as cli_commands
from lpsdsl.cli.main import SECTIONS, app

EXAMPLES = sorted(path.stem for path in (Path(__file__).parents[2] / "examples").glob("*.bm"))
TABLE = ("examples/substance_use.bm", "examples/substance_use.csv", "--counts", "count")
SYMPTOMS = ("examples/symptoms.bm", "examples/symptoms.csv")

pytestmark = pytest.mark.usefixtures("scratch")


def strict_json(text):
    return json.loads(text, parse_constant=lambda name: pytest.fail(f"{name} is not JSON"))


@pytest.mark.parametrize("name", EXAMPLES)
def test_every_example_fits_checks_and_shows(name, command):
    files = [f"examples/{name}.bm", f"examples/{name.partition('.')[0]}.csv"]
    if "count" in Path(files[1]).read_text().splitlines()[0].split(","):
        files += ["--counts", "count"]
    files += ["--bin", "0.02"] * name.startswith("neurons")
    fit, check = command("fit", *files, "--json"), command("check", *files, "--json", "--no-time")
    assert (fit.status, fit.err, check.status) == (0, "", 0)
    assert strict_json(fit.out)["method"] == strict_json(check.out)["auto"]
    assert "ψ" in command("show", *files).out
    assert r"\psi" in command("show", *files, "--latex").out
    assert "exact log Z" in command("show", *files, "--plan").out


def test_the_json_result_is_the_saved_fit(command):
    run = command("fit", *TABLE, "--method", "mle", "--json", "-o", "fit.json")
    result = strict_json(run.out)
    assert result == strict_json(Path("fit.json").read_text())
    expected = {"format": "lpsdsl-fit", "version": 1, "method": "mle", "converged": True, "n": 2276, "patterns": 8}
    expected |= {"rows_dropped": 0, "df_model": 6, "df_resid": 1, "warnings": []}
    assert {key: result[key] for key in expected} == expected
    assert result["parameters"][3] == {
        "name": "J[alcohol,cigarettes]",
        "estimate": pytest.approx(2.05453, abs=1e-5),
        "se": pytest.approx(0.17406, abs=1e-5),
        "ci_low": pytest.approx(1.7134, abs=1e-4),
        "ci_high": pytest.approx(2.3957, abs=1e-4),
        "status": "estimated",
    }


def test_the_summary_keeps_brackets_and_warnings_go_to_standard_error(command):
    run = command("fit", *SYMPTOMS, "--alpha", "1.01")
    assert run.status == 0
    assert "lps: localized pseudo-spherical" in run.out
    assert "J[" in run.out
    assert run.err.startswith("warning [sparse-patterns]")


def test_a_fit_that_does_not_converge_exits_with_3_and_is_still_written(command):
    run = command("fit", *SYMPTOMS, "--method", "pl", "--max-iter", "1", "-o", "fit.json")
    assert run.status == 3
    assert "NOT CONVERGED" in run.out
    assert strict_json(Path("fit.json").read_text())["converged"] is False
    assert command("fit", *SYMPTOMS, "--method", "pl", "--start", "fit.json").status == 0


def test_constants_can_be_set_and_fixed_weights_are_listed(command):
    Path("m.bm").write_text(
        "const N = 3\nvisible x[N] : spin\nterm b = each(x)\nterm J = pairs(x)\nfix J[x2, x1] = 0.5"
    )
    result = strict_json(command("fit", "m.bm", "examples/second_order.csv", "--set", "N=2", "--json").out)
    assert [(p["name"], p["status"]) for p in result["parameters"]] == [
        ("b[x1]", "estimated"),
        ("b[x2]", "estimated"),
        ("J[x1,x2]", "fixed"),
    ]
    assert (result["parameters"][2]["estimate"], result["parameters"][2]["se"], result["df_model"]) == (0.5, None, 2)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--method", "hallo"], "did you mean `halo`?"),
        (["--method", "pl", "--alpha", "2"], "`pl` does not take --alpha"),
        (["--gamma", "0.5"], "`auto` does not take --gamma"),
        (["--method", "mle", "--persistent"], "does not take --persistent"),
        (["--method", "mf", "--tol", "1e-3"], "does not take --tol"),
        (["--method", "mle", "--restarts", "3"], "has one minimum"),
        (["--max-iter", "0"], "at least 1"),
        (["--tol", "nan"], "finite"),
        (["--seed", "-1"], "at least 0"),
        (["--missing", "guess"], "drop, marginalize, error"),
        (["--set", "N"], "NAME=VALUE"),
        (["--set", "N=3"], "`N`"),
        (["--start", "examples/symptoms.csv"], "not a saved fit"),
        (["-o", "nowhere/fit.json"], "no folder nowhere"),
        (["-o", "examples/substance_use.csv"], "also an input"),
    ],
)
def test_a_wrong_option_is_a_mistake(options, cause, command):
    run = command("fit", *TABLE, *options)
    assert (run.status, run.out) == (2, "")
    assert cause in run.err


def test_a_mistake_in_the_model_shows_its_place(command):
    Path("m.bm").write_text("visible sleep, mood : binary\nterm J = slep * mood\n")
    run = command("check", "m.bm")
    assert run.status == 2
    assert run.err.startswith("m.bm:2:10: ")
    assert "did you mean `sleep`?" in run.err


def test_check_gives_each_methods_cost_or_refusal(command):
    np.savetxt("wide.csv", np.random.default_rng(0).integers(2, size=(50, 30)), "%d", ",")
    Path("m.bm").write_text(command("init", "wide.csv").out)
    result = strict_json(command("check", "m.bm", "wide.csv", "--json").out)
    methods = {entry["method"]: entry for entry in result["methods"]}
    assert (result["auto"], methods["pl"]["terms"], methods["mle"]["terms"]) == ("pl", 50 * 31, None)
    assert "2^30" in methods["mle"]["remark"]
    assert "too sparse" in methods["lps"]["remark"]


def test_standard_output_is_not_checked_as_if_it_were_a_file(command):
    Path("-").mkdir()
    assert strict_json(command("fit", *TABLE, "-o", "-").out)["n"] == 2276


def test_help_groups_the_commands_and_each_example_parses(command):
    listing, commands = command("--help").out, get_command(app).commands
    assert all(f"{section.heading}:" in listing for section in SECTIONS)
    assert len(SECTIONS) == len(list(Path(cli_commands.__file__).parent.glob("[a-z]*.py")))
    examples = {name: example for section in SECTIONS for name, (_, example) in section.commands.items()}
    assert set(examples) == set(commands)
    for name, example in examples.items():
        assert f"lpsdsl {name} {example}" in listing and f"lpsdsl {name} {example}" in command(name, "--help").out
        commands[name].make_context(name, shlex.split(example))


def test_a_step_that_reports_nothing_still_shows_the_time_and_makes_way_for_text(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())

    def wait_for(text):
        give_up = time.monotonic() + 60
        while text not in terminal.getvalue():
            assert time.monotonic() < give_up
            time.sleep(0.02)

    with bars.showing_progress(patience=0.01):
        wait_for("Working")
        with progress.task("Inverting", 4) as advance:
            advance(2)
            wait_for("45%")
        with progress.task("Saving", 2) as advance:
            advance(1)
            wait_for("70%")
            print("a notice", end="", file=sys.stderr)
    # The bar's line is erased before the text is written.
    assert "\x1b[2Ka notice" in terminal.getvalue()


def test_a_log_gets_a_line_now_and_then(monkeypatch):
    monkeypatch.setattr(sys, "stderr", log := io.StringIO())
    with bars.showing_progress(interval=0.01), progress.task("Inverting", 2) as advance:
        advance(1)
        give_up = time.monotonic() + 60
        while "Inverting: 45%, " not in log.getvalue():
            assert time.monotonic() < give_up
            time.sleep(0.02)


def test_help_loads_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lpsdsl", "--help"], capture_output=True, text=True
    )
    loaded = {line.rsplit("|", 1)[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "fit" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"sympy", "scipy", "polars", "numpy", "matplotlib"}


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_long_fit_shows_a_bar_and_ctrl_c_leaves_the_old_file():
    import pty
    import select

    Path("fit.json").write_text("old")
    ours, theirs = pty.openpty()
    arguments = ["fit", *SYMPTOMS, "--method", "cd", "--max-iter", "10000000", "-o", "fit.json"]
    process = subprocess.Popen(
        [sys.executable, "-m", "lpsdsl", *arguments],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    shown, give_up = b"", time.monotonic() + 120
    while b"Fitting" not in shown and process.poll() is None and time.monotonic() < give_up:
        shown += os.read(ours, 4096) if select.select([ours], [], [], 0.2)[0] else b""
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60)[0], process.returncode) == (b"", 130)
    shown += os.read(ours, 65536) if select.select([ours], [], [], 0.2)[0] else b""
    assert b"Fitting" in shown
    assert b"Traceback" not in shown
    assert (Path("fit.json").read_text(), sorted(os.listdir())) == ("old", ["examples", "fit.json"])


def run_into(stream, *arguments):
    done = subprocess.run([sys.executable, "-m", "lpsdsl", *arguments], stdout=stream, stderr=subprocess.PIPE)
    return done.returncode, done.stderr.decode()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["--help"], ["fit", *TABLE, "-o", "fit.json"]])
def test_a_full_output_is_an_error_and_loses_no_fit(arguments):
    with open("/dev/full", "w") as full:
        assert run_into(full, *arguments) == (2, "error: cannot finish the output: No space left on device\n")
    assert os.path.exists("fit.json") == ("-o" in arguments)


@pytest.mark.skipif(os.name != "posix", reason="Windows reports a closed pipe as another error")
@pytest.mark.parametrize("arguments", [["--version"], ["show", TABLE[0]]])
def test_a_closed_pipe_ends_quietly(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert run_into(pipe, *arguments) == (141, "")


def test_a_given_column_may_have_an_equals_sign_and_a_report_spares_its_groups(run_on, command):
    model = 'visible x[*] : binary from "x*"\nterm b = each(x)\nterm J = pairs(x)\n'
    model += 'given g : binary from "age>=18"\nterm G = x[1] * x[2] * g\n'
    run_on(model, pd.DataFrame(coins(300, 4), columns=["x1", "x2", "x3", "age>=18"]), "-o f.json")
    for line in ("entropy f.json", "centrality f.json", "export f.json --to matrix"):
        by_column, by_label = (command(*line.split(), "--given", f"{name}=1") for name in ("age>=18", "g"))
        assert by_column.status == 0 and by_column.out == by_label.out
    Path("g.csv").write_text("x1,a\nx2,b\n", encoding="utf-8")
    assert "also an input" in command("report", "f.json", "--groups", "g.csv", "-o", "g.csv").err
