"""Leave-one-out, in multiples of the fit."""

import bayeslin as bl
from benchmarks.speed._timing import duration, in_turns, print_table, regression, shape, verdict


def measure(X, y, prior):
    fit = bl.fit(X, y, prior=prior)
    fitting, scoring = in_turns(lambda: bl.fit(X, y, prior=prior), lambda: bl.loo(fit, X, y).logpdf)
    ratio = scoring / fitting
    target = verdict(ratio, 6)
    return [repr(prior), duration(fitting), duration(scoring), f"{ratio:.1f}×", target]


def run(scale):
    X, y = regression(round(1_000_000 * scale), 20)
    print_table(
        f"Leave-one-out at {shape(*X.shape)}",
        ["prior", "fit", "loo", "ratio", "target"],
        (measure(X, y, prior) for prior in (bl.Flat(), bl.Shrink())),
    )
