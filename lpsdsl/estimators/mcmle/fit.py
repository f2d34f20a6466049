"""Search and judge in turn, until fresh chains are satisfied or the steps run out."""

from __future__ import annotations

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.estimators.mcmle.search import AVERAGED_STEPS, Search
from lpsdsl.estimators.mcmle.verdict import Verdict, judge
from lpsdsl.estimators.objective import Sample
from lpsdsl.progress import task

_DRAWS_PER_ROW = 4
_MOST_ROUNDS = 4
MOST_WORK = 2e11


def work(sample: Sample) -> float:
    """About how many single-variable updates a fit takes, with its other arithmetic counted in those."""
    kernels = sample.kernels
    rows = max(sample.strata.count, int(sample.incomplete.sum()))
    draws = 50 * sample.n + 100 * kernels.size + 400 * rows + 300_000
    cells = len(kernels.variables) + kernels.weights.monomial_count / 100
    return draws * cells * (1 if kernels.linear else 4)


def maximise(
    target: Target, start: Floats, rng: np.random.Generator, most_steps: int
) -> tuple[Verdict, Equilibrium, int]:
    """The verdict on the last θ, the chains that gave it, and the steps taken."""
    search = Search(target, start, rng)
    draws = max(_DRAWS_PER_ROW * target.sample.n, 2 * search.draws)
    for round_ in range(_MOST_ROUNDS):
        with task("Fitting") as advance:
            theta = search.run(draws, most_steps, advance)
        chains = target.settled(theta, rng)
        verdict = judge(target, chains, rng)
        if verdict.passed or search.steps > most_steps - AVERAGED_STEPS or round_ == _MOST_ROUNDS - 1:
            break
        search.take_over(chains.model.far, chains.gaps.far if chains.gaps else None)
        draws *= 2
    return verdict, chains, search.steps
