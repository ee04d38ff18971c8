"""Dask arrays, frames and clusters give the local answer."""

import json
import os
import pickle
import signal
import time

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from scipy import stats

import bayeslin as bl
from bayeslin._cli import main
from bayeslin._data.partitions import Partitions
from bayeslin._data.readers import delimited
from bayeslin.plot._sample import sample_rows
from support import close, few_nodes, grouped, may_warn, problem, refused, same_posterior, warns

FORMULA = "y ~ poly(a, 2) + scale(b) + g * h"
VERBS = [
    (bl.fit, {"prior": bl.Shrink()}),
    (bl.mle, {}),
    (bl.map_estimate, {"prior": bl.Laplace(scale=5), "noise": 1}),
    (bl.ridge, {"standardize": True}),
    (bl.lasso, {"standardize": True}),
]


@pytest.fixture
def table(frame):
    """Sorted, so that no partition has every level, and with a gap."""
    frame.loc[7, "a"] = np.nan
    return frame.sort_values("g", ascending=False, ignore_index=True)


@pytest.mark.parametrize(("verb", "options"), VERBS)
def test_a_frame(table, verb, options):
    lazy = verb(FORMULA, dd.from_pandas(table, 11), weights="w", **options)
    local = verb(FORMULA, table, weights="w", **options)
    assert (lazy.names, lazy.n_dropped) == (local.names, 1)
    close(lazy.coef, local.coef, 1e-10)


@pytest.mark.parametrize(("verb", "options"), VERBS)
def test_arrays_in_different_chunks(verb, options):
    X, y = problem(100, 4)
    counts = np.arange(100) % 3
    lazy = verb(da.from_array(X, (17, 2)), da.from_array(y, 30), counts=counts, **options)
    close(lazy.coef, verb(X, y, counts=counts, **options).coef, 1e-10)


def test_a_frame_as_x_and_rows_of_unknown_number(frame):
    lazy = dd.from_pandas(frame, 4)
    lazy, frame = lazy[lazy["a"] > 2], frame[frame["a"] > 2]
    expected = bl.fit(frame[["a", "b"]], frame["y"])
    same_posterior(bl.fit(lazy[["a", "b"]], lazy["y"]), expected, 1e-10)
    same_posterior(
        bl.fit(lazy[["a", "b"]].values, lazy["y"].repartition(npartitions=2)), expected, 1e-10
    )
    close(
        bl.lasso_path(lazy[["a", "b"]], lazy["y"]).coefs,
        bl.lasso_path(frame[["a", "b"]], frame["y"]).coefs,
    )


@may_warn
def test_predictions_are_lazy(table):
    fit, lazy = bl.fit(FORMULA, table, prior=bl.Shrink()), dd.from_pandas(table, 3)
    law, expected = fit.predictive(lazy), fit.predictive(table)
    pairs = [
        (fit.predict(lazy), expected.mean),
        (law.sd, expected.sd),
        (law.interval(0.8), expected.interval(0.8)),
        (law.quantile(0.3), expected.quantile(0.3)),
        (law.logpdf(lazy["y"]), expected.logpdf(table["y"])),
        (law.cdf(table["y"].to_numpy()), expected.cdf(table["y"])),
    ]
    for actual, wanted in pairs:
        assert isinstance(actual, da.Array)
        close(actual.compute(), wanted, 1e-10)
    close(
        fit.predictive(lazy, include_noise=False).sample(5, 1).compute(),
        fit.predictive(table, include_noise=False).sample(5, 1),
    )


def test_loo_check_compare_and_update(table):
    fit, lazy = bl.fit(FORMULA, table), dd.from_pandas(table, 3)
    close(bl.loo(fit, lazy).logpdf, bl.loo(fit, table).logpdf)
    assert str(bl.check(fit, lazy)) == str(bl.check(fit, table))
    assert str(bl.compare({"m": fit}, lazy)) == str(bl.compare({"m": fit}, table))
    same_posterior(fit.update(lazy), fit.update(table))


def test_as_many_partitions_cut_in_other_places(frame):
    other = dd.from_pandas(frame["y"], chunksize=22)
    same_posterior(bl.fit(dd.from_pandas(frame[["a"]], 3), other), bl.fit(frame[["a"]], frame["y"]))


def test_mistakes_are_named(frame):
    X, y = problem(100, 4)
    with refused("lengths"):
        bl.fit(da.from_array(X, 30), da.from_array(y[:99], 30))
    frame.loc[50, "a"] = np.inf
    with refused("partition 2.*infinite"):
        bl.fit("y ~ a", dd.from_pandas(frame, 3))


def test_what_a_partition_sends_does_not_grow_with_its_rows():
    sizes = [
        len(pickle.dumps(bl.sufficient_stats(*problem(n, 20))._moments)) for n in (1000, 50_000)
    ]
    assert sizes[0] == sizes[1] < 8 * 21**2 + 1000


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


