"""Searches, and checks convergence with fresh chains, in turn until the check passes or the steps run out."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from lpsdsl.arrays import Floats
from lpsdsl.estimators.mcmle.convergence import Convergence, check_convergence
from lpsdsl.estimators.mcmle.first_order import FirstOrderSearch
from lpsdsl.estimators.mcmle.gradient import Equilibrium, Target
from lpsdsl.estimators.mcmle.newton import AVERAGED_STEPS, NewtonSearch
from lpsdsl.parallel.threads import side_by_side
from lpsdsl.progress import Advance, task

# Each round draws twice as much as the last, up to a limit, so the allowed steps also limit the rounds.
_STEPS_PER_ROUND, _FEWEST_ROUNDS, _MOST_DOUBLINGS = 50, 2, 4
# A small model can afford a log-likelihood that is precise enough to compare without the data.
_FEW_WEIGHTS, _DRAWS_IF_FEW_WEIGHTS = 600, 12


@side_by_side()
def maximise(
    target: Target, start: Floats, ordered: Callable[[Floats], Floats], most_steps: int, rng: np.random.Generator
) -> tuple[Convergence, Equilibrium, int]:
    """The check of the last θ, the chains that made it, and the steps taken. `ordered` relabels hidden states."""
    search = (FirstOrderSearch if target.first_order else NewtonSearch)(target, start, rng)
    rounds = max(_FEWEST_ROUNDS, most_steps // _STEPS_PER_ROUND)
    with task("Fitting", 1) as advance:
        for round_ in range(rounds):
            # Most fits end with the first round, so each gets most of what is left of the bar.
            share = 0.8 * 0.2**round_
            theta = search.run(2 ** min(round_, _MOST_DOUBLINGS), most_steps, partial(_scaled, advance, 0.8 * share))
            chains = target.settled(ordered(theta).astype(target.dtype, copy=False), rng)
            convergence = check_convergence(
                target, chains, rng, _DRAWS_IF_FEW_WEIGHTS * target.sample.n * (len(theta) <= _FEW_WEIGHTS)
            )
            advance(0.2 * share)
            # A large model has no jumps to help it mix, and further steps only strengthen its couplings.
            hopeless = target.first_order and not convergence.mixed
            if convergence.passed or hopeless or search.steps > most_steps - AVERAGED_STEPS or round_ == rounds - 1:
                break
            search.take_over(chains)
    return convergence, chains, search.steps


def _scaled(advance: Advance, factor: float, amount: float) -> None:
    advance(factor * amount)
