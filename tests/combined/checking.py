"""Puts one study through every method and command, and holds each answer against the brute-force reference."""

import contextlib
import csv
import gc
import io
import itertools
import json
import re
import traceback
import warnings
from pathlib import Path

import numpy as np
import reference
from combined.refusals import is_listed
from combined.truth import MarkovTruth, Truth, cells_agreeing
from scipy.special import logsumexp, softmax
from scipy.stats import binom

from lpsdsl import load_fit
from lpsdsl.budget import limited
from lpsdsl.cli.main import main

METHODS = ("mle", "auto", "lps", "halo", "pl", "rm", "ps", "pmm", "mf")
# These take a second or so each, so a study gets one of them, in turn.
SLOW = ("mcmle", "cd", "selection", "resampling", "contrast", "pictures")


class Refused(Exception):
    """A refusal that the docs list."""


def close(actual, expected, tolerance=1e-6):
    np.testing.assert_allclose(np.array(actual, float), expected, atol=tolerance, rtol=tolerance)


def local_cluster(folder):
    """Its workers are threads of this process, and so start at once. `estimators/test_sharded.py` has processes."""
    from distributed import LocalCluster

    quiet = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    where = {"protocol": "tcp", "host": "127.0.0.1", "local_directory": str(folder)}
    return LocalCluster(n_workers=2, threads_per_worker=1, processes=False, silence_logs=50, **where, **quiet)


def column(rows, key):
    return [row[key] for row in rows]


