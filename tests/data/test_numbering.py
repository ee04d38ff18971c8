import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from bayeslin._data.numbering import numbered

LARGEST = np.iinfo(np.int64).max


@pytest.mark.parametrize("n", [10, 20_000])
@pytest.mark.parametrize(
    ("low", "high"),
    [(0, 1), (-50, 50), (0, 60_000), (0, 10**12), (LARGEST - 99, LARGEST), (-LARGEST, LARGEST)],
)
def test_integers_are_numbered_as_they_first_stand(n, low, high):
    values = np.random.default_rng(0).integers(low, high, n + 3)
    codes, distinct = numbered(pa.array(values)[3:])
    expected_codes, expected_distinct = pd.factorize(values[3:])
    assert np.array_equal(codes, expected_codes)
    assert np.array_equal(distinct, expected_distinct)


def test_a_null_has_no_code():
    codes, distinct = numbered(pa.array([7, None, 3] * 5_000))
    assert codes.tolist() == [0, -1, 1] * 5_000
    assert distinct.to_pylist() == [7, 3]
