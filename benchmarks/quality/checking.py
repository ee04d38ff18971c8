"""How often `check`, `mend` and a grouped fit raise false alarms, and how often they are right."""

import argparse
import re
import warnings

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.speed._timing import machine, print_table


def ar1(rng, shape, rho):
    """Series of unit variance along the last axis."""
    values = rng.normal(size=shape)
    for t in range(1, shape[-1]):
        values[..., t] = rho * values[..., t - 1] + np.sqrt(1 - rho**2) * values[..., t]
    return values


def independent(rng, n, n_labels=0, noise=None):
    """With labels that do not matter, as text and as codes, of 3 to n/3 levels."""
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.uniform(size=n), "day": np.arange(n)})
    for j, size in enumerate(np.geomspace(3, n / 3, n_labels).astype(int)):
        codes = rng.integers(size, size=n)
        data[f"g{j}"] = codes if j % 2 else np.char.add("level ", codes.astype(str))
    return data.assign(y=data.x + data.z + (noise or rng.normal)(size=n))


def panel(rng, firms, years, shared=0.0, rho=0.0):
    """`shared` is the part of the errors' variance that belongs to the firm."""
    firm, year = np.divmod(np.arange(firms * years), years)
    x = (rng.normal(size=(firms, 1)) + ar1(rng, (firms, years), 0.8)).ravel()
    effect, own = rng.normal(size=firms)[firm], ar1(rng, (firms, years), rho).ravel()
    y = x + np.sqrt(shared) * effect + np.sqrt(1 - shared) * own
    sector, colour = firm % 6, rng.integers(8, size=len(x))
    columns = {"firm": firm, "year": 2000 + year, "sector": sector, "colour": colour}
    return pd.DataFrame({"y": y, "x": x, **columns})


def growth(rng, children, visits, slope_sd=0.0, log_sd_spread=0.0):
    """Each child has a level of its own; and a slope and a noise sd, if those vary."""
    child, t = np.divmod(np.arange(children * visits), visits)
    level, slope, log_sd = rng.normal(size=(3, children))[:, child]
    noise = np.exp(log_sd_spread * log_sd) * rng.normal(size=len(t))
    y = level + (1 + slope_sd * slope) * t + noise
    return pd.DataFrame({"y": y, "t": t, "child": child, "treated": child % 2})


