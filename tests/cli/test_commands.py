"""The commands fit, predict, show and update."""

import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import bayeslin as bl
import oracles
from bayeslin._cli import main
from support import PENGUINS, close, undrawn, with_ones

FORMULA = "y ~ a + b"


@pytest.fixture
def run(capsys, frame, tmp_path, monkeypatch):
    """Runs a command in a folder that holds data.csv and its fit, model.npz."""
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    bl.fit(FORMULA, frame).save("model.npz")

    def run(*argv, status=0):
        returned = main(list(argv))
        out, err = capsys.readouterr()
        assert returned == status, err
        return SimpleNamespace(out=out, err=err)

    return run


def column(text, key):
    return np.array([row[key] for row in json.loads(text)["coefficients"]])


def test_json_matches_statsmodels(run, frame):
    out = run("fit", FORMULA, "data.csv", "--level", "0.9", "--json").out
    result, expected = json.loads(out), smf.ols(FORMULA, frame).fit()
    assert set(result) == {"method", "n", "n_dropped", "noise_sd", "assumes", "coefficients"}
    assert set(result["coefficients"][0]) == {"name", "estimate", "sd", "lower", "upper"}
    assert (result["method"], result["n"], result["n_dropped"]) == ("bayes", 60, 0)
    assert list(column(out, "name")) == ["Intercept", "a", "b"]
    close(column(out, "estimate"), expected.params)
    close(np.c_[column(out, "lower"), column(out, "upper")], expected.conf_int(0.1), 1e-8)


@pytest.mark.parametrize(
    ("method", "options", "penalty"),
    [
        ("mle", [], 0),
        ("ridge", ["--penalty", "5"], 5),
        ("map", ["--prior", "normal(0,4)", "--noise", "2"], 0.25),
        ("bayes", ["--prior", "a=normal(0,4)", "--prior", "b=normal(0, 4)", "--noise", "2"], 0.25),
    ],
)
def test_methods(method, options, penalty, run, frame):
    out = run("fit", FORMULA, "data.csv", "--method", method, *options, "--json").out
    assert json.loads(out)["method"] == method
    close(column(out, "estimate"), oracles.ridge(frame[["a", "b"]].to_numpy(), frame.y, penalty))


def test_shrink(run, frame):
    out = run("fit", FORMULA, "data.csv", "--prior", "shrink", "--json").out
    expected = oracles.shrink(with_ones(frame[["a", "b"]]), frame.y)
    close(column(out, "estimate"), expected.coef, 1e-6)


def test_undefined_numbers_are_null_and_warnings_go_to_standard_error(run):
    done = run("fit", "y ~ a + I(2 * a)", "data.csv", "--json")
    assert column(done.out, "estimate")[-1] is None
    assert "NaN" not in done.out
    assert "I(2 * a)" in done.err


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_show_prints_what_fit_printed(options, run):
    fitted = run("fit", "y ~ a + g", "data.csv", "-o", "new.npz", *options).out
    assert "g[T.red]" in fitted
    assert run("show", "new.npz", *options).out == fitted


def test_predict_adds_four_columns_to_the_input(run, frame):
    run("predict", "model.npz", "data.csv", "--level", "0.8", "-o", "out.csv")
    result = pd.read_csv("out.csv")
    expected = smf.ols(FORMULA, frame).fit().get_prediction(frame)
    assert list(result) == [*frame, "prediction", "sd", "lower", "upper"]
    pd.testing.assert_frame_equal(result[list(frame)], frame)
    close(result.prediction, expected.predicted_mean)
    close(result[["lower", "upper"]], expected.conf_int(obs=True, alpha=0.2), 1e-8)
    assert "prediction" in run("predict", "model.npz", "data.csv").out


def test_predict_keeps_rows_with_missing_values(run):
    Path("new.csv").write_text("b,a\n1,2\n2,\n3,4\n")
    assert run("predict", "model.npz", "new.csv", "-o", "out.csv").err
    assert list(pd.read_csv("out.csv").prediction.isna()) == [False, True, False]


