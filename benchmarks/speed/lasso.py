"""Lasso paths and cross-validation, beside scikit-learn, glmnet and adelie, at equal penalties.

glmnet runs through Rscript, and adelie through the interpreter that ADELIE_PYTHON names. Each times
itself, so that starting up and reading the data are left out. Peers keep their default tolerances.
"""

import os
import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV, lasso_path
from sklearn.model_selection import PredefinedSplit

import bayeslin as bl
from benchmarks.speed._timing import duration, print_table, seconds, shape

FOLDS = 10

# Both scripts take the folder, the rows, the columns and the work. They write their best time,
# and then the slopes for each penalty, or for "cv" the error at each.
GLMNET = """
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)  # do not cut the path short
args <- commandArgs(TRUE); n <- as.integer(args[2]); d <- as.integer(args[3])
read <- function(name, size) readBin(file.path(args[1], name), "double", size)
X <- matrix(read("X", n * d), n); y <- read("y", n); alphas <- read("alphas", 100)
folds <- read("folds", n) + 1; times <- c()
while (sum(times) < 3) times <- c(times, system.time(
  fit <- if (args[4] == "cv") cv.glmnet(X, y, lambda = alphas, foldid = folds, standardize = FALSE)
         else glmnet(X, y, lambda = alphas, standardize = FALSE))[["elapsed"]])
result <- if (args[4] == "cv") fit$cvm else as.vector(as.matrix(fit$beta))
writeBin(c(min(times), result), file.path(args[1], "result"))
"""
ADELIE = """
import os, sys, time
import adelie, numpy as np
os.chdir(sys.argv[1])
X = np.fromfile("X").reshape(int(sys.argv[3]), -1).T
y, alphas, times = np.fromfile("y"), np.fromfile("alphas"), []
for threads in {1, os.cpu_count()}:
    began = time.perf_counter()
    while time.perf_counter() < began + 2:
        start = time.perf_counter()
        fit = adelie.grpnet(adelie.matrix.dense(X, n_threads=threads), adelie.glm.gaussian(y),
            lmda_path=alphas, early_exit=False, progress_bar=False, n_threads=threads)
        times.append(time.perf_counter() - start)
np.append(min(times), fit.betas.toarray()).tofile("result")
"""


class Skipped(Exception):
    """Why a peer has no result."""


def sparse_regression(n, d):
    """Neighbouring columns are correlated 0.5, and 20 have an effect."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, d))
    for j in range(1, d):
        X[:, j] = 0.5 * X[:, j - 1] + 0.75**0.5 * X[:, j]
    effects = np.zeros(d)
    effects[rng.choice(d, 20, replace=False)] = rng.standard_normal(20)
    return X, X @ effects + rng.standard_normal(n)


def timed(call):
    results = [None]

    def keep():
        results[0] = call()

    return seconds(keep), results[0]


def ours(X, y, penalties, folds):
    if folds is None:
        return timed(lambda: bl.lasso_path(X, y, penalties=penalties).coefs[:, 1:])
    return timed(lambda: bl.lasso(X, y, folds=folds).cv.error)


def scikit_learn(X, y, penalties, folds):
    alphas = penalties / len(y)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        if folds is None:
            return timed(lambda: lasso_path(X - X.mean(axis=0), y - y.mean(), alphas=alphas)[1].T)
        learner = LassoCV(alphas=alphas, cv=PredefinedSplit(folds), n_jobs=-1)
        return timed(lambda: learner.fit(X, y).mse_path_.mean(axis=1))


def external(program, script, X, y, penalties, folds):
    with tempfile.TemporaryDirectory() as name:
        folder, labels = Path(name), np.zeros(len(y)) if folds is None else folds
        for file, values in {
            "X": X.T,
            "y": y,
            "alphas": penalties / len(y),
            "folds": labels,
        }.items():
            np.ascontiguousarray(values, float).tofile(folder / file)
        (folder / "script").write_text(script)
        work = "path" if folds is None else "cv"
        command = [program, folder / "script", folder, *map(str, X.shape), work]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise Skipped(" ".join(done.stderr.split())[-120:])
        result = np.fromfile(folder / "result")
    return result[0], result[1:].reshape(-1, X.shape[1]) if folds is None else result[1:]


def glmnet(*work):
    if not shutil.which("Rscript"):
        raise Skipped("Rscript is not installed")
    return external("Rscript", GLMNET, *work)


def adelie(X, y, penalties, folds):
    if folds is not None:
        raise Skipped("its cross-validation chooses its own folds and penalties")
    if not (python := shutil.which(os.environ.get("ADELIE_PYTHON", ""))):
        raise Skipped("set ADELIE_PYTHON to an interpreter that has it")
    return external(python, ADELIE, X, y, penalties, folds)


def violation(X, y, penalties, slopes):
    """The worst breach of the optimality conditions, as a share of the largest penalty."""
    X, bound = X - X.mean(axis=0), penalties[: len(slopes), None]
    pull = (y - y.mean() - slopes @ X.T) @ X
    breach = np.where(slopes == 0, np.abs(pull) - bound, np.abs(pull - bound * np.sign(slopes)))
    return breach.max() / penalties[0]


def refitted_curve(X, y, penalties, folds):
    """The held-out error of tightly converged scikit-learn refits."""
    learner = LassoCV(alphas=penalties / len(y), cv=PredefinedSplit(folds), tol=1e-13)
    squares = learner.set_params(max_iter=100_000).fit(X, y).mse_path_ @ np.bincount(folds)
    return squares / len(y)


def compare(X, y, folds, target):
    penalties, times = bl.lasso_path(X, y).penalties, {}
    if folds is None:
        inaccuracy = partial(violation, X, y, penalties)
    else:
        exact = refitted_curve(X, y, penalties, folds)

        def inaccuracy(curve):
            return np.abs(curve / exact - 1).max()

    contenders = {
        "bayeslin": ours,
        "scikit-learn": scikit_learn,
        "glmnet": glmnet,
        "adelie": adelie,
    }
    for name, contender in contenders.items():
        try:
            times[name], result = contender(X, y, penalties, folds)
        except Skipped as reason:
            yield [name, f"skipped: {reason}", "", ""]
        else:
            ratio = times[name] / times["bayeslin"]
            yield [name, duration(times[name]), f"{ratio:.1f}×", f"{inaccuracy(result):.0e}"]
    own = times.pop("bayeslin")
    lead = min(times.values()) / own
    verdict = f"≥ {target}×: {'met' if lead >= target else '**missed**'}"
    yield ["fastest peer", duration(lead * own), f"{lead:.1f}×; {verdict}", ""]


def run(scale):
    tall, wide = sparse_regression(round(200_000 * scale), 100), sparse_regression(500, 10_000)
    folds = np.random.default_rng(1).permutation(len(tall[1])) % FOLDS
    for title, (X, y), labels, target in [
        ("Lasso path", tall, None, 5),
        (f"Lasso, {FOLDS}-fold cross-validation", tall, folds, 12),
        ("Lasso path down to 1%", wide, None, 1),
    ]:
        accuracy = "optimality breach" if labels is None else "relative error of the curve"
        print_table(
            f"{title}, {shape(*X.shape)}",
            ["", "time", "over bayeslin's", accuracy],
            compare(X, y, labels, target),
        )