def series(rng, n, rho):
    year = 1900 + np.arange(n)
    return pd.DataFrame({"y": year / 10 + ar1(rng, (n,), rho), "year": year, "decade": year // 10})


def with_age(rng, n):
    data, age = independent(rng, n), rng.integers(18, 66, size=n)
    return data.assign(age=age, y=data.y + age / 20)


def lognormal(rng, n):
    x = rng.uniform(size=n)
    return pd.DataFrame({"x": x, "y": np.exp(x + 0.7 * rng.normal(size=n))})


PLAIN = "y ~ x + z"
POOLED = "y ~ t * treated + (1 | child)"
# A description, the rows, the formula and the noise.
SOUND = [
    *((f"{n:,} rows", lambda r, n=n: independent(r, n), PLAIN, None) for n in (20, 100, 1000)),
    *(
        (f"{n:,} rows, 20 idle labels", lambda r, n=n: independent(r, n, 20), PLAIN, None)
        for n in (30, 100, 1000)
    ),
    ("An omitted age in whole years", lambda r: with_age(r, 500), PLAIN, None),
    ("30 firms × 8 years, pooled", lambda r: panel(r, 30, 8, 0.5), "y ~ x + (1 | firm)", None),
    ("8 children × 6 visits, pooled", lambda r: growth(r, 8, 6), POOLED, None),
    ("100 children × 4 visits, pooled", lambda r: growth(r, 100, 4), POOLED, None),
    ("30 children, with slopes", lambda r: growth(r, 30, 8, 0.4), "y ~ t + (1 + t | child)", None),
    ("30 firms × 8 years, absorbed", lambda r: panel(r, 30, 8, 0.5), "y ~ x | firm + year", None),
    *(
        (
            f"{size} firms × 8 years, ρ = 0.7, under Sandwich",
            lambda r, size=size: panel(r, size, 8, 0.5, 0.7),
            "y ~ x",
            bl.Sandwich("firm"),
        )
        for size in (15, 30)
    ),
    (
        "Trend, 100 rows, ρ = 0.8, under AR1",
        lambda r: series(r, 100, 0.8),
        "y ~ year",
        bl.AR1("year"),
    ),
]
FIRM, SERIAL = r"Clustered .* same firm ", "Serial correlation along year"
# A description, the rows, the formula, and how the right finding starts.
FAULTY = [
    *(
        (f"30 firms × 8 years, correlation {s}", lambda r, s=s: panel(r, 30, 8, s), "y ~ x", FIRM)
        for s in (0.1, 0.2, 0.5)
    ),
    *(
        (f"Trend, {n} rows, ρ = {p}", lambda r, n=n, p=p: series(r, n, p), "y ~ year", SERIAL + ":")
        for n, p in ((30, 0.9), (100, 0.3), (100, 0.5), (100, 0.9))
    ),
    *(
        (
            f"30 absorbed firms × 8 years, ρ = {p}",
            lambda r, p=p: panel(r, 30, 8, 0.5, p),
            "y ~ x | firm + year",
            SERIAL + ", within firm",
        )
        for p in (0.5, 0.8)
    ),
    ("30 children, slopes of sd 0.2", lambda r: growth(r, 30, 8, 0.2), POOLED, "Varying slopes"),
    (
        "30 children, noise sds that vary 1.5-fold",
        lambda r: growth(r, 30, 8, 0, 0.4),
        POOLED,
        "Uneven spread between",
    ),
    *(
        (
            f"Exponential errors, {n} rows",
            lambda r, n=n: independent(r, n, noise=r.exponential),
            PLAIN,
            "Skew",
        )
        for n in (50, 200)
    ),
    ("Lognormal response, 200 rows", lambda r: lognormal(r, 200), "y ~ x", r"Skew.*log\(y\)"),
    (
        "t(3) errors, 500 rows",
        lambda r: independent(r, 500, noise=lambda size: r.standard_t(3, size)),
        PLAIN,
        "Heavy",
    ),
]


def findings(make, formula, repeats):
    rng = np.random.default_rng(0)
    for _ in range(repeats):
        data = make(rng)
        yield bl.check(bl.fit(formula, data), data).findings


def alarms(make, formula, repeats, noise):
    """Whether `check` has a finding, `mend` takes a step, and the fit speaks up."""
    rng = np.random.default_rng(0)
    for _ in range(repeats):
        data = make(rng)
        fit = bl.fit(formula, data, noise=noise)
        speaks = "bl.mend(fit, data)" in " ".join(str(fit).split())
        yield bool(bl.check(fit, data).findings), bool(bl.mend(fit, data).steps), speaks


def share(found, pattern):
    return f"{np.mean([any(re.match(pattern, text) for text in own) for own in found]):.1%}"


def run(repeats):
    def sound():
        for name, make, formula, noise in SOUND:
            shares = np.mean(list(alarms(make, formula, repeats, noise)), axis=0)
            yield [name, *(f"{value:.1%}" for value in shares)]

    def faulty():
        for name, make, formula, pattern in FAULTY:
            found = list(findings(make, formula, repeats))
            kinds = pattern, "Clustered|Serial", "Skew", "Heavy"
            yield [name, *(share(found, kind) for kind in kinds)]

    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", bl.BayeslinWarning)  # of few degrees of freedom
        header = ["data", "any finding", "`mend` adds a step", "the fit speaks up"]
        print_table(f"False alarms, in {repeats:,} simulations", header, sound())
        header = ["data", "names the cause", "any dependence", "skew", "heavy tails"]
        print_table(f"Planted faults, in {repeats:,} simulations", header, faulty())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.quality.checking", description=__doc__
    )
    parser.add_argument("--repeats", type=int, default=500)
    repeats = parser.parse_args().repeats
    print(machine())
    run(repeats)
