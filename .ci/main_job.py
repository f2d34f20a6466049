"""The main job, done by an installed `lpsdsl` in a folder that holds examples/: python main_job.py CHECK..."""

import json
import subprocess
import sys
from importlib.resources import files

from typer.main import get_command
from typer.testing import CliRunner

from lpsdsl.cli.main import app

# J[alcohol,cigarettes] by maximum likelihood (Agresti 2002).
PUBLISHED, STANDARD_ERROR = 2.05453, 0.17406
TABLE = ("examples/substance_use.bm", "examples/substance_use.csv", "--counts", "count")
SYMPTOMS = ("examples/symptoms.bm", "examples/symptoms.csv")
# Workers that are slow to end hold the command up for longer than this.
MOST_SECONDS = 60


def lpsdsl(*arguments):
    done = subprocess.run(["lpsdsl", *arguments], capture_output=True, encoding="utf-8", timeout=MOST_SECONDS)
    if done.returncode or "Traceback" in done.stderr:
        sys.exit(f"lpsdsl {' '.join(arguments)} ended with status {done.returncode}:\n{done.stderr}")
    return done.stdout


def check_fit():
    fit = json.loads(lpsdsl("fit", *TABLE, "--json", "-o", "fit.json"))
    estimate = next(p["estimate"] for p in fit["parameters"] if p["name"] == "J[alcohol,cigarettes]")
    # The default method need not be maximum likelihood, so it only has to come close.
    assert fit["converged"] and fit["n"] == 2276 and abs(estimate - PUBLISHED) < STANDARD_ERROR / 4, fit
    assert "J[alcohol,cigarettes]" in lpsdsl("export", "fit.json", "--to", "csv")
    assert len(lpsdsl("sample", "fit.json", "-n", "5").splitlines()) == 6
    assert "visible" in lpsdsl("init", SYMPTOMS[1])
    assert files("lpsdsl").joinpath("py.typed").is_file()


def check_help():
    listing = lpsdsl("--help")
    for command in get_command(app).commands:
        result = CliRunner().invoke(app, [command, "--help"])
        assert command in listing and result.exit_code == 0 and "Usage" in result.output, (command, result.exception)


def check_workers():
    options = ("fit", *SYMPTOMS, "--select", "ebic", "--bootstrap", "8", "--json")
    alone, shared = (json.loads(lpsdsl(*options, "--jobs", jobs))["parameters"] for jobs in "12")
    assert alone == shared


for name in sys.argv[1:]:
    {"fit": check_fit, "help": check_help, "workers": check_workers}[name]()
    print(f"{name}: passed")
