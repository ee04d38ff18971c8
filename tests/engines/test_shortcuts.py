"""What large fits do to save time changes nothing that matters."""

import numpy as np
import pytest

import bayeslin as bl
from bayeslin._engines.exact import leave_out, posterior, solve
from support import close, may_warn, problem, same_posterior


@pytest.mark.parametrize("noise", [None, 1])
def test_loo_of_many_rows_takes_one_node_for_all(noise, monkeypatch):
    X, y = problem(150_000, 2)
    fit, taken = bl.fit(X, y, prior=bl.Shrink(), noise=noise), []
    original = leave_out._Removal.one_for_all
    monkeypatch.setattr(
        leave_out._Removal, "one_for_all", lambda own: taken.append(original(own)) or taken[-1]
    )
    quick = bl.loo(fit, X, y)
    assert np.mean([nodes is not None for nodes in taken]) > 0.9
    monkeypatch.setattr(leave_out, "_ALIKE", 0)
    full = bl.loo(fit, X, y)
    assert np.abs([quick.logpdf - full.logpdf, quick.mean - full.mean]).max() < 1e-7


@may_warn
@pytest.mark.parametrize("shape", [(40, 8), (8, 20)])
@pytest.mark.parametrize(
    "options",
    [
        {"prior": bl.Shrink()},
        {"prior": bl.Shrink(), "intercept": False, "noise": 2},
        {"prior": {"*": bl.Normal(1, 2), "Intercept": bl.Normal(0, 9)}, "noise": bl.HalfNormal(2)},
    ],
    ids=str,
)
def test_a_large_model_loads_without_decomposing_again(shape, options, tmp_path, monkeypatch):
    (X, y), path = problem(*shape), tmp_path / "model.npz"
    fit = bl.fit(X, y, **options)
    monkeypatch.setattr(posterior, "_WORTH_SAVING", 1)
    fit.save(path)
    with monkeypatch.context() as patch:
        patch.setattr(solve, "decompose", None)
        loaded = bl.load(path)
    same_posterior(loaded, fit, 1e-12)
    close(loaded.predictive(X + 1).interval(), fit.predictive(X + 1).interval(), 1e-12)
    close(loaded.sample(3, 0), fit.sample(3, 0), 1e-12)
    same_posterior(loaded.update(X + 1, y), fit.update(X + 1, y))
