"""Time one peer on a CSV file, in its own interpreter. Prints the seconds, and the first slope."""

import sys
import time

import pandas as pd


def main(peer, formula, path):
    data = pd.read_csv(path)
    if peer == "pyfixest":
        import pyfixest

        def fit():
            return pyfixest.feols(formula, data, vcov={"CRV1": "g"}).coef().iloc[0]
    else:
        import mixedlm_rs

        fixed, _, varying = formula.removesuffix(" | g)").partition(" + (")

        def fit():
            model = mixedlm_rs.mixedlm(fixed, data, groups="g", re_formula=f"~{varying}")
            return list(model.fit().fe_params)[1]

    times = []
    while sum(times) < 5 or len(times) < 2:
        start = time.perf_counter()
        slope = fit()
        times.append(time.perf_counter() - start)
    print(min(times), slope)


if __name__ == "__main__":
    main(*sys.argv[1:])
