import argparse

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.quality._methods import METHODS, OURS
from benchmarks.quality._scoring import FEW_ROWS, FOLDS, all_rows, few_rows, score
from benchmarks.quality._tables import TABLES, load
from benchmarks.speed._timing import machine, print_table, shape

MEASURES = {
    "log_score": ("Log score (higher is better)", "{:.3f}", max),
    "rmse": ("RMSE (lower is better)", "{:.3f}", min),
    "coverage": ("Coverage of 95% intervals", "{:.1%}", None),
}


def column(results, method, measure):
    return np.array([getattr(scores[method], measure) for scores in results.values()])


def summary_row(results, method):
    log_score, rmse, coverage = (column(results, method, measure) for measure in MEASURES)
    wins = (
        np.sum(column(results, OURS, "log_score") > log_score),
        np.sum(column(results, OURS, "rmse") < rmse),
    )
    return [
        method,
        f"{log_score.mean():.3f}",
        f"{np.median(log_score):.3f}",
        f"{rmse.mean():.3f}",
        f"{coverage.mean():.1%}",
        f"{coverage.min():.1%}",
        *("" if method == OURS else f"{count} of {len(results)}" for count in wins),
    ]


def print_summary(title, results):
    header = ["method", "mean log score", "median", "mean RMSE", "mean coverage", "lowest"]
    header += [f"{OURS} wins on log score", "on RMSE"]
    print_table(title, header, (summary_row(results, method) for method in METHODS))


def print_targets(results):
    rows = []
    for peer in "BayesianRidge", "BayesianRidge, scaled":
        share = np.mean(column(results, OURS, "log_score") > column(results, peer, "log_score"))
        rows.append([f"Tables won on log score against {peer}", share, "≥ 80%", share >= 0.8])
    coverage = column(results, OURS, "coverage").mean()
    rows.append(["Mean coverage", coverage, "93–97%", 0.93 <= coverage <= 0.97])
    print_table(
        f"Targets with {FEW_ROWS} training rows",
        ["measure", "result", "target"],
        (
            [what, f"{value:.1%}", f"{target}: {'met' if is_met else '**missed**'}"]
            for what, value, target, is_met in rows
        ),
    )


def print_details(title, results, shapes):
    """The best figure of a row is bold."""
    for measure, (heading, form, best) in MEASURES.items():
        rows = []
        for table, scores in results.items():
            values = [getattr(scores[method], measure) for method in METHODS]
            top = best and best(values)
            cells = [(f"**{form}**" if value == top else form).format(value) for value in values]
            rows.append([table, shapes[table], *cells])
        print_table(f"{heading}, {title}", ["table", "rows × columns", *METHODS], rows)


def main():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.quality", description="Score held-out rows of real tables."
    )
    parser.add_argument("names", nargs="*", metavar="TABLE", help="such as ISLR/Auto; default: all")
    parser.add_argument("--repeats", type=int, default=50, help=f"draws of {FEW_ROWS} rows")
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in TABLES]:
        parser.error(f"no table {unknown[0]!r}; choose from {', '.join(TABLES)}")
    if args.repeats < 1:
        parser.error("--repeats must be at least 1")

    print(machine())
    few, full, shapes = {}, {}, {}
    with threadpool_limits(1):  # the fits are too small to gain from threads
        for name in args.names or TABLES:
            X, y = load(name)
            few[name] = score(X, y, few_rows(len(y), args.repeats))
            full[name], shapes[name] = score(X, y, all_rows(len(y))), shape(*X.shape)
    print_targets(few)
    print_summary(f"Summary, {FEW_ROWS} training rows, {args.repeats} draws", few)
    print_summary(f"Summary, all rows, {FOLDS} folds", full)
    print_details(f"{FEW_ROWS} training rows", few, shapes)
    print_details("all rows", full, shapes)


if __name__ == "__main__":
    main()
