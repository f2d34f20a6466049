"""Write the examples' data files again: python examples/generate.py

Rows are drawn from exact probabilities, found by listing every state. Nothing here uses lpsdsl,
so the weights below are an independent truth for its fits.
"""

import csv
from itertools import combinations, product
from pathlib import Path

import numpy as np

SPIN, BIT = (-1, 1), (0, 1)

CLUSTERS = [
    ["sadness", "anhedonia", "guilt", "hopelessness"],
    ["worry", "panic", "tension", "avoidance"],
    ["insomnia", "fatigue", "headache", "appetite"],
]
BRIDGES = [("guilt", "worry"), ("tension", "headache"), ("anhedonia", "fatigue")]


def all_states(values, units):
    return np.array(list(product(values, repeat=units)))


def draw(rng, states, log_weights, rows):
    weights = np.exp(log_weights - log_weights.max())
    return states[rng.choice(len(states), rows, p=weights / weights.sum())]


def numbered(name, count):
    return [f"{name}{i}" for i in range(1, count + 1)]


def random_terms(rng, states, order, scale):
    """The sum over all products of `order` units, each with a normal weight."""
    subsets = combinations(range(states.shape[1]), order)
    return sum(rng.normal(0, scale) * states[:, subset].prod(axis=1) for subset in subsets)


def bernoulli(rng):
    x = all_states(SPIN, 1)
    return ["x"], draw(rng, x, 0.5 * x[:, 0], 500)


def second_order(rng):
    x = all_states(SPIN, 6)
    return numbered("x", 6), draw(rng, x, sum(random_terms(rng, x, k, 0.2) for k in (1, 2)), 5000)


def third_order(rng):
    x = all_states(SPIN, 6)
    return numbered("x", 6), draw(rng, x, sum(random_terms(rng, x, k, 0.12) for k in (1, 2, 3)), 5000)


def hidden_units(rng):
    units = all_states(SPIN, 8)
    x, h = units[:, :6], units[:, 6:]
    log_weights = random_terms(rng, units, 1, 0.2) + random_terms(rng, x, 2, 0.1)
    log_weights += ((x @ rng.normal(0, 0.5, (6, 2))) * h).sum(axis=1) + 0.3 * h[:, 0] * h[:, 1]
    return numbered("x", 6), draw(rng, x, log_weights, 5000)


def indicators(rng):
    states = all_states(BIT, 3)
    a, b, c = states.T
    return ["A", "B", "C"], draw(rng, states, 1.0 * a * b - 0.5 * b * c, 1000)


def symptoms(rng):
    """Each cluster is a ring with weights 1.5; bridges weigh 1; a symptom's threshold offsets its edges."""
    names = [name for cluster in CLUSTERS for name in cluster]
    states = all_states(BIT, len(names))
    on = dict(zip(names, states.T, strict=True))
    edges = {(cluster[i - 1], cluster[i]): 1.5 for cluster in CLUSTERS for i in range(len(cluster))}
    edges |= dict.fromkeys(BRIDGES, 1.0)
    log_weights = sum(w * (on[a] * on[b] - (on[a] + on[b]) / 2) for (a, b), w in edges.items())
    return names, draw(rng, states, log_weights - 0.2 * states.sum(axis=1), 1000)


def latent_classes(rng):
    shares = np.array([0.5, 0.3, 0.2])
    yes = np.array([[0.15] * 6, [0.85] * 3 + [0.2] * 3, [0.7] * 3 + [0.9] * 3])
    items = all_states(BIT, 6)
    within_class = np.where(items[:, None, :] == 1, yes, 1 - yes).prod(axis=2)
    return numbered("item", 6), draw(rng, items, np.log(within_class @ shares), 3000)


def health_survey(rng):
    """Six towns of 25 people in each of eight regions. The four rural regions are small, and so oversampled."""
    states, rows = all_states(BIT, 4), []
    smokes, drinks, exercises, sleeps_badly = states.T
    for region, town in product(range(1, 9), range(1, 7)):
        rural = region > 4
        link = (1.8 if rural else 0.6) + rng.normal(0, 1)
        log_weights = link * (smokes - 0.5) * (drinks - 0.5) - (0.2 if rural else 0.9) * smokes
        log_weights += rng.normal(0.3, 0.5) * exercises - 0.7 * smokes * exercises + (0.8 * smokes - 0.6) * sleeps_badly
        for answers in draw(rng, states, log_weights, 25):
            weight = round((150 if rural else 900) * rng.uniform(0.8, 1.25), 1)
            rows.append([region, town, weight, *(("no", "yes")[answer] for answer in answers)])
    return ["region", "town", "weight", "smokes", "drinks", "exercises", "sleeps_badly"], np.array(rows, object)


def neurons(rng):
    """Neighbours on a ring fire together, and all follow the network, which is silent, ordinary or bursting."""
    states = all_states(BIT, 14)
    log_weights = states @ rng.normal(-2.4, 0.4, 14) + 0.8 * (states * np.roll(states, 1, axis=1)).sum(axis=1)
    by_gain = np.exp(log_weights + np.outer([-2.5, 0, 1.1], states.sum(axis=1)))
    chances = [0.3, 0.45, 0.25] @ (by_gain / by_gain.sum(axis=1, keepdims=True))
    bins, cells = np.nonzero(draw(rng, states, np.log(chances), 8000))
    times = np.round((bins + rng.uniform(0.05, 0.9, len(bins))) * 0.02, 3)
    spikes = sorted(zip(times.tolist(), cells.tolist(), strict=True))
    return ["cell", "time"], np.array([(f"cell{cell + 1}", time) for time, cell in spikes], object)


