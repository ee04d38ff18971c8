"""A model of a logarithm, read in the response's own units."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayeslin as bl
from bayeslin._cli import main
from support import close, refused


@pytest.mark.parametrize(
    ("response", "shift"), [("log(w)", 0), ("log10(w)", 0), ("log1p(w)", 1), ("log2(w + 3)", 3)]
)
def test_known_noise_gives_a_lognormal(frame, response, shift):
    fit, new = bl.fit(f"{response} ~ a", frame, noise=0.4), frame[:3]
    rate = {"log10": np.log(10), "log2": np.log(2)}.get(response.split("(")[0], 1)
    logs, law = fit.predictive(new), fit.predictive(new, original_scale=True)
    expected = stats.lognorm(rate * logs.sd, -shift, np.exp(rate * logs.mean))
    close(law.median, expected.median())
    close(law.mean, expected.mean())
    close(law.sd, expected.std())
    close(law.interval(0.9), np.transpose(expected.interval(0.9)))
    close(law.cdf(new["w"]), expected.cdf(new["w"]))
    close(law.logpdf([1.5, -9, 2]), expected.logpdf([1.5, -9, 2]))
    close(np.median(law.sample(40_000, 0), axis=0), expected.median(), 0.03)


def test_other_transforms_are_refused(frame):
    with refused("cannot undo sqrt"):
        bl.fit("sqrt(w) ~ a", frame).predictive(frame, original_scale=True)


def test_the_commands(frame, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    assert (
        main(
            [
                "fit",
                "log(w) ~ a",
                "data.csv",
                "--noise",
                "student-t(5)",
                "--spread",
                "~ b",
                "-o",
                "m.npz",
            ]
        )
        == 0
    )
    capsys.readouterr()
    assert main(["predict", "m.npz", "data.csv"]) == 0
    out = pd.read_csv(io.StringIO(capsys.readouterr().out))
    law = bl.fit("log(w) ~ a", frame, noise=bl.StudentT(5, "~ b")).predictive(
        frame, original_scale=True
    )
    close(out["w_median"], law.median)
    close(out[["w_lower", "w_upper"]], law.interval())