def test_update_with_a_discount(run, frame):
    frame[:20].to_csv("one.csv", index=False)
    frame[20:30].to_csv("two.csv", index=False)
    run("update", "model.npz", "one.csv", "two.csv", "--discount", "0.5", "-o", "new.npz")
    expected = smf.wls(FORMULA, frame, weights=np.repeat([1.5, 0.5], 30)).fit()
    assert bl.load("new.npz").n == 60
    close(bl.load("new.npz").coef, expected.params)


MISTAKES = {
    "no rows": (["fit", "y ~ a", "header.csv"], "row"),
    "mistyped column": (["fit", "body_mass_g ~ speceis", str(PENGUINS)], "species"),
    "text": (["fit", "y ~ a", "text.csv"], "oops"),
    "infinity": (["fit", "y ~ a", "infinite.csv"], "inf"),
    "negative sd": (["fit", "y ~ a", "data.csv", "--prior", "a=normal(0,-1)"], "sd"),
    "negative noise": (["fit", "y ~ a", "data.csv", "--noise", "-1"], "noise"),
    "unknown prior": (["fit", "y ~ a", "data.csv", "--prior", "wishful"], "wishful"),
    "unknown method": (["fit", "y ~ a", "data.csv", "--method", "guess"], "guess"),
    "unknown option": (["fit", "y ~ a", "data.csv", "--wrong"], "--wrong"),
    "level": (["fit", "y ~ a", "data.csv", "--level", "95"], "level"),
    "code": (["fit", "y ~ open('marker', 'w')", "data.csv"], "open"),
    "absent data": (["fit", "y ~ a", "absent.csv"], "absent.csv"),
    "truncated model": (["predict", "truncated.npz", "data.csv"], "truncated.npz"),
    "text in a later file": (["predict", "model.npz", "data.csv", "text.csv"], "oops"),
    "update with text": (["update", "model.npz", "text.csv"], "oops"),
    "discount": (["update", "model.npz", "data.csv", "--discount", "-1"], "discount"),
}


@pytest.mark.parametrize(("argv", "word"), MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_gets_one_message_and_leaves_the_output_whole(argv, word, run, frame):
    frame[:0].to_csv("header.csv", index=False)
    frame.assign(a=[*frame.a[1:], "oops"]).to_csv("text.csv", index=False)
    frame.assign(a=[*frame.a[1:], np.inf]).to_csv("infinite.csv", index=False)
    Path("truncated.npz").write_bytes(Path("model.npz").read_bytes()[:300])
    output = Path("out.csv" if argv[0] == "predict" else "out.npz")
    output.write_text("earlier work")
    files = set(Path().iterdir())

    done = run(*argv, "-o", str(output), status=2)
    assert word in done.err
    assert "Traceback" not in done.err
    assert not done.out
    assert output.read_text() == "earlier work"
    assert set(Path().iterdir()) == files


@pytest.mark.parametrize(
    ("formula", "status", "stream", "word"),
    [
        ("body_mass_g ~ flipper_length_mm + species + sex", 0, "stdout", "species[T.Gentoo]"),
        ("body_mass_g ~ speceis", 2, "stderr", "species"),
    ],
    ids=["success", "mistake"],
)
def test_as_a_process(formula, status, stream, word):
    command = [sys.executable, "-m", "bayeslin", "fit", formula, str(PENGUINS)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    assert word in getattr(done, stream)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        ("horseshoe", bl.Horseshoe()),
        ("bayesian-lasso(shape=2, rate=1)", bl.BayesianLasso(2, 1)),
        ("a=laplace(2, 0.5)", {"a": bl.Laplace(2, 0.5)}),
    ],
)
def test_sampled_priors(run, frame, text, prior):
    options = "--prior", text, "--draws", "800", "--chains", "2", "--seed", "3"
    out = run("fit", FORMULA, "data.csv", *options, "--json").out
    expected = bl.fit(FORMULA, frame, prior=prior, draws=800, chains=2, seed=3)
    close(column(out, "estimate"), expected.coef, 1e-6)


