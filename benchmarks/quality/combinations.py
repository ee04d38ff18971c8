"""How near every combination of terms, noise and prior is to its exact posterior."""

import warnings

from threadpoolctl import threadpool_limits

import bayeslin as bl
from benchmarks.quality._cells import CELLS, DRAWS, LIMITS, errors_of, fitted, record
from benchmarks.quality._command import main
from benchmarks.speed._timing import print_table


def judged(cell, draws):
    """A cell's errors, and each way in which it fails. A warning is one, as it is in the tests."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            fit = fitted(cell, draws)
            if cell.is_refused:
                return [], ["It fits, but should be refused."]
            errors = errors_of(cell, fit) if str(cell) in record() else []
        except Exception as error:  # One broken cell should not hide the others.
            is_right = cell.is_refused and isinstance(error, bl.BayeslinError)
            return [], [] if is_right else [f"{type(error).__name__}: {error}"]
    faults = [str(error) for error in errors if not error.is_allowed]
    return errors, faults + [f"{w.category.__name__}: {w.message}" for w in caught]


def escaped(text):
    """Text for one cell of a Markdown table."""
    return " ".join(text.split()).replace("|", "\\|")


def worst_errors(errors):
    for kind, limit in LIMITS.items():
        found = [(cell, error) for cell, error in errors if error.kind == kind]
        found.sort(key=lambda pair: -abs(pair[1].size))
        for cell, error in found[:3]:
            yield [kind, f"{error.size:+.3f}", str(limit), str(cell), escaped(error.quantity)]


def run(scale=1.0):
    errors = []
    failures = []
    with threadpool_limits(1):
        for cell in CELLS:
            found, faults = judged(cell, round(scale * DRAWS))
            errors += [(cell, error) for error in found]
            if faults:
                failures.append([str(cell), escaped("; ".join(faults))])
    print(f"\n{len(CELLS) - len(failures)} of {len(CELLS)} cells pass.")
    print(f"{len(record())} have a reference. The rest must fit, or be refused.")
    header = ["of a", "error, in sds", "limit", "cell", "quantity"]
    print_table("The worst errors", header, worst_errors(errors))
    if failures:
        print_table("Failing cells", ["cell", "why"], failures)


if __name__ == "__main__":
    main(run, __spec__, __doc__)
