"""Cases in which a plausible number would be the wrong one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin._analysis import loo
from bayeslin._cli import main
from fixtures import make
from support import close, may_warn, problem, refused, same_posterior, warns, with_ones

LEVELS = "C(g, levels=['blue', 'green', 'red', 'violet'])"


def saved_and_loaded(model, folder):
    model.save(folder / "model.npz")
    return bl.load(folder / "model.npz")


@pytest.mark.parametrize("n", [4, 30], ids=["no spare row", "many"])
def test_a_known_noise_gives_the_standard_errors(n, tmp_path, capsys):
    X, y = problem(n, 3)
    estimate = bl.map_estimate(X, y, noise=5)
    inverse = np.linalg.inv(with_ones(X).T @ with_ones(X))
    stderr = 5 * np.sqrt(inverse.diagonal())
    close(estimate.stderr, stderr)
    close(estimate._figures(0.9)[:, 3], estimate.coef + stats.norm.ppf(0.95) * stderr)
    close(saved_and_loaded(estimate, tmp_path).stderr, stderr)
    (tmp_path / "new.csv").write_text("x0,x1,x2\n0,0,0\n")
    assert main(["predict", str(tmp_path / "model.npz"), str(tmp_path / "new.csv")]) == 0
    close(float(capsys.readouterr().out.split(",")[-3]), np.hypot(5, stderr[0]))


def test_standard_errors_that_0_1_0_saved_without_the_known_noise_are_corrected():
    # Release 0.1.0 saved this for `map_estimate(make.X, make.TABLE["y"], noise=5)`.
    loaded = bl.load(make.FOLDER / "known-noise-0.1.0.npz")
    inverse = np.linalg.inv(with_ones(make.X).T @ with_ones(make.X))
    close(loaded.stderr, 5 * np.sqrt(inverse.diagonal()))


@may_warn
@pytest.mark.parametrize(
    ("role", "kind", "arguments"),
    [
        ("prior", bl.Flat, ()),
        ("prior", bl.Normal, (0, 0.1)),
        ("prior", bl.Laplace, (0, 0.1)),
        ("prior", bl.Shrink, ()),
        ("prior", bl.Horseshoe, ()),
        ("prior", bl.BayesianLasso, (2, 1)),
        ("noise", bl.Flat, ()),
        ("noise", bl.HalfNormal, (0.1,)),
        ("noise", bl.HalfCauchy, (0.1,)),
        ("noise", bl.Gaussian, ("~ a",)),
        ("noise", bl.StudentT, (4,)),
    ],
)
def test_a_subclass_is_fitted_and_saved_as_its_parent(role, kind, arguments, frame, tmp_path):
    class Own(kind):
        def __init__(self):
            super().__init__(*arguments)
            self.sources = ["one", "two", "three"]

    beside = [{}, {"prior": bl.Horseshoe()}] if kind.__name__.startswith("Half") else [{}]
    for more in beside:
        expected = bl.fit("y ~ a + b", frame, draws=50, **{role: kind(*arguments)}, **more)
        fit = bl.fit("y ~ a + b", frame, draws=50, **{role: Own()}, **more)
        same_posterior(fit, expected)
        same_posterior(saved_and_loaded(fit, tmp_path), expected)


@pytest.mark.parametrize("changed", range(3), ids=["X", "y", "weights"])
def test_loo_does_not_see_later_changes(changed, monkeypatch):
    X, y, weights = arrays = *problem(), np.linspace(1, 2, 30)
    fit = bl.fit(X, y, weights=weights)
    expected, small = bl.loo(fit, X, y, weights=weights).pit, bl.loo(fit, X, y, weights=weights)
    monkeypatch.setattr(loo, "_COPIED_VALUES", 0)
    close(bl.loo(fit, X, y, weights=weights).pit, expected)
    large = bl.loo(fit, X, y, weights=weights)
    arrays[changed][:] = arrays[changed][::-1].copy()
    close(small.pit, expected)
    close(small._thinned(30)["pit"], expected)
    with refused("rows have changed"):
        _ = large.pit
    with refused("rows have changed"):
        large._thinned(30)


@may_warn
@pytest.mark.parametrize("repeat", ["whole row", "predictors", "counts", "update"])
def test_wide_data_with_a_repeated_row_are_shrunk(repeat, tmp_path):
    X, y = problem(10, 30)
    options = {"counts": np.full(10, 2)} if repeat == "counts" else {}
    if not options:
        X[9], y[9] = X[0], y[9] if repeat == "predictors" else y[0]
    fit = bl.fit(X[:9], y[:9]).update(X[9], y[9]) if repeat == "update" else bl.fit(X, y, **options)
    assert np.isfinite(fit.coef).all()
    close(fit.coef, bl.fit(X, y, prior=bl.Shrink(), **options).coef)
    close(saved_and_loaded(fit, tmp_path).coef, fit.coef)


def test_a_level_with_no_rows_has_its_prior(frame, tmp_path):
    fit = bl.fit(f"y ~ a + b + {LEVELS}", frame, prior=bl.Shrink())
    without = bl.fit("y ~ a + b + g", frame, prior=bl.Shrink())
    close(fit.coef, [*without.coef, 0])
    close(fit.cov[:-1, :-1], without.cov)
    close(fit.log_evidence, without.log_evidence)
    new = {"a": [1, 1], "b": [2, 2], "g": ["blue", "violet"]}
    law = saved_and_loaded(fit, tmp_path).predictive(new)
    close(law.mean[1], law.mean[0])
    close(law.sd[1] ** 2, law.sd[0] ** 2 + fit.sd[-1] ** 2)

    # Its variance is E σ²τ²/(d·sd²), here by quadrature over τ, with σ integrated out.
    X = np.c_[frame.a, frame.b, frame.g == "green", frame.g == "red"]
    Z, y = (X - X.mean(0)) / X.std(0) / 2, (frame.y - frame.y.mean()).to_numpy()
    taus, weights, variances = np.geomspace(1e-2, 1e4, 400), [], []
    for tau in taus:
        cov = np.eye(60) + tau**2 * Z @ Z.T
        squares = y @ np.linalg.solve(cov, y)
        weights.append(tau / (1 + tau**2) * np.linalg.det(cov) ** -0.5 * squares**-29.5)
        variances.append(squares / 57 * tau**2 / (4 * X[:, 2].var()))
    close(fit.sd[-1] ** 2, np.average(variances, weights=weights), 1e-6)


@pytest.mark.parametrize(
    ("terms", "options"),
    [
        (f"a * {LEVELS}", {}),
        (f"a + {LEVELS}", {"prior": bl.Horseshoe(), "draws": 4000}),
        (f"a + {LEVELS}", {"prior": bl.BayesianLasso()}),
        (f"a + {LEVELS}", {"noise": bl.StudentT(4)}),
        ("a + C(one, levels=['seen', 'violet'])", {}),
        ("a + C(one, levels=['violet', 'seen'])", {}),
        ("C(one, levels=['seen', 'violet'])", {}),
    ],
)
def test_a_level_with_no_rows_is_predicted(terms, options, frame):
    fit = bl.fit(f"y ~ {terms}", frame.assign(one="seen"), **{"prior": bl.Shrink()} | options)
    lower, upper = fit.predictive({"a": [3], "g": ["violet"], "one": ["violet"]}).interval()[0]
    assert -200 < lower < frame.y.mean() < upper < 200


def test_a_cell_with_no_rows_is_predicted_in_any_units(frame):
    rows = frame[(frame.g != "red") | (frame.h != "lo")]
    laws = [
        bl.fit("y ~ a:g:h + g*h", rows.assign(a=rows.a * unit), prior=bl.Shrink()).predictive(
            {"a": [3 * unit], "g": ["red"], "h": ["lo"]}
        )
        for unit in (1, 1e6)
    ]
    assert np.isfinite(laws[0].sd).all()
    close(laws[1].interval(), laws[0].interval(), 1e-7)


@may_warn
def test_an_exact_sampled_fit_with_an_empty_level(frame):
    fit = bl.fit(f"y ~ a + {LEVELS}", frame.assign(y=2 * frame.a), prior=bl.Horseshoe())
    close(fit.coef, [0, 2, 0, 0, np.nan], scale=1e-5)


@pytest.mark.parametrize("arrays", [False, True])
def test_statistics_like_a_model_with_a_spread_leave_the_spread_out(arrays, frame):
    data = (frame[["a"]], frame.y) if arrays else ("y ~ a", frame)
    model = bl.fit(*data, noise=bl.Gaussian("~ log(a + 9)" if arrays else "~ b + g"))
    new = pd.DataFrame({"a": [1.0, -20, 3], "y": [2.0, 3, 5]})
    more = bl.sufficient_stats(*((new[["a"]], new.y) if arrays else ("y ~ a", new)), like=model)
    expected = bl.fit("y ~ a", pd.concat([frame, new]))
    same_posterior(bl.fit(bl.sufficient_stats(*data) + more), expected)


def test_statistics_that_were_saved_with_a_spread_merge(frame, tmp_path):
    old = saved_and_loaded(bl.fit("y ~ a", frame, noise=bl.Gaussian("~ b"))._stats, tmp_path)
    assert (old + bl.sufficient_stats("y ~ a", frame[["y", "a"]], like=old)).n == 120


def test_too_few_rows_for_columns_that_do_not_vary_stay_flat():
    X, y = problem(6, 2)
    with warns("No estimate"):
        close(bl.fit(np.c_[X, np.zeros((6, 9))], y).coef[:3], bl.mle(X, y).coef)