def leisure(rng):
    """Three classes, whose shares change with age: they stay in, go to the arts, or play. 3% of cells are empty."""
    rows, names = 1200, ["museums", "concerts", "reading", "sport", "games", "parties"]
    rare, middling, keen = [0.75, 0.2, 0.05], [0.3, 0.45, 0.25], [0.08, 0.27, 0.65]
    profiles = [
        [rare, rare, middling, rare, rare, rare],
        [keen, keen, keen, rare, rare, middling],
        [rare, middling, rare, keen, keen, keen],
    ]
    age = rng.integers(18, 81, rows)
    log_odds = np.outer(age - 50, [0, 0.01, -0.05]) + np.array([0, -0.4, -1.0])
    classes = (log_odds + rng.gumbel(size=(rows, 3))).argmax(axis=1)
    levels = (np.cumsum(profiles, axis=2)[classes] < rng.random((rows, 6, 1))).sum(axis=2)
    answers = np.where(rng.random((rows, 6)) < 0.03, "", np.array(["never", "sometimes", "often"])[levels])
    return ["age", *names], np.column_stack([age, answers])


def two_groups(rng):
    """Two clusters of symptoms. Patients have more of each symptom, and in them alone worry goes with insomnia."""
    names = ["sadness", "anhedonia", "guilt", "fatigue", "insomnia", "worry", "panic", "tension", "avoidance"]
    states = all_states(BIT, len(names))
    on = dict(zip(names, states.T, strict=True))
    shared = {
        ("sadness", "anhedonia"): 1.8,
        ("sadness", "guilt"): 1.3,
        ("anhedonia", "guilt"): 0.6,
        ("anhedonia", "fatigue"): 1.1,
        ("fatigue", "insomnia"): 1.4,
        ("sadness", "fatigue"): 0.7,
        ("sadness", "worry"): 0.9,
        ("worry", "tension"): 1.5,
        ("worry", "panic"): 0.9,
        ("panic", "avoidance"): 1.7,
        ("panic", "tension"): 0.7,
    }
    rows = []
    for group, size, own, tilt in [("community", 500, {}, -0.4), ("patients", 400, {("worry", "insomnia"): 1.8}, 0)]:
        log_weights = sum(w * (on[a] * on[b] - (on[a] + on[b]) / 2) for (a, b), w in (shared | own).items())
        rows += [[group, *row] for row in draw(rng, states, log_weights + tilt * states.sum(axis=1), size).tolist()]
    return ["group", *names], np.array(rows, object)


def diary(rng):
    """Each item but coffee lasts into the next day, and four act on another. A tenth of the days are skipped."""
    names = ["stress", "worry", "bad_sleep", "tired", "low_mood", "coffee"]
    states, rows = all_states(BIT, len(names)), []
    stress, worry, bad_sleep, tired, low_mood, coffee = states.T
    same_day = 1.3 * stress * worry + 1.5 * bad_sleep * tired + 0.9 * tired * coffee + 0.8 * worry * low_mood
    lagged = np.diag([1.2, 0.9, 0.7, 0.7, 1.4, 0])
    lagged[2, 1], lagged[2, 5], lagged[4, 3], lagged[5, 4] = 1.2, 0.7, 0.9, -0.8
    thresholds = [-1.4, -1.8, -2.3, -1.9, -1.9, -0.3]
    for person in range(1, 61):
        today = states[rng.integers(len(states))]
        for day in np.datetime64("2025-03-01") + np.arange(30):
            today = draw(rng, states, same_day + states @ (thresholds + lagged @ today), 1)[0]
            rows += [[person, str(day), *today]] * (rng.random() > 0.1)
    return ["person", "date", *names], np.array(rows, object)


def panel(rng):
    """Well or unwell, over four waves: 15% fall ill between two waves, and 30% recover. 5% of cells are empty."""
    people, waves = 600, 4
    unwell, answers = rng.random(people) < 0.25, []
    for _ in range(waves):
        answers.append(rng.random((people, 3)) < np.where(unwell[:, None], [0.85, 0.75, 0.6], [0.15, 0.1, 0.05]))
        unwell = rng.random(people) < np.where(unwell, 0.7, 0.15)
    cells = np.stack(answers, axis=1).reshape(-1, 3).astype(int).astype(str)
    cells[rng.random(cells.shape) < 0.05] = ""
    keys = np.indices((people, waves)).reshape(2, -1).T + 1
    return ["person", "wave", "pain", "sleepless", "off_work"], np.column_stack([keys, cells])


def main():
    examples = [bernoulli, second_order, third_order, hidden_units, indicators, symptoms, latent_classes]
    examples += [health_survey, neurons, leisure, two_groups, diary, panel]
    for seed, example in enumerate(examples):
        names, rows = example(np.random.default_rng(seed))
        with Path(__file__).with_name(f"{example.__name__}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([names, *rows.tolist()])


if __name__ == "__main__":
    main()