class Checker:
    """`faults` and `refusals` map the name of a step to what happened."""

    def __init__(self, study, folder):
        self.study, self.case, self.model, self.folder = study, study.case, study.model, Path(folder)
        study.write(self.folder)
        self.data = (self.path("data.csv"), *study.options)
        self.truth, self.complete = self.truths()
        self.faults, self.refusals, self.steps = {}, {}, 0
        self.stratum = study.seed % len(self.case.strata)
        values = zip(self.model.given, self.case.strata[self.stratum], strict=True)
        self.given = [word for v, value in values for word in ("--given", f"{v.label}={v.word(value)}")]

    def truths(self):
        return Truth(self.study), Truth(self.study, complete=True)

    def path(self, name):
        return str(self.folder / name)

    def run(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            try:
                main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = stop.code or 0
        if status == 2 and is_listed(err.getvalue(), self.study.features):
            raise Refused(err.getvalue())
        assert status in (0, 3), f"lpsdsl {arguments[0]} ended with status {status}: {err.getvalue()}"
        return out.getvalue()

    def ask(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def step(self, name, check, *arguments):
        self.steps += 1
        try:
            return check(*arguments)
        except Refused as refusal:
            self.refusals[name] = str(refusal)
        except Exception:
            self.faults[name] = traceback.format_exc()

    def check(self, slow):
        patterns = len({(row.x, row.g) for row, _ in self.study.rows if row.inside})
        with limited(**{"long_patterns": max(patterns * 2 // 3, 24)} if "long" in self.study.features else {}):
            return self.check_all(slow)

    def check_all(self, slow):
        fits = self.fits = {method: self.step(f"fit {method}", self.method, method) for method in METHODS}
        # The commands take the default fit or, every other time, that of another method.
        others = [method for method in METHODS if fits[method]]
        chosen = others[self.study.seed // 2 % len(others)] if self.study.seed % 2 and others else "auto"
        if fits[chosen]:
            self.file, self.fit, self.theta = self.path(f"{chosen}.json"), fits[chosen], self.weights(fits[chosen])
            for name in (
                "saving",
                "score",
                "residuals",
                "query",
                "likeliest",
                "predict",
                "entropy",
                "sample",
                "classes",
            ):
                self.step(f"{name} of {chosen}", getattr(self, name))
            lags = {"lag", "hidden lag"} & self.study.features
            for name in ["series"] * bool(lags) + ["forecast"] * (lags == {"lag"}):
                self.step(f"{name} of {chosen}", getattr(self, name))
            for to in ("csv", "matrix", "graphml", "uai", "dimod"):
                self.step(f"export {to} of {chosen}", self.export, to)
            for coding in ("spin", "binary"):
                self.step(f"coding {coding} of {chosen}", self.coding, coding)
            for name in ("centrality", "describing", *slow, *["compare"] * (not self.model.hidden or "cd" in slow)):
                self.step(name, getattr(self, name))
            for name in ["scheduler"] * ("long" in self.study.features) + ["recordings"]:
                self.step(name, getattr(self, name))
        return self

    def fitted(self, name, *options):
        return self.ask("fit", self.path("model.bm"), *self.data, *options, "-o", self.path(f"{name}.json"))

    def weights(self, fit, key="estimate"):
        return np.array([weight[key] for weight in fit["parameters"] if weight["status"] != "fixed"], float)

    def is_regular(self, fit):
        return fit["converged"] and {p["status"] for p in fit["parameters"]} <= {"estimated", "fixed"}

    def posterior(self, theta):
        prior = self.model.precision @ theta**2 / 2 + self.model.rate @ np.abs(theta)
        return self.truth.log_likelihood(theta) - prior

    def method(self, name):
        # Restarts take most of the time, so only the default makes them.
        once = ("--restarts", 1) if self.model.hidden and name in reference.RISKS else ()
        fit = self.fitted(name, "--method", name, *once)
        ran, theta = fit["method"], self.weights(fit)
        truth = self.truth if name in ("auto", "mle") else self.complete
        close(fit["n"], truth.n)
        assert np.isfinite(theta).all() and len(theta) == self.case.size
        if fit["log_likelihood"] is not None:
            close(fit["log_likelihood"], truth.log_likelihood(theta))
        if name in ("auto", "mle"):
            assert fit["converged"]
        if ran in reference.RISKS and ran != "halo":
            self.is_at_minimum(fit, truth, theta)
        errors = self.weights(fit, "se")
        if ran == "mle" and self.is_regular(fit) and not self.model.rate.any() and not errors.max() > 10:
            # Replicates agree with the sandwich only in large samples, and a few rows can decide a weight.
            expected = np.sqrt(truth.covariance(theta).diagonal())
            if "replicates" in self.study.features:
                assert 0.7 < np.median(errors / expected) < 1.5
            else:
                close(errors, expected, 1e-3)
        return fit

    def is_at_minimum(self, fit, truth, theta):
        """The risk is the reference's, and no small step lowers it."""
        method, table = fit["method"], truth.table()

        def risk(point):
            if method == "mle":
                return -truth.log_likelihood(point) / truth.n
            return reference.RISKS[method](self.case, point, table)

        def penalised(point):
            prior = self.model.precision @ point**2 / 2 + self.model.rate @ np.abs(point)
            # The κ of the localized PS risk at its default exponents.
            return risk(point) / ((0.01 / 0.99) / (1 + 0.01 / 0.99) ** 2 if method == "lps" else 1) + prior / truth.n

        close(fit["risk"], risk(theta))
        if fit["converged"]:
            step = 1e-3 * np.random.default_rng(self.study.seed).normal(size=len(theta))
            assert min(penalised(theta + step), penalised(theta - step)) > penalised(theta) - 1e-7

    def saving(self):
        opened = load_fit(self.file)
        close(opened.theta, self.theta, 0)
        for name in ("again.json", "again.npz"):
            opened.save(self.path(name))
            again = load_fit(self.path(name))
            assert again.summary() == opened.summary() and again.params == opened.params

    def score(self):
        score, truth = self.ask("score", self.file, *self.data), self.truth
        close([score["n"], score["mean_log_likelihood"]], [truth.n, truth.log_likelihood(self.theta) / truth.n])
        close(score["mean_pseudo_log_likelihood"], -reference.pl(self.case, self.theta, self.complete.table()))
        psi = self.case.psi(self.theta)
        expected = [
            np.nan if None in row.x + row.g else psi[self.case.strata.index(row.g), self.case.cells.index(row.x)]
            for row, _ in self.study.rows
            if row.inside
        ]
        close(column(self.ask("score", self.file, *self.data, "--rows")["rows"], "log_weight"), expected)

    def residuals(self):
        statistics = self.ask("residuals", self.file, *self.data)["statistics"]
        free = [row for row, p in zip(statistics, self.fit["parameters"], strict=True) if p["status"] != "fixed"]
        for key, means in zip(("observed", "fitted"), self.truth.means(self.theta), strict=True):
            close(column(free, key), self.truth.weights @ means / self.truth.n)

    def joint(self):
        """One stratum's probabilities, with an axis for each visible and hidden variable."""
        shape = [len(variable.values) for variable in (*self.model.visible, *self.model.hidden)]
        return softmax(self.case.log_q(self.theta)[self.stratum]).reshape(shape)

    def query(self):
        variables, joint = (*self.model.visible, *self.model.hidden), self.joint()
        asked = ("query", self.file, "x1", variables[-1].label, *self.given, "--given", f"x2={variables[1].words[0]}")
        expected = joint[:, 0].reshape(2, -1, joint.shape[-1]).sum(axis=1).ravel()
        close(column(self.ask(*asked)["table"], "probability"), expected / expected.sum())
        for cell in self.ask(*asked, "--intervals")["table"]:
            assert cell["ci_low"] is None or cell["ci_low"] - 1e-9 <= cell["probability"] <= cell["ci_high"] + 1e-9

    def likeliest(self):
        rows = self.ask("query", self.file, "--most-likely", 3, *self.given)["rows"]
        psi = self.case.psi(self.theta)[self.stratum][self.case.allowed[self.stratum]]
        close(column(rows, "log_weight"), np.sort(psi)[::-1][:3])

    def predict(self):
        rows = [row for row, _ in self.study.rows if row.inside]
        answered = [None not in row.g for row in rows]
        answers = self.ask("predict", self.file, *self.data, "--keep", "side")["rows"]
        assert column(answers, "side") == [row.side for row in rows]
        answers = list(itertools.compress(answers, answered))
        rows = list(itertools.compress(rows, answered))
        logs = self.case.log_q(self.theta)[[self.case.strata.index(row.g) for row in rows]]
        agrees = cells_agreeing(self.case, column(map(vars, rows), "x"))
        posterior = softmax(np.where(agrees[:, :, None], logs, -np.inf), axis=(1, 2)).reshape(-1, *self.joint().shape)
        checked = 0
        for axis, variable in enumerate((*self.model.visible, *self.model.hidden), 1):
            if (key := f"{variable.label}={variable.words[-1]}") in answers[0]:
                close(column(answers, key), posterior.take(-1, axis).reshape(len(rows), -1).sum(axis=1))
                checked += 1
        assert checked or "lag" in self.study.features

    def forecast(self):
        """With lags, `predict` also gives the next day, at that day's covariates where the file has them."""
        rows = {(row.person, row.day): row for row, _ in self.study.rows if row.inside}
        answers, joint = self.ask("predict", self.file, *self.data)["rows"], np.exp(self.case.log_p(self.theta))
        high, expected = [x[0] == 1 for x in self.case.cells], []
        for (person, day), row in rows.items():
            later = zip(rows.get((person, day + 1), row).g[:-1], row.g, strict=False)
            g = (*(now if value is None else value for value, now in later), row.x[1])
            expected.append(np.nan if None in g else joint[self.case.strata.index(g)] @ high)
        close(column(answers, f"next(x1)={self.model.x[0].words[1]}"), expected)

    def series(self):
        """The rows that are drawn forward can be read again, and are about as likely as the model expects."""
        given = [
            word
            for pair in zip(self.given[::2], self.given[1::2], strict=True)
            if "lag" not in pair[1]
            for word in pair
        ]
        self.run("sample", self.file, "-n", 150, "--seed", 0, *given, "-o", self.path("series.csv"))
        score = self.ask("score", self.file, self.path("series.csv"))
        assert score["n"] == 150 - ("lag" in self.study.features)
        assert score["mean_log_likelihood"] > -np.log(len(self.case.cells)) - 0.15

    def entropy(self):
        figures = self.ask("entropy", self.file, *self.given, "--temperatures", "0.5")
        psi = self.case.psi(self.theta)[self.stratum][self.case.allowed[self.stratum]]
        close(figures["bits"], -softmax(psi) @ (psi - logsumexp(psi)) / np.log(2))
        close(figures["heat_capacity"][0]["value"], np.cov(psi, aweights=softmax(2 * psi), bias=True) * 4, 1e-5)

    def sample(self):
        """Every third study asks for Markov chains, whose rows are worth less than independent ones."""
        chains = ("--chains", 500, "--burn-in", 60, "--thin", 10) if self.study.seed % 3 == 0 else ()
        heat = (1, 1, 1, 0.8, 1.5)[self.study.seed % 5]
        text = self.run("sample", self.file, "-n", 2_000, "--seed", 0, *self.given, *chains, "--temperature", heat)
        visible, rows = self.model.visible, list(csv.DictReader(io.StringIO(text)))
        words = [tuple(v.word(value) for v, value in zip(visible, x, strict=True)) for x in self.case.cells]
        drawn = np.bincount([words.index(tuple(row.values())[: len(visible)]) for row in rows], minlength=len(words))
        assert len(rows) == 2_000 and not drawn[~self.case.allowed[self.stratum]].any()
        chances = softmax(self.case.psi(self.theta)[self.stratum] / heat)
        tails = np.minimum(binom.cdf(drawn, 2_000, chances), binom.sf(drawn - 1, 2_000, chances))
        assert tails.min() > (1e-16 if chains else 1e-8)

    def classes(self):
        tables = self.ask("classes", self.file, *self.data)
        truth = self.complete if self.fit["n"] < self.truth.n else self.truth
        shares = softmax(self.case.log_q(self.theta), axis=(1, 2)).sum(axis=1)[truth.stratum]
        close(column(tables["shares"], "estimate"), np.sort(truth.weights @ shares / truth.n)[::-1], 1e-4)
        if tables["entropy"] > 0.2:
            outcomes = self.ask("classes", self.file, *self.data, "--outcome", "side")["outcomes"]
            close(sum(column(outcomes, "estimate")), 2)

    def export(self, to):
        text = self.run("export", self.file, "--to", to)
        if to == "csv":
            close(column(csv.DictReader(io.StringIO(text)), "estimate"), column(self.fit["parameters"], "estimate"))
        elif to == "uai":
            close(softmax(uai_log_weights(text)), self.joint())
        else:
            assert "x1" in text

    def coding(self, coding):
        """The products of the recoded export give the same distribution."""
        rows = list(csv.DictReader(io.StringIO(self.run("export", self.file, "--to", "csv", "--coding", coding))))
        variables = (*self.model.visible, *self.model.hidden)
        if self.model.given or self.model.rules or "total" in self.study.features:
            return
        states = np.indices(self.joint().shape)
        factors = {}
        for v, state in zip(variables, states, strict=True):
            factors |= {f"({v.label}=={value})": state == i for i, value in enumerate(v.values)}
            two = len(v.values) == 2
            factors[v.label] = (2 * state - 1 if coding == "spin" else state) if two else np.array(v.values)[state]
        products = (np.prod([factors[name] for name in row["name"].split("*")], axis=0) for row in rows)
        close(softmax(sum(float(row["estimate"]) * p for row, p in zip(rows, products, strict=True))), self.joint())

    def centrality(self):
        nodes = self.ask("centrality", self.file, *self.data)["nodes"]
        assert column(nodes, "variable") == [variable.label for variable in self.model.visible]
        others = ",".join(variable.label for variable in self.model.visible[1:])
        first = self.ask("centrality", self.file, "--groups", "one=x1", "--groups", f"rest={others}")["nodes"][0]
        close(first["bridge_strength"], np.array(first["strength"], float))

    def compare(self):
        smaller = re.sub(r"(?m)^(term|prior) J .*\n", "", self.model.source)
        Path(self.path("smaller.bm")).write_text(smaller, encoding="utf-8")
        fits = self.ask("compare", self.path("smaller.bm"), self.path("auto.json"), "--data", *self.data)["fits"]
        larger = next(fit for fit in fits if fit["name"].endswith("auto.json"))
        close(larger["log_likelihood"], self.truth.log_likelihood(self.weights(self.fits["auto"])))
        assert larger["p_value"] is None or 0 <= larger["p_value"] <= 1

    def describing(self):
        assert self.ask("check", self.path("model.bm"), *self.data, "--no-time")["ok"]
        assert "ψ" in self.run("show", self.path("model.bm"), *self.data)
        assert "visible" in self.run("init", *self.data)

    def scheduler(self):
        """Every pass over the rows is a round trip, so the fit takes only a few steps."""
        few = ("--method", "mle", "--max-iter", 2, *("--restarts", 1) * bool(self.model.hidden))
        commands = ("fit", self.path("model.bm"), *self.data, *few), ("score", self.file, *self.data)
        with local_cluster(self.folder) as cluster:
            there = [self.ask(*command, "--scheduler", cluster.scheduler_address) for command in commands]
            # A client lives as long as its shards do.
            gc.unfreeze()
            gc.collect()
        assert there == [self.ask(*command) for command in commands]

    def recordings(self):
        """The visible cells as one of a file's arrays, and as spike times, wherever those can hold the study."""
        features, rows = self.study.features, [row.x for row, _ in self.study.rows]
        if self.study.options or self.model.given or features & {"labels", "open array", "levels", "potts", "time"}:
            return
        np.savez(self.path("cells.npz"), cells=np.array(rows, float).T, other=np.eye(2))
        files = [(self.path("cells.npz"), "--array", "cells", "--axes", "columns,rows")]
        if not features & {"spins", "scores", "missing", "codebook"} and any(rows[-1]):
            spikes = (f"x{unit + 1},{time + 0.5}\n" for time, unit in np.argwhere(rows))
            Path(self.path("spikes.csv")).write_text("unit,time\n" + "".join(spikes), encoding="utf-8")
            files.append((self.path("spikes.csv"), "--bin", 1))
        for file in files:
            score = self.ask("score", self.file, *file)
            close(score["mean_log_likelihood"] * score["n"], self.truth.log_likelihood(self.theta))

    def mcmle(self):
        fit = self.fitted("mcmle", "--method", "mcmle")
        close(fit["n"], self.truth.n)
        if not self.model.hidden:
            assert fit["converged"]
            assert self.posterior(self.weights(fit)) > self.posterior(self.weights(self.fits["mle"])) - 1
            infinite = [[p["status"] == "infinite" for p in f["parameters"]] for f in (fit, self.fits["mle"])]
            assert infinite[0] == infinite[1]

    def cd(self):
        fit = self.fitted("cd", "--method", "cd", "--max-iter", 200)
        close(fit["n"], self.complete.n)
        theta = self.weights(fit)
        assert self.complete.log_likelihood(theta) > self.complete.log_likelihood(0 * theta)

    def selection(self):
        for rule in ("ebic", "cv", "nodewise"):
            self.step(f"select {rule}", self.selected, rule)

    def selected(self, rule):
        fit = self.fitted(rule, "--select", rule)
        truth = self.complete if rule == "nodewise" else self.truth
        close(fit["n"], truth.n)
        if fit["log_likelihood"] is not None:
            close(fit["log_likelihood"], truth.log_likelihood(self.weights(fit)))
        assert load_fit(self.path(f"{rule}.json")).summary()

    def resampling(self):
        fit = self.fitted("bootstrap", "--bootstrap", 20)
        close(fit["n"], self.truth.n)
        for p in fit["parameters"]:
            assert (p["ci_low"] or -np.inf) - 1e-6 <= p["estimate"] <= (p["ci_high"] or np.inf) + 1e-6, p
        assert load_fit(self.path("bootstrap.json")).summary()
        self.fitted("stability", "--stability", 10)
        assert self.ask("centrality", self.path("stability.json"))["stability"]

    def contrast(self):
        contrast = self.ask("contrast", self.path("model.bm"), *self.data, "--by", "side", "--permutations", 19)
        close(sum(contrast["rows"]), self.truth.n)
        assert 0 < contrast["max_difference"]["p"] <= 1

    def pictures(self):
        self.run("report", self.file, *self.data, "-o", self.path("report.html"))
        assert "image/svg" in Path(self.path("report.html")).read_text(encoding="utf-8")
        self.run("plot", self.file, "-o", self.path("plot.svg"))


class MarkovChecker(Checker):
    """With a hidden lag the rows are not independent, so the checks that rest on that differ."""

    def truths(self):
        return MarkovTruth(self.study), None

    def method(self, name):
        fit = self.fitted(name, "--method", name, *("--restarts", 1) * (name == "mle"))
        theta, step = self.weights(fit), 1e-3 * np.random.default_rng(0).normal(size=self.case.size)
        close([fit["n"], fit["log_likelihood"]], [self.truth.n, self.truth.log_likelihood(theta)])
        assert (
            fit["converged"] and max(map(self.posterior, (theta + step, theta - step))) < self.posterior(theta) + 1e-4
        )
        return fit

    def score(self):
        score = self.ask("score", self.file, *self.data)
        close(
            [score["n"], score["mean_log_likelihood"] * score["n"]],
            [self.truth.n, self.truth.log_likelihood(self.theta)],
        )

    def residuals(self):
        statistics = self.ask("residuals", self.file, *self.data)["statistics"]
        assert np.nanmedian(np.abs(np.array(column(statistics, "residual"), float))) < 2

    def predict(self):
        chances, answers = self.truth.posteriors(self.theta), self.ask("predict", self.file, *self.data)["rows"]
        close(column(answers, "k=2"), [chances.get(row, np.nan) for row, _ in self.study.rows if row.inside])

    def classes(self):
        transitions = self.ask("classes", self.file, *self.data)["transitions"]
        chances = softmax(self.case.log_q(self.theta), axis=(1, 2)).sum(axis=1)
        for entry in transitions:
            among = chances[[str(g[-1]) == entry["from"] for g in self.case.strata], int(entry["to"]) - 1]
            assert among.min() - 1e-4 <= entry["estimate"] <= among.max() + 1e-4
        assert len(transitions) == 6


def checker_for(study, folder):
    return (MarkovChecker if "hidden lag" in study.features else Checker)(study, folder)


def uai_log_weights(text):
    words = iter(text.split()[1:])
    sizes = [int(next(words)) for _ in range(int(next(words)))]
    scopes = [[int(next(words)) for _ in range(int(next(words)))] for _ in range(int(next(words)))]
    states, total = np.indices(sizes), 0
    for scope in scopes:
        table = np.reshape([float(next(words)) for _ in range(int(next(words)))], [sizes[v] for v in scope])
        total = total + np.log(table)[tuple(states[scope])]
    return total
