"""Learning row by row, forgetting, and never losing the saved model."""

import errno
import os

import numpy as np
import pytest

import bayeslin as bl
from bayeslin._cli import main
from support import close, problem, refused


def test_20_000_single_updates_far_from_zero_equal_the_batch_fit():
    offset = 1e9
    X, y = problem(20_010, 2)
    X, y = X + offset, y + offset
    fit = bl.fit(X[:10], y[:10])
    for i in range(10, len(y)):
        fit = fit.update(X[i], y[i])
    # Subtracting the offset again is exact, so this is the same problem, well conditioned.
    batch = bl.fit(X - offset, y - offset)
    close(fit.coef[1:], batch.coef[1:], 1e-11)
    close(fit.sd[1:], batch.sd[1:], 1e-11)
    predicted = batch.predict(X[:5] - offset)
    close(fit.predict(X[:5]) - offset, predicted, 1e-11 + 1e-16 * offset, scale=batch.noise_sd)


def test_forgetting_leaves_an_unvisited_direction_at_the_prior():
    rng = np.random.default_rng(0)
    fit = bl.fit(np.zeros((0, 2)), [], prior=bl.Normal(0, 2), noise=1, intercept=False)
    for t in rng.normal(size=3000):
        fit = fit.update([t, t], 3 * t + rng.normal(), discount=0.98)
    close(fit.contrast("x0 - x1").sd, [2 * np.sqrt(2)], 1e-10)
    close(fit.n, 50, 1e-9)


def test_a_new_level_says_how_to_declare_it(frame):
    row = {"y": 1.0, "a": 2.0, "g": "pink"}
    with refused(r"C\(g, levels=\['blue', 'green', 'red', 'pink'\]\)"):
        bl.fit("y ~ a + g", frame).update(row)
    declared = "y ~ a + C(g, levels=['blue', 'green', 'red', 'pink'])"
    assert bl.fit(declared, frame, prior=bl.Normal(0, 5)).update(row).n == 61


@pytest.mark.parametrize("step", ["savez", "fsync"])
@pytest.mark.parametrize(
    ("failure", "status"),
    [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space left on device"), 2)],
)
def test_a_failed_update_leaves_the_old_model(frame, tmp_path, monkeypatch, step, failure, status):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    bl.fit("y ~ a", frame).save("model.npz")
    before = (tmp_path / "model.npz").read_bytes()

    def fail(file, **_):
        if step == "savez":
            file.write(b"half a model")
        raise failure

    monkeypatch.setattr(np if step == "savez" else os, step, fail)
    assert main(["update", "model.npz", "data.csv", "-o", "model.npz"]) == status
    assert (tmp_path / "model.npz").read_bytes() == before
    assert sorted(os.listdir()) == ["data.csv", "model.npz"]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"noise": 0.5},
        {"prior": bl.Normal([1, 2, 3], cov=np.eye(3) + 1), "noise": 0.5},
        {"prior": bl.Shrink()},
    ],
    ids=str,
)
def test_the_quick_route_after_one_row_is_the_general_one(options, intercept):
    X, y = problem(30, 3)
    first = bl.fit(X[:-1], y[:-1], intercept=intercept, **options)
    quick = first.update(X[-1], y[-1], discount=0.9)
    batch = first.update(X[-1:], y[-1:], discount=0.9, counts=[1])  # counts take the general route
    if "Shrink" not in str(options):  # whose draws depend on the signs of eigenvectors
        close(quick.sample(5, 1), batch.sample(5, 1))
    close(quick.predictive(X[:3]).sd, batch.predictive(X[:3]).sd)
    close(quick.predictive(X[0]).interval(), batch.predictive(X[0]).interval())
    close(quick.cov, batch.cov)


@pytest.mark.parametrize("verb", [bl.fit, bl.mle])
def test_a_batch_that_replaces_all_the_old_rows_gets_its_warnings(verb):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 2)), rng.normal(size=30)
    with pytest.warns(bl.BayeslinWarning, match="No estimate for 'x1'"):
        verb(X, y).update(X[:10, [0, 0]], y[:10], discount=0)
