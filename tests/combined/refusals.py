"""The refusals that docs/commands.md lists, by the words of their messages, and the features that may cause each."""

HIDDEN = {"classes", "hidden units"}
GIVEN = {"given levels", "given real", "lag", "hidden lag"}
RULES = {"rule", "islands"}
MANY_STATES = {"scores", "levels", "potts"}
PRIORS = {"normal prior", "laplace prior"}
NOT_PLAIN = HIDDEN | GIVEN | RULES | MANY_STATES | PRIORS | {"third order", "total", "fixed", "tied"}

# None stands for a refusal that a model without any feature may get too.
REFUSALS = {
    "a closed form": NOT_PLAIN,
    "one untied weight": {"tied", "scores"},
    "a weight for every pair": {"boxes"},
    "a plain Ising network": NOT_PLAIN,
    "a penalty of its own": PRIORS,
    "agree on the given variables": {"given real"},
    "changes one variable at a time": RULES,
    "one network of observed variables": HIDDEN,
    "a hidden lag ties the rows together": {"hidden lag"},
    "does not serve a hidden Markov model": {"hidden lag"},
    "one hidden variable": None,
    "classes that rows keep": {"lag", "hidden lag"},
    "the likeliest for no row": {"classes"},
    "nothing to predict": None,
    "there are no intervals": None,
    "needs at least 40 clusters": {"time", "lag", "hidden lag"},
    "cannot hold this model": NOT_PLAIN,
}


def is_listed(message, features):
    return any(words in message and (causes is None or causes & features) for words, causes in REFUSALS.items())
