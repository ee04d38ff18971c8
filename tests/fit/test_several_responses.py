"""Each of several responses equals its own fit, and they share the work."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import bayeslin as bl
from bayeslin._cli import main
from bayeslin._data import source
from support import PENGUINS, close, grouped, may_warn, refused, same_posterior, warns, with_ones

VERBS = {
    "flat": bl.fit,
    "shrink": partial(bl.fit, prior=bl.Shrink()),
    "normal": partial(bl.fit, prior=bl.Normal(0.1, 2), noise=1.0),
    "mle": bl.mle,
    "ridge": partial(bl.ridge, penalty=3, standardize=True),
    "ridge-cv": partial(bl.ridge, folds=4),
    "lasso-cv": partial(bl.lasso, folds=4),
}


def arrays(n=40, d=4, r=3):
    rng = np.random.default_rng(0)
    X = rng.normal(2, 1, (n, d))
    return X, (X @ rng.normal(size=(d, r)) + rng.normal(size=(n, r))) * 10.0 ** (np.arange(r) % 3)


def same(actual, expected, tol=1e-8):
    assert (actual.names, actual.n_dropped) == (expected.names, expected.n_dropped)
    if isinstance(expected, bl.Posterior):
        same_posterior(actual, expected, tol)
        return
    close(actual.coef, expected.coef, tol)
    close(actual.noise_sd, expected.noise_sd, tol)
    if expected.cv:
        close(actual.cv.error, expected.cv.error, tol)


@may_warn
@pytest.mark.parametrize("verb", VERBS)
@pytest.mark.parametrize("shape", [(40, 4, 3), (5000, 5, 3), (12, 4, 10), (9, 12, 2)], ids=str)
def test_arrays_equal_their_own_fits(verb, shape):
    X, Y = arrays(*shape)
    if verb == "mle" and len(X) < X.shape[1]:
        X = X[:, :7]
    mass = {"counts": 1 + np.arange(len(X)) % 2, "weights": 1 + np.arange(len(X)) % 3}
    fits = VERBS[verb](X, Y, **mass)
    assert list(fits) == [f"y{j}" for j in range(Y.shape[1])]
    for fit, y in zip(fits.values(), Y.T, strict=True):
        same(fit, VERBS[verb](X, y, **mass))


def test_against_least_squares():
    X, Y = arrays()
    coef = np.linalg.lstsq(with_ones(X), Y, rcond=None)[0]
    for given in Y, Y.tolist(), pd.DataFrame(Y), dict(zip("abc", Y.T, strict=True)):
        for rows in X, pd.DataFrame(X).add_prefix("c"), sparse.csr_array(X):
            fits = bl.mle(rows, given)
            close(fits.coef, coef)
            close(fits.predict(rows), with_ones(X) @ coef)
    assert isinstance(bl.mle(X, Y[:, :1]), bl.Estimate)


@may_warn
def test_a_response_may_repeat_another_or_be_exact():
    X, Y = arrays(5000)
    Y = np.column_stack([Y[:, 0], 2 * Y[:, 0], X @ [1, 2, 3, 4], np.ones(len(X)), Y[:, 1]])
    for fit, y in zip(bl.mle(X, Y).values(), Y.T, strict=True):
        close(fit.coef, bl.mle(X, y).coef)
        assert fit.noise_sd == pytest.approx(bl.mle(X, y).noise_sd, abs=1e-10)


@pytest.mark.parametrize(
    ("right", "options"),
    [
        ("scale(x) * kind + offset(z)", {"weights": "w"}),
        ("x + (1 | g)", {}),
        ("x", {"noise": bl.Sandwich(cluster="h")}),
        ("s(x)", {}),
    ],
)
@may_warn
def test_formulas_equal_their_own_fits_whatever_is_missing(right, options):
    data = grouped().assign(u=lambda d: (d.y + d.z**2).where(d.kind != "a"))
    data.loc[3, "x"] = np.nan
    lefts = ["y", "u", "scale(w)", "maximum(y, z)"]
    fits = bl.fit(f"cbind({', '.join(lefts)}) ~ {right}", data, **options)
    assert list(fits) == lefts
    for left in lefts:
        alone = bl.fit(f"{left} ~ {right}", data, **options)
        same(fits[left], alone, 1e-6)
        assert fits[left]._stats._design == alone._stats._design
    assert fits["y"].n_dropped == 1 < fits["u"].n_dropped


def test_a_dot_takes_in_no_response():
    data = grouped()[["y", "x", "z", "w"]].rename(columns={"w": "a ~ b, c"})
    fits = bl.mle("cbind(y, `a ~ b, c`) ~ .", data)
    assert fits.names == ["Intercept", "x", "z"]
    same(fits["a ~ b, c"], bl.mle("`a ~ b, c` ~ x + z", data))


def test_the_rows_are_read_once_and_decomposed_once(monkeypatch):
    def calls(formula):
        with monkeypatch.context() as patch:
            made = []
            for owner, name in (source, "read_batch"), (np.linalg, "eigh"):
                original = getattr(owner, name)
                patch.setattr(owner, name, lambda *a, f=original: made.append(f) or f(*a))
            bl.ridge(f"{formula} ~ x + z", data, folds=3)
        return len(made)

    data = grouped()
    assert calls("cbind(y, w, c, g)") == calls("y") > 4


@may_warn
def test_wide_sparse_rows_stay_sparse():
    X = sparse.random_array((60, 400), density=0.05, rng=0, format="csr")
    Y = arrays(60)[1]
    for verb in VERBS["shrink"], VERBS["ridge"]:
        for fit, y in zip(verb(X, Y).values(), Y.T, strict=True):
            assert fit._stats._moments.is_sparse
            close(fit.coef, verb(X.toarray(), y).coef, 1e-7)


def test_on_dask():
    da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
    X, Y = arrays()
    fits = bl.mle(da.from_array(X, (15, 4)), da.from_array(Y, (15, 3)))
    close(fits.coef, bl.mle(X, Y).coef)
    data, formula = grouped(), "cbind(y, z) ~ x"
    lazy = dd.from_pandas(data, 2)
    close(bl.mle(formula, lazy).predict(lazy).compute(), bl.mle(formula, data).predict(data))


@pytest.mark.parametrize("verb", ["shrink", "ridge"])
def test_update_save_and_load(verb, tmp_path):
    X, Y = arrays()
    Y, path = pd.DataFrame(Y, columns=list("abc")), tmp_path / "fits.npz"
    VERBS[verb](X[:20], Y[:20]).save(path)
    fits = bl.load(path).update(X[20:-1], Y[20:-1][list("cab")]).update(X[-1], Y.to_numpy()[-1])
    fits.save(path)
    for name, fit in bl.load(path).items():
        same(fit, VERBS[verb](X, Y[name]))
    assert fits.table().loc["b"].equals(fits["b"].table())
    with refused("a column for each of the responses"):
        fits.update(X, Y[["a", "b"]])


def test_it_prints_and_points_to_each_fit():
    fits = bl.fit("cbind(body_mass_g, bill_depth_mm) ~ species", PENGUINS)
    assert f"{fits['bill_depth_mm'].coef[0]:.4g}" in repr(fits)
    with pytest.raises(AttributeError, match=r"fits\['body_mass_g'\].interval"):
        fits.interval()
    with pytest.raises(KeyError, match="Did you mean 'body_mass_g'"):
        fits["body_mass"]


def test_a_warning_is_given_once_and_names_whom_it_concerns():
    X, Y = arrays()
    with warns("^(?!For )") as caught:
        bl.mle(np.column_stack([X, X[:, 0]]), Y)
    assert len(caught) == 1
    with warns("^For 'y1': "):
        bl.fit(X, np.column_stack([Y[:, 0], X[:, 0]]))


def test_a_command_takes_one_response(tmp_path, capsys):
    formula, path = "cbind(year, body_mass_g) ~ sex", str(tmp_path / "fits.npz")
    assert main(["fit", formula, str(PENGUINS)]) != 0
    assert "'year ~ sex', 'body_mass_g ~ sex'" in capsys.readouterr().err
    bl.fit(formula, PENGUINS).save(path)
    assert main(["show", path]) != 0
    assert "bl.load(path)['year']" in capsys.readouterr().err


def test_refusals():
    (X, Y), data = arrays(), grouped()
    for formula, reason in {
        "y + log(w) ~ x": r"cbind\(y, log\(w\)\).*I\(y \+ log\(w\)\)",
        "cbind(y, y) ~ x": "both named 'y'",
        "cbind(y, z) ~ z": "z is on both sides",
        "cbind(y, kind) ~ x": "response 'kind'",
        "cbind(y, ) ~ x": "look like",
        "cbind(y, z ~ x": "look like",
        "cbind(y, z) + w ~ x": "look like",
    }.items():
        with refused(reason):
            bl.fit(formula, data)
    with refused("one at a time"):
        bl.ridge_path("cbind(y, z) ~ x", data)
    Y[5, 2] = np.nan
    for rows in X, pd.DataFrame(X):
        with refused("response 'y2'.*NaN"):
            bl.fit(rows, Y)


def test_verbs_of_one_fit_say_how_to_pick_it(frame):
    fits = bl.fit("cbind(y, a) ~ b + g", frame)
    for verb in bl.check, bl.loo, bl.means:
        with pytest.raises(bl.BayeslinError, match=r"Pick one, as in fits\['y'\]"):
            verb(fits, frame)
    assert bl.loo(fits["y"], frame).rmse == pytest.approx(
        bl.loo(bl.fit("y ~ b + g", frame), frame).rmse
    )
