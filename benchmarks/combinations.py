"""Generated models that combine features, through every method and command, against a brute-force reference."""

import argparse
import sys
import tempfile
from pathlib import Path

from harness import print_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from combined.checking import SLOW, checker_for
from combined.generating import Study, features_of


def checked(seed, folder):
    return checker_for(Study(features_of(seed), seed), folder).check([SLOW[seed % len(SLOW)]])


def run(folder, seeds=range(30)):
    steps = refusals = faults = 0
    for seed in seeds:
        with tempfile.TemporaryDirectory() as scratch:
            checker = checked(seed, scratch)
        steps, refusals, faults = steps + checker.steps, refusals + len(checker.refusals), faults + len(checker.faults)
        for step, fault in checker.faults.items():
            print(f"Seed {seed}, {step}, with {', '.join(sorted(checker.study.features))}:\n{fault}", flush=True)
    print_table(
        "Combined features", ["cases", "steps", "listed refusals", "faults"], [[len(seeds), steps, refusals, faults]]
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=int, nargs="?", default=2_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    run(None, range(arguments.first, arguments.first + arguments.cases))
