"""Search and judge in turn, until fresh chains are satisfied or the steps run out."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.mcmle.draws import Runner
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.estimators.mcmle.search import AVERAGED_STEPS, Search
from lpsdsl.estimators.mcmle.verdict import Verdict, judge
from lpsdsl.estimators.objective import Sample
from lpsdsl.parallel.tasks import Mapper
from lpsdsl.progress import task

_DRAWS_PER_ROW = 4
# Each round draws twice as much as the last, up to a limit, so the allowed steps also limit the rounds.
_STEPS_PER_ROUND, _FEWEST_ROUNDS, _MOST_DOUBLINGS = 50, 2, 4
MOST_WORK = 2e11


def work(sample: Sample) -> float:
    """About how many single-variable updates a fit takes, with its other arithmetic counted in those."""
    kernels = sample.kernels
    rows = max(sample.strata.count, min(sample.incomplete_rows, len(sample.patterns)))
    draws = 50 * sample.n + 100 * kernels.size + 400 * rows + 300_000
    cells = len(kernels.variables) + kernels.weights.monomial_count / 100
    return draws * cells * (1 if kernels.linear else 4)


def maximise(
    target: Target,
    start: Floats,
    ordered: Callable[[Floats], Floats],
    most_steps: int,
    rng: np.random.Generator,
    mapper: Mapper = map,
) -> tuple[Verdict, Equilibrium, int]:
    """The verdict on the last θ, the chains that gave it, and the steps taken. `ordered` relabels hidden states."""
    runner = Runner(target.sample, rng, mapper)
    search, rounds = Search(target, start, runner, rng), max(_FEWEST_ROUNDS, most_steps // _STEPS_PER_ROUND)
    draws = max(_DRAWS_PER_ROW * target.sample.n, 2 * search.draws)
    creeping = False
    for round_ in range(rounds):
        with task("Fitting") as advance:
            wanted = draws * 2 ** min(round_, _MOST_DOUBLINGS)
            if creeping:
                search.coast(wanted / 8, most_steps, advance)
                search.draws = wanted
            theta = search.run(wanted, most_steps, advance)
        chains = target.settled(ordered(theta), rng)
        verdict = judge(target, chains, runner, rng)
        if verdict.passed or search.steps > most_steps - AVERAGED_STEPS or round_ == rounds - 1:
            break
        search.take_over(chains)
        creeping = not (target.sample.kernels.linear or verdict.near)
    return verdict, chains, search.steps
