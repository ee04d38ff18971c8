"""What no engine serves is refused, with the nearest combinations that are served."""

import pytest

import bayeslin as bl
from support import problem, refused


@pytest.mark.parametrize(
    ("verb", "options", "nearest"),
    [
        (bl.map_estimate, {"prior": bl.Normal(0, 1)}, r"known noise sd.*use fit\(\)"),
        (bl.map_estimate, {"prior": bl.Shrink(), "noise": 1}, r"Laplace.*use fit\(\)"),
        (bl.map_estimate, {"noise": bl.StudentT()}, r"known noise sd.*use fit\(\)"),
        (bl.fit, {"prior": bl.Horseshoe(), "noise": bl.StudentT()}, "Flat and Shrink.*known noise"),
        (
            bl.fit,
            {"prior": {"x0": bl.Normal(0, 1), "*": bl.Shrink()}, "noise": bl.StudentT()},
            "Flat and Normal, or with Flat and Shrink",
        ),
    ],
)
def test_a_refusal_names_what_would_work(verb, options, nearest):
    with refused(nearest):
        verb(*problem(), **options)


@pytest.mark.parametrize("options", [{"noise": bl.StudentT()}, {"penalty": "cv"}])
def test_every_route_names_an_empty_column(frame, options):
    with refused("missing value in 'b'"):
        (bl.fit if "noise" in options else bl.lasso)("y ~ a + b", frame.assign(b=None), **options)
