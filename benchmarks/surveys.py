"""A survey's estimates and errors, beside the values of R's survey package."""

from pathlib import Path

from harness import print_table, run_as_script

from lpsdsl import compile_model


def published(path):
    """The log odds ratio of high cholesterol and sex in NHANES 2009-2010, beside R's survey 4.5."""
    text = "visible HI_CHOL : binary\nvisible RIAGENDR : binary {1, 2}\nterm b = HI_CHOL, RIAGENDR\n"
    weights = {"weights": "WTMEC2YR", "missing": "drop"}
    design = weights | {"strata": "SDMVSTRA", "cluster": "SDMVPSU"}
    weighted, designed = (
        compile_model(text + "term J = HI_CHOL * RIAGENDR").fit(path, **options) for options in (weights, design)
    )
    yield "log odds ratio", f"{designed.params['J']:.6f}", 0.225556
    yield "its error, with weights alone", f"{weighted.bse['J']:.6f}", 0.094798
    yield "with strata and clusters too", f"{designed.bse['J']:.6f}", "0.077180"
    test = compile_model(text).fit(path, **design)._record.survey.pearson_test
    yield "Rao and Scott's F for independence", f"{test.statistic:.4f}", 8.5663


def run(data):
    if data and (path := Path(data) / "clean" / "nhanes.csv.gz").exists():
        print_table("nhanes", ["", "lpsdsl", "R"], published(path))
    else:
        print("Skipped: nhanes needs the data folder.")


if __name__ == "__main__":
    run_as_script(run)