@pytest.mark.xdist_group("cluster")
def test_files_on_a_cluster(cluster, table, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(delimited, "_SHARE_BYTES", 500)
    monkeypatch.chdir(tmp_path)
    table[:40].to_csv("a.csv", index=False, lineterminator="\r\n")
    table[40:].to_parquet("b.parquet", row_group_size=7)
    files, on = ["a.csv", "b.parquet"], ["--scheduler", cluster.scheduler_address]
    assert main(["fit", FORMULA, *files, *on, "--json", "-o", "m.npz"]) == 0
    printed = json.loads(capsys.readouterr().out)["coefficients"]
    close([row["estimate"] for row in printed], bl.fit(FORMULA, table).coef, 1e-10)
    assert main(["predict", "m.npz", "a.csv", *on]) == 0
    remote = capsys.readouterr().out
    assert remote.count("\n") == 41
    lines = (tmp_path / "a.csv").read_text().splitlines()
    lines[30] = "oops" + lines[30]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    assert main(["fit", "y ~ b", "a.csv", *on]) == 2
    assert "a.csv, line 31" in capsys.readouterr().err


@pytest.mark.xdist_group("cluster")
def test_a_worker_is_killed_midway(cluster, tmp_path):
    X, y = problem(4000, 5)
    marker = tmp_path / "killed"

    def die_once(block, block_id=None):
        """The worker that first reaches the middle block ends its own process."""
        time.sleep(0.01)
        if block_id[0] == 10 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    with Client(cluster):
        lazy = da.from_array(X, (200, 5)).map_blocks(die_once, dtype=float, meta=X[:0])
        fit = bl.fit(lazy, da.from_array(y, 200), prior=bl.Shrink())
    assert marker.exists()
    same_posterior(fit, bl.fit(X, y, prior=bl.Shrink()), 1e-10)


def short_years(frame):
    """Only the late rows have a year that needs a warning."""
    return frame.assign(day=[f"13/01/{20 + i // 50 * 20 + i % 5}" for i in range(60)])


@pytest.mark.xdist_group("cluster")
def test_a_workers_warning_reaches_the_caller(cluster, frame, tmp_path):
    short_years(frame).to_csv(path := tmp_path / "days.csv", index=False)
    files = bl.Files(path, date_order="dmy", scheduler=cluster.scheduler_address)
    with warns("two-digit years") as caught:
        fit = bl.fit("y ~ day", files)
    assert {item.filename for item in caught if "two-digit" in str(item.message)} == {__file__}
    with warns("two-digit years"):
        fit.predict(files)


@pytest.mark.xdist_group("cluster")
def test_a_lazy_predictions_warning_reaches_the_client(cluster, table):
    lazy = bl.fit("y ~ a", table).predict(dd.from_pandas(table, 3))
    with Client(cluster), warns("NaN for 1 row") as caught:
        lazy.compute()
        deadline = time.monotonic() + 30  # it travels apart from the result
        while not any("NaN for" in str(w.message) for w in caught) and time.monotonic() < deadline:
            time.sleep(0.02)


def test_a_report_brings_back_only_the_rows_that_it_draws(monkeypatch, tmp_path):
    rng, sizes, gather = np.random.default_rng(0), [], Partitions._gather

    def measured(self, tasks):
        sizes.append(len(pickle.dumps(results := gather(self, tasks))))
        return results

    x = np.linspace(0, 1, 400_000)
    table = pd.DataFrame({"x": x, "y": 2 * x + rng.normal(size=len(x))})
    fit, lazy = bl.fit("y ~ x", table), dd.from_pandas(table, 10)
    monkeypatch.setattr(Partitions, "_gather", measured)
    bl.report(fit, lazy, tmp_path / "page.html")
    assert sum(sizes) < 1_000_000  # of 6,400,000; 23,000 rows of four numbers are for the checks
    sample = sample_rows(fit._model, fit._stats._design, lazy, None, None, None)
    assert (len(sample.y), sample.n_read) == (2000, len(x))
    positions = np.searchsorted(x, sample.columns["x"])
    assert np.all(np.diff(positions) > 0)
    close(sample.y, table["y"].to_numpy()[positions])
    assert stats.kstest(sample.columns["x"], "uniform").pvalue > 0.01
    assert len(set(positions % 40_000)) > 1900  # each partition draws for itself


@few_nodes
@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("formula", ["y ~ x + (1 + x || g)", "y ~ x + (1 | top/kind) | h"])
def test_groups_on_a_cluster(cluster, formula, tmp_path):
    data = grouped().sort_values("g", ignore_index=True)
    data["y"] += 1e8
    data.to_parquet(path := tmp_path / "rows.parquet", row_group_size=17)
    local = bl.fit(formula, data)
    same_posterior(
        bl.fit(formula, bl.Files(path, scheduler=cluster.scheduler_address)), local, 1e-7
    )
    with Client(cluster):
        lazy = dd.from_pandas(data, 9)
        fit = bl.fit(formula, lazy[lazy["g"] != 3]).update(lazy[lazy["g"] == 3])
        same_posterior(fit, local, 1e-7)
        law, expected = local.predictive(lazy, False), local.predictive(data, False)
        close(law.sd.compute(), expected.sd)
        close(law.sample(3, 0).compute() - 1e8, expected.sample(3, 0) - 1e8, 1e-7)
        close(bl.loo(fit, lazy).elpd, bl.loo(local, data).elpd, 1e-6)
        close(bl.loo(fit, lazy, by="top").elpd, bl.loo(local, data, by="top").elpd, 1e-6)
