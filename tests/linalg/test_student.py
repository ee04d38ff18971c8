"""The Student-t law."""

import numpy as np
import pytest
from scipy import special

from bayeslin._linalg.student import t_cdf


@pytest.mark.parametrize("df", [1.001e5, 1e6, 1e9])
def test_the_quick_cdf_of_many_df_holds_far_into_the_tails(df):
    z = np.array([-np.inf, -20, -8, -2, -1e-3, 0, 1, 5, np.inf, np.nan])
    np.testing.assert_allclose(t_cdf(df, z), special.stdtr(df, z), 1e-6)
    np.testing.assert_allclose(t_cdf(df, z[3:]), special.stdtr(df, z[3:]), 1e-9)
