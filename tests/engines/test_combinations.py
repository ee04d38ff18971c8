"""Terms, noise and priors in combination, against the recorded answers of `exact_model`.

These cells hold every pair of levels. `python -m benchmarks.quality.combinations` runs them all.
"""

import itertools

import pytest

from benchmarks.quality._cells import (
    CELLS,
    NOISES,
    PRIORS,
    TERMS,
    Cell,
    errors_of,
    fitted,
    record,
)
from record_combinations import answers
from support import refused


def covering_cells():
    """A Latin square of noises over terms and priors. Two cells replace each that is refused."""
    noises = list(NOISES)
    cells = []
    for (i, terms), (j, prior) in itertools.product(
        enumerate([*TERMS, "plain"]), enumerate(PRIORS)
    ):
        cell = Cell(terms, noises[(i + j) % len(noises)], prior)
        if cell.is_refused:
            cells.append(cell._replace(noise="student"))
            cells.append(cell._replace(prior=list(PRIORS)[i % 3]))
        else:
            cells.append(cell)
    return list(dict.fromkeys(cells))


COVERING = covering_cells()
REFUSED = [cell for cell in CELLS if cell.is_refused]
FITTING = [cell for cell in CELLS if not cell.is_refused]


@pytest.mark.parametrize("cell", COVERING, ids=str)
def test_a_combination_has_the_exact_posterior(cell):
    errors = errors_of(cell, fitted(cell))
    assert [str(error) for error in errors if not error.is_allowed] == []


@pytest.mark.parametrize("cell", REFUSED, ids=str)
def test_a_sandwich_is_refused_beside_a_sampled_prior(cell):
    with refused("Sandwich"):
        fitted(cell)


def test_the_cells_above_hold_every_pair_of_levels():
    def pairs(cells):
        return {pair for cell in cells for pair in itertools.combinations(enumerate(cell), 2)}

    assert pairs(COVERING) == pairs(FITTING)


def test_the_record_is_precise_and_of_these_cells():
    assert set(map(str, COVERING)) <= record().keys() <= set(map(str, FITTING))
    for quantities in record().values():
        for exact in quantities.values():
            assert exact["mean_error"] < 0.02
            assert exact["sd_error"] < 0.02


@pytest.mark.parametrize(
    "cell", [Cell("curve", "student", "spike"), Cell("intercepts", "ar1", "laplace")], ids=str
)
def test_a_fresh_run_of_the_oracle_agrees_with_the_record(cell):
    fresh = answers(cell, error=0.06, seed=1000)
    assert list(fresh) == list(record()[str(cell)])
    for name, exact in record()[str(cell)].items():
        found = fresh[name]
        mean_error = found.mean_error + exact["mean_error"]
        sd_error = found.sd_error + exact["sd_error"]
        assert found.mean == pytest.approx(exact["mean"], abs=4 * mean_error * exact["sd"]), name
        assert found.sd == pytest.approx(exact["sd"], rel=4 * sd_error), name
