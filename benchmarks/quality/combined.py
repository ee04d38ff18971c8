"""Coverage of 95% intervals in a trial with repeated visits, under each kind of noise."""

import argparse
import warnings
import zlib
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.quality.groups import holds, judged
from benchmarks.speed._timing import machine, print_table

FORMULA = "y ~ t * treated + (1 + t | g)"
TRUTH = {"t": 0.5, "t:treated": 0.2}
SIZES = [10, 30, 300]
VISITS = 8
# The intercepts have an sd of 1 and the slopes one of 0.2, with a correlation of 0.3.
GROUP_COVARIANCE = [[1, 0.06], [0.06, 0.04]]


class Case(NamedTuple):
    """The noise that is fitted, and the noise that is simulated."""

    noise: Callable[[], object]
    df: float | None = None  # The steps are Student's t, or normal for None.
    rho: float = 0  # This is the correlation over one unit of time.
    growth: float = 0  # The log sd grows by this much in one unit of time.
    log_sd_spread: float = 0  # This is the sd of the groups' own log sds.
    treated_ratio: float = 1  # The noise of the treated groups is this many times as large.
    independent: float = 0  # This share of the variance is each row's own.
    has_random_times: bool = False


def ar1():
    return bl.AR1("t", by="g")


CASES = {
    "normal": Case(lambda: None),
    "student": Case(bl.StudentT, df=4),
    "spread": Case(lambda: bl.Gaussian(spread="~ t"), growth=0.2),
    "group-spread": Case(
        lambda: bl.Gaussian(spread="~ t + (1 | g)"), growth=0.2, log_sd_spread=0.5
    ),
    "ar1": Case(ar1, rho=0.6),
    "spread-ar1": Case(lambda: [bl.Gaussian(spread="~ t"), ar1()], growth=0.2, rho=0.6),
    "student-ar1": Case(lambda: [bl.StudentT(), ar1()], df=4, rho=0.6),
    # A sandwich is told nothing of the noise, so its noise has several faults at once.
    "sandwich": Case(lambda: bl.Sandwich("g"), growth=0.2, rho=0.6, treated_ratio=2),
    **{
        f"nugget-{percent}": Case(ar1, rho=0.6, independent=percent / 100, has_random_times=True)
        for percent in (0, 30, 60, 90)
    },
}


def serial_noise(case, t, rng):
    """AR(1) noise at the times t, of shape (groups, visits). Normal steps give it an sd of 1."""
    steps = rng.normal(size=t.shape) if case.df is None else rng.standard_t(case.df, t.shape)
    noise = steps.copy()
    for visit in range(1, VISITS):
        kept = case.rho ** (t[:, visit] - t[:, visit - 1])
        noise[:, visit] = kept * noise[:, visit - 1] + np.sqrt(1 - kept**2) * steps[:, visit]
    return noise


def simulated(case, size, rng):
    """A trial of `size` groups, of which every other one is treated."""
    g, t = np.indices((size, VISITS))
    if case.has_random_times:
        t = np.sort(rng.uniform(0, VISITS, t.shape))
    # The arms are coded as ±½, so that the coefficient of t is the whole population's slope.
    treated = g % 2 - 0.5

    effects = rng.multivariate_normal([0, 0], GROUP_COVARIANCE, size, method="cholesky")
    intercept = 1 + effects[g, 0]
    slope = TRUTH["t"] + TRUTH["t:treated"] * treated + effects[g, 1]

    noise = np.sqrt(1 - case.independent) * serial_noise(case, t, rng)
    noise += np.sqrt(case.independent) * rng.normal(size=t.shape)
    log_sd = case.growth * (t - t.mean()) + rng.normal(0, case.log_sd_spread, size)[g]
    log_sd += np.log(case.treated_ratio) * treated

    y = intercept + slope * t + np.exp(log_sd) * noise
    columns = {"y": y, "t": t, "treated": treated, "g": g}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})


def replication(name, size, seed):
    """Whether each interval holds the truth, and whether the fit warned.

    Each replication has its own generator, so no figure depends on how the work is shared out.
    """
    case = CASES[name]
    data = simulated(case, size, np.random.default_rng([zlib.crc32(name.encode()), size, seed]))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", bl.BayeslinWarning)
        try:
            fit = bl.fit(FORMULA, data, noise=case.noise())
            intervals = dict(zip(fit.names, fit.interval(), strict=True))
        except Exception as error:
            error.add_note(f"This was in replication({name!r}, {size}, {seed}).")
            raise
    has_warned = any(issubclass(each.category, bl.BayeslinWarning) for each in caught)
    return [*(holds(intervals[term], value) for term, value in TRUTH.items()), has_warned]


def simulation(name, size, repeats, map_over=map):
    """The coverage of the slope and of treatment × time, and the share of fits that warned."""
    found = map_over(partial(replication, name, size), range(repeats))
    return np.mean(list(found), axis=0)


def use_one_thread():
    threadpool_limits(1)


def run(names, sizes, repeats, workers):
    def rows(pool):
        for name in names:
            for size in sizes:
                *shares, warned = simulation(name, size, repeats, pool.map)
                yield [name, str(size), *(judged(v, size) for v in shares), f"{warned:.1%}"]

    title = f"`{FORMULA}`, with {VISITS} visits and {repeats:,} simulations"
    header = ["noise", "groups", "slope", "treatment × time", "fits that warn"]
    # Workers start afresh, because forking a process that has BLAS threads is not safe.
    with ProcessPoolExecutor(workers, get_context("spawn"), use_one_thread) as pool:
        print_table(title, header, rows(pool))


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NOISE", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--groups", type=int, nargs="+", default=SIZES, help="numbers of groups")
    parser.add_argument("--repeats", type=int, default=1000, help="simulations for each row")
    parser.add_argument("--workers", type=int, default=2, help="processes")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in CASES]:
        parser.error(f"no noise {unknown[0]!r}; choose from {', '.join(CASES)}")
    if min(args.repeats, args.workers) < 1:
        parser.error("--repeats and --workers must be at least 1")

    print(machine())
    run(args.names or CASES, args.groups, args.repeats, args.workers)


if __name__ == "__main__":
    main()
