"""A curve gets the knots that its rows need, and its band allows for bends beyond them."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin._cli import main
from support import close, may_warn, refused, same_covariance, same_posterior, warns


def waves(frequency, n=1000, seed=0):
    rng = np.random.default_rng(seed)
    x, g = np.sort(rng.uniform(0, 10, n)), rng.integers(8, size=n)
    truth = np.sin(frequency * x)
    return pd.DataFrame({"x": x, "g": g, "truth": truth, "y": truth + 0.3 * rng.normal(size=n)})


def covered(fit, data):
    lower, upper = fit.predictive(data, include_noise=False, groups="none").interval().T
    return np.mean((lower < data.truth) & (data.truth < upper))


@pytest.mark.parametrize("frequency", [4, 8, 20])
def test_the_band_holds_a_fast_wave(frequency):
    tables = [waves(frequency, seed=seed) for seed in range(8 if frequency < 10 else 3)]
    assert 0.92 < np.mean([covered(bl.fit("y ~ s(x)", data), data) for data in tables]) < 0.98


@pytest.mark.parametrize(
    ("formula", "noise"),
    [
        (f"y ~ s(x, period={3 * np.pi})", None),
        ("y ~ s(x, by=C(half))", None),
        ("y ~ s(x) + (1 | g)", None),
        ("y ~ s(x) | g", None),
        ("y ~ s(x)", bl.AR1()),
        ("y ~ s(x)", 0.3),
    ],
)
def test_it_grows_beside_every_other_part(formula, noise):
    data = waves(8).assign(half=lambda d: d.g // 4)
    fit = bl.fit(formula, data, noise=noise)
    assert np.std(fit.predict(data) - data.truth) < 0.12


def test_only_a_curve_that_needs_it_grows():
    data = waves(8).assign(z=np.random.default_rng(1).random(1000))
    widths = bl.fit("y ~ s(x) + s(z)", data)._stats._design.term_columns
    assert len(widths["s(x)"]) > 40
    assert len(widths["s(z)"]) == 19
    assert len(bl.fit("y ~ s(x, k=20)", data).names) == 20


def test_noise_that_carries_on_is_not_followed():
    data, rng = waves(0.5), np.random.default_rng(0)
    noise = np.convolve(rng.normal(size=1100), 0.8 ** np.arange(101), "valid")
    assert len(bl.fit("y ~ s(x)", data.assign(y=data.truth + noise), noise=bl.AR1()).names) == 20


def test_it_grows_alike_by_every_way_in(tmp_path):
    data = waves(8)
    data.to_parquet(path := tmp_path / "rows.parquet")
    expected = bl.fit("y ~ s(x)", data).predict(data)
    assert main(["fit", "y ~ s(x)", str(path), "-o", str(tmp_path / "model.npz")]) == 0
    for fit in (
        bl.load(tmp_path / "model.npz"),
        bl.fit("y ~ s(x)", dd.from_pandas(data, npartitions=3)),
        bl.fit(bl.sufficient_stats("y ~ s(x)", data)),
        bl.fit("cbind(y, g) ~ s(x)", data)["y"],
    ):
        close(fit.predict(data), expected, 1e-4, scale=0.3)


def test_a_curve_that_can_grow_no_further_says_so(monkeypatch):
    monkeypatch.setattr("bayeslin._fit.growing._MOST_COLUMNS", {"one curve": 30})
    with warns("more finely than s.x. can grow to"):
        bl.fit("y ~ s(x)", waves(14))


@pytest.mark.parametrize("term", ["s(x)", "cr(x, df=20)"])
@pytest.mark.parametrize("ties", [0, 0.5])
def test_knots_follow_the_rows_however_many_values_there_are(term, ties):
    """Such values are binned as floats are rounded, which is ever more finely towards 0."""
    data = waves(1, n=300_000)
    is_tied = np.arange(len(data)) % 10 < 10 * ties
    data["y"] -= data.truth * is_tied
    data.loc[is_tied, ["x", "truth"]] = 0
    fit = bl.fit(f"y ~ {term}", data)
    assert len(fit.names) == 20
    assert np.abs(fit.predict(data[::99]) - data.truth[::99]).max() < 0.04


def test_a_band_beyond_the_rows_holds_a_random_walk_s_sum():
    steps, shares = np.arange(150.0), []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        data = pd.DataFrame({"x": steps, "truth": rng.normal(size=150).cumsum().cumsum()})
        data["y"] = data.truth + 5 * rng.normal(size=150)
        shares.append(covered(bl.fit("y ~ s(x)", data[:100]), data[100:]))
    assert 0.9 < np.mean(shares) < 0.98


@pytest.mark.parametrize(
    ("formula", "noise"),
    [("y ~ s(x)", None), ("y ~ s(x, by=C(half)) + (1 | g)", None), ("y ~ s(x)", bl.AR1())],
)
def test_every_answer_beyond_the_rows_has_the_same_doubt(formula, noise):
    data = waves(1, n=300).assign(half=lambda d: d.g // 4)
    fit = bl.fit(formula, data, noise=noise)
    new = pd.DataFrame({"x": [-3, 5, 12, 14], "half": 1, "g": 0})
    law = fit.predictive(new, include_noise=False, groups="none")
    close(np.diag(law.cov), law.sd**2)
    same_covariance(np.cov(law.sample(40_000, 0).T), law.cov, 0.06)
    means = bl.means(fit, new.drop(columns="g"), at={"x": new.x})
    close(means.sd, law.sd, 1e-6)


def test_the_band_beyond_is_that_of_knots_that_no_row_has_reached():
    """A row that counts for nearly nothing extends the knots, and teaches nothing."""
    data = waves(1, n=300)
    fit, new = bl.fit("y ~ s(x)", data), {"x": [-2, 11, 13, 16]}
    extended = fit.update({"x": [-3, 17], "y": [0, 0]}, counts=[1e-12, 1e-12])
    assert len(extended.names) > len(fit.names) + 10
    close(fit.predictive(new, False).sd, extended.predictive(new, False).sd, 0.04)


@may_warn
@pytest.mark.parametrize(
    ("formula", "noise", "discount"),
    [
        ("y ~ s(x)", None, 1),
        ("y ~ s(x) + g", None, 0.7),
        ("y ~ s(x, by=C(half)) + (1 | g)", None, 1),
        ("y ~ s(x) + half | g", None, 0.7),
        ("y ~ s(x) + half", bl.AR1(), 1),
    ],
)
def test_an_update_extends_the_knots(formula, noise, discount, tmp_path):
    data = waves(1).assign(half=np.arange(1000) % 2)
    fit = bl.fit(formula, data[data.x < 4], noise=noise)
    for low, high in (4, 6), (6, 10):
        fit.update(data[data.x.between(low, high)], discount=discount).save(tmp_path / "model.npz")
        fit = bl.load(tmp_path / "model.npz")
    assert np.std(fit.predict(data, groups="none") - data.truth) < 0.07
    assert covered(fit, data) > 0.85


def test_statistics_that_reach_either_way_add_up_to_those_of_all_the_rows():
    data = waves(1)
    parts = data[data.x.between(4, 6)], data[data.x < 4], data[data.x > 6]
    formula = "y ~ s(x) + g + (1 | g2)"
    parts = [part.assign(g2=part.index % 5) for part in parts]
    first = bl.sufficient_stats(formula, parts[0])
    below, above = (bl.sufficient_stats(formula, part, like=first) for part in parts[1:])
    whole = bl.sufficient_stats(formula, pd.concat(parts), like=first)
    total = above + first + below
    assert total.names == whole.names
    close(bl.fit(total).predict(parts[1]), bl.fit(whole).predict(parts[1]), 1e-6, scale=1)


def test_rows_within_the_knots_add_no_column():
    data = waves(1, n=200)
    fit = bl.fit("y ~ s(x)", data)
    same_posterior(fit.update(data), bl.fit("y ~ s(x)", data, counts=[2] * 200), 1e-5)


def test_an_update_too_far_beyond_is_refused():
    with refused("beyond the knots of s.x., which run from .* to 9.9.* fit again"):
        bl.fit("y ~ s(x)", waves(1)).update({"x": [1e4], "y": [0]})


@pytest.mark.parametrize("as_counts", [False, True])
def test_rows_that_share_a_value_and_an_error_are_not_followed(as_counts):
    data = waves(0.5, n=300).assign(copies=np.random.default_rng(1).integers(1, 30, 300))
    rows, counts = (data, "copies") if as_counts else (data.loc[data.index.repeat(20)], None)
    assert len(bl.fit("y ~ s(x)", rows, counts=counts).names) == 20


def test_an_update_whose_rows_need_finer_knots_says_so():
    data = waves(8).sample(frac=1, random_state=0)
    with warns("Fit again on all the rows"):
        bl.fit("y ~ s(x)", data[:30]).update(data[30:])


def test_growing_needs_no_noise_and_no_particular_unit():
    data = waves(1)
    assert len(bl.fit("truth ~ s(x)", data).names) <= 80
    huge = bl.fit("y ~ s(x)", data.assign(y=1e120 * data.y))
    close(huge.predict(data) / 1e120, bl.fit("y ~ s(x)", data).predict(data), 1e-3, scale=0.3)
