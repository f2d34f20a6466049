"""How often each test rejects a true hypothesis, and each interval covers the truth, on simulated data.

python benchmarks/levels.py [--trials N] [--only STUDY ...]. It needs no data. The studies are in level_studies/.
"""

import argparse
import importlib
import math
import pkgutil

import level_studies
from harness import print_table
from threadpoolctl import threadpool_limits

STUDIES = [module.name for module in pkgutil.iter_modules(level_studies.__path__)]
TRIALS = 600


def table_rows(studies, trials):
    for study in studies:
        for what, nominal, share, made in importlib.import_module(f"level_studies.{study}").rows(trials):
            error = math.sqrt(nominal * (1 - nominal) / made)
            yield what, f"{nominal:.0%}", f"{share:.1%}", f"{error:.1%}", f"{made:,}"


def run(data_folder, studies=STUDIES, trials=TRIALS):
    with threadpool_limits(1):
        header = ["what", "nominal", "measured", "simulation error", "trials"]
        print_table("Levels and coverage", header, table_rows(studies, trials))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=TRIALS)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=STUDIES)
    arguments = parser.parse_args()
    run(None, arguments.only, arguments.trials)