@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        (["--penalty", "20", "--l1-ratio", "0.5"], {"penalty": 20, "l1_ratio": 0.5}),
        (
            ["--folds", "5", "--seed", "2", "--standardize"],
            {"folds": 5, "seed": 2, "standardize": True},
        ),
        (["--penalty", "cv", "--folds", "g"], {"folds": "g"}),
    ],
)
def test_lasso(run, frame, options, arguments):
    out = run("fit", FORMULA, "data.csv", "--method", "lasso", *options, "--json").out
    close(column(out, "estimate"), bl.lasso(FORMULA, frame, **arguments).coef)


def test_an_option_of_another_method_is_refused(run):
    assert "ridge or lasso" in run("fit", FORMULA, "data.csv", "--penalty", "1", status=2).err


def test_compare(run, frame):
    formulas = ["y ~ 1", "y ~ a + b"]
    out = run("compare", "data.csv", "-f", formulas[0], "-f", formulas[1], "--prior", "shrink").out
    fits = {
        formulas[0]: bl.fit(formulas[0], frame),
        formulas[1]: bl.fit(formulas[1], frame, prior=bl.Shrink()),
    }
    assert out.strip() == str(bl.compare(fits, frame))
    assert "probability" in out


def test_report(run):
    run("report", "model.npz", "data.csv", "-o", "report.html")
    assert FORMULA in Path("report.html").read_text(encoding="utf-8")


def test_compare_gives_a_named_prior_to_the_formulas_that_have_the_name(run):
    formulas = "-f", "y ~ a", "-f", "y ~ 1"
    assert "probability" in run("compare", "data.csv", *formulas, "--prior", "a=normal(0, 5)").out
    assert "'z'" in run("compare", "data.csv", *formulas, "--prior", "z=normal(0, 5)", status=2).err


@pytest.mark.parametrize("method", ["bayes", "mle"])
def test_means_effects_and_contrast(run, frame, method):
    run("fit", "y ~ a*g + b", "data.csv", "--method", method, "-o", "model.npz")
    ols = smf.ols("y ~ a*g + b", frame).fit()

    def answers(*argv):
        rows = json.loads(run(*argv, "--json", "--level", "0.9").out)["answers"]
        assert rows[0]["name"] in run(*argv).out
        return [[row[key] for key in ("estimate", "lower", "upper")] for row in rows]

    def expected(text):
        return [*ols.t_test(text).effect, *ols.t_test(text).conf_int(0.1)[0]]

    given = "model.npz", "data.csv"
    close(answers("contrast", "model.npz", "-b + a"), [expected("a - b")])
    close(answers("effects", *given, "--of", "a", "--by", "g")[2], expected("a + a:g[T.red]"))
    close(answers("means", *given, "--at", "b=1,3", "--pairs"), [expected("2*b")])
    means = [ols.predict(frame.assign(g=level)).mean() for level in ("blue", "green", "red")]
    close(np.array(answers("means", *given, "--of", "g"))[:, 0], means)
    close(answers("effects", *given, "--of", "g", "--relative")[1][0], means[2] / means[0] - 1)
    assert "COLUMN=VALUE" in run("means", *given, "--at", "b", status=2).err


def test_an_answer_with_no_interval_is_null(run):
    run("fit", FORMULA, "data.csv", "--method", "ridge", "--penalty", "1", "-o", "model.npz")
    assert json.loads(run("contrast", "model.npz", "a", "--json").out)["answers"][0]["sd"] is None


def test_check_and_compare_as_json(run, frame):
    found = json.loads(run("check", "model.npz", "data.csv", "--json").out)
    expected = bl.check(bl.load("model.npz"), "data.csv")
    assert (found["coverage"], found["findings"]) == (expected.coverage, expected.findings)
    assert run("check", "model.npz", "data.csv").out == f"{expected}\n"
    ranked = json.loads(run("compare", "data.csv", "-f", "y ~ b", "-f", FORMULA, "--json").out)
    assert [model["name"] for model in ranked["models"]] == [FORMULA, "y ~ b"]
    close(ranked["models"][0]["elpd"], bl.loo(bl.fit(FORMULA, frame), frame).elpd)


@undrawn
def test_the_report_takes_a_focus(run):
    run("report", "model.npz", "data.csv", "-o", "page.html", "--focus", "b")
    assert "What difference does b make?" in Path("page.html").read_text(encoding="utf-8")
