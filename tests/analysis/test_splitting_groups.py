"""Effects by a column whose labels hold different groups."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin._results.answers import quantities
from support import close, omits_slopes


@pytest.fixture(scope="module")
def shops():
    """The slopes are 0 to 5. The north has the first two shops, and the south the rest."""
    rng, shop = np.random.default_rng(0), np.arange(360) // 60
    table = pd.DataFrame({"shop": shop, "x": rng.normal(size=360)})
    table["region"] = np.where(shop < 2, "north", "south")
    table["y"] = 20 + shop * table.x + rng.normal(size=6)[shop] + rng.normal(0, 0.3, 360)
    return table.assign(alias=table.region.str[0], is_south=shop >= 2)


@pytest.mark.parametrize("verb", [bl.fit, bl.mle])
@pytest.mark.parametrize("right", ["x", "x + region"])
def test_regions_have_the_slopes_of_their_shops(verb, right, shops):
    fit = verb(f"y ~ {right} + (1 + x | shop)", shops)
    for data in shops, dd.from_pandas(shops, 3):
        found = bl.effects(fit, data, "x", by="region")
        close(found.mean, [0.5, 3.5], 0.06, scale=1)
    assert "own effects of each shop" in repr(found)


def test_labels_that_only_mostly_follow_the_shops(shops):
    moved = shops.assign(
        region=np.where(shops.index % 10, shops.region, np.roll(shops.region, 180))
    )
    found = bl.effects(bl.fit("y ~ x + (1 + x | shop)", moved), moved, "x", by="region")
    close(found.mean, moved.groupby("region").shop.mean(), 0.06, scale=1)


@pytest.mark.parametrize("column", ["region", "is_south"])
def test_an_interaction_asks_about_an_average_shop_of_each_region(column, shops):
    fit = bl.fit(f"y ~ x * {column} + (1 + x | shop)", shops)
    south = fit.contrast(f"x + {fit.names[-1]}")
    for by in column, "alias", shops.region.to_numpy():
        found = bl.effects(fit, shops, "x", by=by)
        close(found.interval()[0], fit.interval()[1], 1e-5)
        close(found.interval()[1], np.ravel(south.interval()), 1e-5)


@omits_slopes
def test_a_relative_effect_has_the_baseline_of_a_regions_shops(shops):
    fit = bl.fit("y ~ x + (1 | shop)", shops)
    baselines = pd.Series(fit.predict(shops)).groupby(shops.region).mean()
    found = bl.effects(fit, shops, "x", by="region", relative=True)
    close(found.mean, fit.coef[1] / baselines, 1e-6)


@pytest.mark.parametrize("verb", [bl.fit, bl.mle])
def test_an_sd_over_very_many_levels_is_drawn(verb, shops, monkeypatch):
    fit = verb("y ~ x + (1 + x | shop)", shops)
    exact = bl.effects(fit, shops, "x", by="region").table()
    monkeypatch.setattr(quantities, "_MOST_ROWS", 2)
    close(bl.effects(fit, shops, "x", by="region").table(), exact, 0.05)
