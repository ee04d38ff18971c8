"""Saved files: round trips, damage, and files written by earlier versions."""

import json

import numpy as np
import pytest
from formulaic import model_matrix

import bayeslin as bl
import oracles
from fixtures import make
from support import close, problem, refused, same_posterior, with_ones


@pytest.fixture
def saved(frame, tmp_path):
    bl.fit("y ~ log(b) + g", frame).save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def rewrite(path, edit):
    """Replace the file's JSON text with edit(text)."""
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    text = edit(arrays["metadata"].tobytes().decode())
    np.savez(path, **{**arrays, "metadata": np.frombuffer(text.encode(), np.uint8)})


@pytest.mark.parametrize(
    ("n", "options"),
    [
        (30, {}),
        (30, {"prior": bl.Shrink(), "intercept": False}),
        (30, {"prior": {("x0", "Intercept"): bl.Normal([0, 1], cov=[[4, 1], [1, 9]])}, "noise": 1}),
        (30, {"prior": bl.Normal(sd=2), "noise": bl.HalfCauchy(1)}),
        (30, {"noise": bl.Flat(), "weights": np.linspace(1, 2, 30)}),
        (6, {}),
    ],
)
def test_a_loaded_posterior_is_the_same_and_learns_the_same(n, options, tmp_path):
    X, y = problem(n + 10, 8)
    fit = bl.fit(X[:n], y[:n], **options)
    fit.save(str(tmp_path / "fit.npz"))
    loaded = bl.load(str(tmp_path / "fit.npz"))
    same_posterior(loaded, fit, 1e-12)
    same_posterior(loaded.update(X[n:], y[n:]), fit.update(X[n:], y[n:]), 1e-12)
    assert str(loaded) == str(fit)
    assert [path.name for path in tmp_path.iterdir()] == ["fit.npz"]


def test_a_tall_model_does_not_grow_with_its_rows(tmp_path):
    for n in (100, 10_000):
        bl.fit(*problem(n)).save(tmp_path / f"{n}.npz")
    assert (tmp_path / "10000.npz").stat().st_size < (tmp_path / "100.npz").stat().st_size + 200


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_is_refused(kept, saved):
    content = saved.read_bytes()
    saved.write_bytes(content[: int(kept * len(content))])
    with refused("model.npz"):
        bl.load(saved)


def test_a_newer_file_is_refused(saved):
    rewrite(saved, lambda text: json.dumps({**json.loads(text), "version": 99}))
    with refused("99"):
        bl.load(saved)


@pytest.mark.parametrize("text", ["", "[]", '{"version": 1}'])
def test_damaged_metadata_are_refused(text, saved):
    rewrite(saved, lambda _: text)
    with refused("model.npz"):
        bl.load(saved)


def test_other_files_are_refused(tmp_path):
    np.savez(tmp_path / "other.npz", a=np.ones(3))
    np.savez(tmp_path / "pickled.npz", metadata=np.array([{"version": 1}], dtype=object))
    np.save(tmp_path / "array.npy", np.ones(3))
    for name in ("other.npz", "pickled.npz", "array.npy", "absent.npz"):
        with refused(name):
            bl.load(tmp_path / name)


def test_code_in_a_saved_formula_is_not_run(saved, frame, monkeypatch):
    monkeypatch.chdir(saved.parent)
    rewrite(saved, lambda text: text.replace("log(b)", "log(open('marker', 'w'))"))
    with refused():
        bl.load(saved).predict(frame)
    assert not (saved.parent / "marker").exists()


def test_saving_into_an_absent_folder_is_refused(tmp_path):
    with refused("absent"):
        bl.fit(*problem()).save(tmp_path / "absent" / "fit.npz")


@pytest.mark.parametrize("design", ["formula", "array"])
@pytest.mark.parametrize("kind", make.KINDS)
def test_files_of_format_1_still_load(kind, design):
    loaded = bl.load(make.FOLDER / "v1" / f"{kind}-{design}.npz")
    y = make.TABLE["y"].to_numpy()
    if design == "formula":
        A, new = model_matrix(make.FORMULA, make.TABLE).rhs.to_numpy(float), make.TABLE[:2]
    else:
        A, new = with_ones(make.X), make.X[:2]

    assert loaded.n == len(y)
    if kind == "statistics":
        loaded, expected = bl.mle(loaded), oracles.least_squares(A, y)
    elif kind == "estimate":
        expected = oracles.ridge(A[:, 1:], y, make.PENALTY)
    else:
        posterior = oracles.shrink(A, y)
        same_posterior(loaded, posterior, 1e-6)
        expected = posterior.coef
    close(loaded.coef, expected, 1e-6)
    close(loaded.predict(new), A[:2] @ expected, 1e-6)


def test_a_sampled_posterior_of_format_1_still_loads():
    path = make.FOLDER / "v1" / "posterior-sampled.npz"
    loaded = bl.load(path)
    fresh = bl.fit(*make.DESIGNS["array"], prior=bl.BayesianLasso(), draws=5000)
    with np.load(path) as arrays:
        assert np.array_equal(loaded.draws["lasso_rate"], arrays["lasso_rate"])
    assert np.all(np.abs(loaded.coef - fresh.coef) < 0.15 * fresh.sd)
    law = fresh.predictive(make.X[:2])
    assert np.abs(loaded.predictive(make.X[:2]).interval() - law.interval()).max() < 0.1 * law.sd[0]


def test_a_noise_model_of_format_1_still_loads():
    """It keeps its approximation, which a new fit betters. tests/released holds its own answers."""
    loaded = bl.load(make.FOLDER / "v1" / "posterior-noise-model.npz")
    fresh = make.SINGLES["posterior-noise-model"]()
    table, law = fresh.noise_table(), fresh.predictive(make.TABLE)
    close(loaded.noise_table()["mean"], table["mean"], 0.3, scale=table["sd"])
    close(loaded.predictive(make.TABLE).interval(), law.interval(), 0.1, scale=law.sd[:, None])
    close(bl.loo(loaded, make.TABLE).elpd, bl.loo(fresh, make.TABLE).elpd, 0.02)
    close(loaded.sample(20_000, 0).std(axis=0), loaded.sd, 0.05)
