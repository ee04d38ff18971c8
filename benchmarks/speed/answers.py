"""Each level's own slope and mean; and the tables of many responses."""

from functools import partial

import numpy as np

import bayeslin as bl
from benchmarks.speed._timing import duration, print_table, seconds, verdict


def by_level(n_levels):
    rng = np.random.default_rng(0)
    g = np.repeat(np.arange(n_levels), 20)
    x, (level, slope) = rng.normal(size=len(g)), rng.normal(size=(2, n_levels))
    data = {"g": g, "x": x, "y": level[g] + slope[g] * x + rng.normal(size=len(g))}
    fit = bl.fit("y ~ x + (1 + x | g)", data)
    slopes = seconds(lambda: bl.effects(fit, data, "x", by="g").table())
    yield [f"{n_levels:,} levels' own slopes", duration(slopes), verdict(slopes, 1, " s")]
    yield ["Their own means", duration(seconds(lambda: bl.means(fit, data, "g").table())), ""]


def by_response(n_responses):
    rng = np.random.default_rng(0)
    fit = partial(bl.fit, rng.normal(size=(200, 5)), rng.normal(size=(200, n_responses)))
    alone = seconds(fit)
    yield [f"The fit of {n_responses:,} responses", duration(alone), ""]
    # A fit keeps what it has worked out, so each table is timed on a new one.
    yield ["Their table", duration(seconds(lambda: fit().table()) - alone), ""]
    yield ["Their anova", duration(seconds(partial(bl.anova, fit()))), ""]


def run(scale):
    rows = [*by_level(round(3000 * scale)), *by_response(round(5000 * scale))]
    print_table("Answers", ["work", "time", "target"], rows)
