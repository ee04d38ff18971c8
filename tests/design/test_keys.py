"""The columns that a noise model asks for beside each block."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from bayeslin._fit.reading import Data, gather
from bayeslin._noise.parts import checked_noise

FRAME = pd.DataFrame(
    {
        "y": [1.0, 3, 2, 5, 4, 7],
        "x": [0.0, 1, 2, np.nan, 4, 5],
        "g": ["a", "b", None, "a", "c", "b"],
    }
)
COMPLETE = FRAME.dropna()


def labels_of(rows):
    keys = [block.keys["cluster"] for block in rows.blocks]
    return [own.levels[code].as_py() for own in keys for code in own.codes]


@pytest.mark.parametrize("cluster", ["g", FRAME.g, list(FRAME.g)])
@pytest.mark.parametrize("data", [FRAME, dd.from_pandas(FRAME, npartitions=2)])
def test_rows_without_a_key_are_dropped_and_counted(cluster, data):
    read = gather(Data("y ~ x", data), checked_noise(bl.Sandwich(cluster)))
    rows, stats = read.rows, read.stats
    assert (labels_of(rows), stats.n_dropped) == (["a", "b", "c", "b"], 2)
    again = open_rows(rows.design, data, RowMetadata(keys={"cluster": cluster}), fitting=True)
    assert labels_of(again) == labels_of(rows)


def test_a_key_is_not_a_predictor():
    for given in Data("y ~ .", COMPLETE), Data(COMPLETE[["x", "g"]], COMPLETE.y):
        assert gather(given, checked_noise(bl.Sandwich("g"))).stats.names == ["Intercept", "x"]


def test_keys_beside_arrays():
    given = Data(COMPLETE.x.to_numpy(), COMPLETE.y, counts=[1, 0, 1, 1])
    assert labels_of(gather(given, checked_noise(bl.Sandwich([7, 8, 9, 7]))).rows) == [7, 9, 7]
    with pytest.raises(bl.BayeslinError, match=r"Row 2 .* has no cluster"):
        gather(given, checked_noise(bl.Sandwich([7, 8, np.nan, 7])))
    with pytest.raises(bl.BayeslinError, match="cluster has 3"):
        gather(given, checked_noise(bl.Sandwich([7, 8, 7])))
