"""Times that are written as codes give the fit of the same times counted plainly."""

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from support import close, few_nodes, refused, saved_as, warns

N = 70
NOISE = bl.AR1("t")


def series():
    rng = np.random.default_rng(0)
    noise = np.zeros(N)
    for i in range(1, N):
        noise[i] = 0.7 * noise[i - 1] + rng.normal()
    x = rng.normal(size=N)
    return pd.DataFrame({"y": x + noise, "x": x, "t": np.arange(N)})


PLAIN = series()


def periods(per_year, layout):
    years, parts = np.divmod(np.arange(N) + 1, per_year)
    return [float(layout.format(1990 + y, p + 1)) for y, p in zip(years, parts, strict=True)]


def dates(start, freq, layout):
    return pd.date_range(start, periods=N, freq=freq).strftime(layout).astype("int64")


CODES = {
    "19902": periods(2, "{}{}"),
    "19904": periods(4, "{}{}"),
    "199004": periods(4, "{}{:02}"),
    "1990.4": periods(4, "{}.{}"),
    "199012": periods(12, "{}{:02}"),
    "1990.12": periods(12, "{}.{:02}"),
    "52 weeks in 1992 too": [code + 200 for code in periods(52, "{}{:02}")],
    "ISO weeks": dates("2020-06-01", "7D", "%G%V"),
    "weeks from Sunday": [*range(201420, 201454), *range(201501, 201537)],
    "whole weeks from Sunday": dates("2017-06-04", "7D", "%Y%U"),
    "whole weeks from Monday": dates("2018-06-04", "7D", "%Y%W"),
    "days": dates("2019-12-20", "D", "%Y%m%d"),
    "days of the year": dates("2020-12-01", "D", "%Y%j"),
    "month ends": dates("2010-01-31", "ME", "%Y%m%d"),
    "hours": dates("2010-01-30", "h", "%Y%m%d%H"),
    "minutes": dates("2010-01-31 20:00", "15min", "%Y%m%d%H%M"),
    "1990Q4": pd.period_range("1990Q2", periods=N, freq="Q").astype(str),
    "1990-04": pd.period_range("1990-04", periods=N, freq="M").astype(str),
    "Stata's 1990m4": [f"{1990 + i // 12}m{i % 12 + 1}" for i in range(N)],
    "Apr 1990": pd.date_range("1990-04-01", periods=N, freq="MS").strftime("%b %Y"),
    "2020-W53": pd.date_range("2020-06-01", periods=N, freq="7D").strftime("%G-W%V"),
    "19904 as text": [f"{code:.0f}" for code in periods(4, "{}{}")],
    # These only look like codes, and are plain numbers.
    "decimal years": 1990 + np.arange(N) / 4,
    "tenths": 1990.1 + np.arange(N) / 10,
    "Stata's days": 20001 + np.arange(N),
    "each December": 195012 + 100 * np.arange(N),
}


@few_nodes
@pytest.mark.parametrize("codes", CODES.values(), ids=CODES)
def test_a_coded_time_leaves_no_false_gap(codes):
    coded = PLAIN.assign(t=np.asarray(codes))
    is_fitted = (PLAIN.t < 60) & (PLAIN.t != 17)
    fit = bl.fit("y ~ x", coded[is_fitted], noise=NOISE)
    expected = bl.fit("y ~ x", PLAIN[is_fitted], noise=NOISE)
    close(fit.noise_table(), expected.noise_table(), 1e-5)
    close(fit.predictive(coded[60:]).sd, expected.predictive(PLAIN[60:]).sd, 1e-5)


@pytest.mark.parametrize("name", ["199012", "days"])
def test_the_calendar_holds_through_files_updates_and_loo(name, tmp_path):
    coded = PLAIN.assign(t=np.asarray(CODES[name]))
    first = bl.fit("y ~ x", saved_as(tmp_path / "d.csv", coded[:10]), noise=NOISE)
    plain_first = bl.fit("y ~ x", PLAIN[:10], noise=NOISE)
    close(first.predict(coded[10:20]), plain_first.predict(PLAIN[10:20]), 1e-5, scale=1)
    first.update(coded[10:30]).save(tmp_path / "m.npz")
    fit = bl.load(tmp_path / "m.npz").update(coded[30:])
    expected = bl.fit("y ~ x", PLAIN, noise=NOISE)
    close(fit.noise_table(), expected.noise_table(), 1e-5)
    close(bl.loo(fit, coded[::-1]).rmse, bl.loo(expected, PLAIN).rmse, 1e-5)


def test_summer_months_keep_the_winters_between_them():
    is_summer = np.isin((PLAIN.t + 1) % 12, [5, 6, 7, 8])
    coded = PLAIN.assign(t=CODES["199012"])
    fit = bl.fit("y ~ x", coded[is_summer], noise=NOISE)
    close(fit.noise_table(), bl.fit("y ~ x", PLAIN[is_summer], noise=NOISE).noise_table(), 1e-5)


@pytest.mark.parametrize("per_year", [13, 24, 26, 36])
def test_a_rare_calendar_leaves_no_gap_and_says_that_it_may_be_weeks(per_year):
    with warns("first weeks of each year"):
        fit = bl.fit("y ~ x", PLAIN.assign(t=periods(per_year, "{}{:02}")), noise=NOISE)
    close(fit.noise_table(), bl.fit("y ~ x", PLAIN, noise=NOISE).noise_table(), 1e-5)


def test_a_season_of_weeks_is_not_taken_for_half_months():
    years, weeks = np.divmod(np.arange(N), 20)
    coded = bl.fit("y ~ x", PLAIN.assign(t=201601 + 100 * years + weeks), noise=NOISE)
    counted = bl.fit("y ~ x", PLAIN.assign(t=52 * years + weeks), noise=NOISE)
    close(coded.noise_table(), counted.noise_table(), 1e-5)
    close(coded.predict({"x": 0, "t": 201930}), counted.predict({"x": 0, "t": 185}), 1e-5)


def test_a_later_time_must_follow_the_calendar():
    fit = bl.fit("y ~ x", PLAIN.assign(t=CODES["19904"]), noise=NOISE)
    with refused("quarters such as 19904, and 20085 is not"):
        fit.predict({"x": 0, "t": 20085})
