"""What a message says to type is cut out of it, and works as it stands."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin._cli import main
from support import close, may_warn, refused, saved_as, warns


def rows():
    rng = np.random.default_rng(0)
    k = np.arange(120) % 4
    columns = {"x": rng.uniform(0.1, 0.9, 120), "z": rng.normal(size=120), "k": k}
    table = pd.DataFrame(columns | {"t": pd.date_range("2024-01-01", periods=120, freq="3D")})
    table["my shop"] = np.arange(120) % 6
    return table.assign(y=table.x + k + rng.normal(size=120))


DATA = rows()


def complaint(call, *arguments, **options):
    with refused() as caught:
        call(*arguments, **options)
    return str(caught.value)


def cut_out(pattern, message):
    found = re.search(pattern, message)
    assert found, message
    return found[1]


@pytest.mark.parametrize(
    "term", ["C(month(t))", "C(month(t), Sum)", "factor(ceil(month(t) / 3), Treatment(2))"]
)
def test_the_levels_to_declare_keep_the_rest_of_their_term(term):
    first, later = DATA[:60], DATA[60:]
    message = complaint(bl.mle(f"y ~ {term}", first).update, later)
    declared = cut_out(r"first fit: (.*)\.$", message)
    with warns("No estimate"):
        fit = bl.mle(f"y ~ {declared}", first)
    close(fit.update(later).coef, bl.mle(f"y ~ {term}", DATA).coef)


@pytest.mark.parametrize(
    ("term", "values"),
    [("`my shop`", ["Male", "male", "it's"]), ("C(`my shop`, Poly)", ["low", "mid", "high"])],
)
def test_declaring_the_levels_ends_a_warning(term, values):
    table = DATA.assign(**{"my shop": values * 40})
    with warns() as caught:
        expected = bl.mle(f"y ~ {term}", table)
    declared = cut_out(r": (C\(.*\))\.$", str(caught[0].message))
    close(bl.mle(f"y ~ {declared}", table).coef, expected.coef)


@pytest.mark.parametrize("key", ["x", "C(k)", "*"])
def test_a_prior_on_an_sd_that_is_given_to_a_slope(key, tmp_path):
    formula = "y ~ x + C(k)"
    message = complaint(bl.fit, formula, DATA, prior={key: bl.HalfNormal(2)})
    assert f"prior={{{key!r}: bl.Normal(0, 2)}}" in message
    assert "noise=bl.HalfNormal(scale=2)" in message
    path = saved_as(tmp_path / "d.csv", DATA)
    for option in "prior", "noise":
        words = shlex.split(cut_out(rf"\((--{option} '[^']*')\)", message))
        assert main(["fit", formula, str(path), *words]) == 0


def test_no_other_prior_is_suggested_for_a_smooth():
    message = complaint(bl.fit, "y ~ s(x)", DATA, prior={"s(x)": bl.HalfNormal(1)})
    assert message == "'s(x)' is part of a smooth, which learns its own prior."


@pytest.mark.parametrize("prior", [bl.HalfCauchy(2), bl.Normal(0, 2)])
def test_a_prior_on_sigma_is_sent_to_noise(prior):
    with refused("noise=bl.Half"):
        bl.fit("y ~ x", DATA, prior={"sigma": prior})


@may_warn
def test_a_grouping_is_written_as_a_formula_needs_it():
    table = DATA.assign(size=DATA["my shop"] ** 2)
    with warns() as caught:
        fit = bl.fit("y ~ x + size | `my shop`^k", table)
    messages = str(caught[0].message), complaint(bl.loo, fit, table, by="my shop:k")
    for message in messages:
        assert bl.fit(f"y ~ x + {cut_out(r'levels: (.*)[.]$', message)}", table).n == 120


def test_the_words_for_missing_add_up(tmp_path, capsys):
    table = DATA.astype({"x": object})
    table.loc[:2, "x"] = "not known", "NA", "#DIV/0!"
    arguments = ["fit", "y ~ x", str(saved_as(tmp_path / "d.csv", table))]
    options = []
    for _ in range(3):
        assert main([*arguments, *options]) == 2
        options = shlex.split(cut_out(r"say (--missing .*) \(in", capsys.readouterr().err))
    assert main([*arguments, *options]) == 0
    assert "117 used" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("term", "meant"), [("i.k", "C(k)"), ("ib2.k", "C(k, Treatment(2))"), ("i2.k", "I(k == 2)")]
)
def test_a_prefix_from_stata(term, meant):
    written = cut_out(r"write (.*)\.$", complaint(bl.mle, f"y ~ {term}", DATA))
    assert bl.mle(f"y ~ {written}", DATA).names == bl.mle(f"y ~ {meant}", DATA).names


@pytest.mark.parametrize(
    ("term", "meant"),
    [
        ("as.factor(k)", "C(k)"),
        ("as.factor(`my shop`)", "C(`my shop`)"),
        ("relevel(k, ref = '2')", "C(k, Treatment(2))"),
        ("as.numeric(k)", "k"),
        ("sqrt(as.numeric(k))", "sqrt(k)"),
        ("ln(x + 1)", "log1p(x)"),
        ("pmax(z, 0)", "I(z * (z > 0))"),
        ("ifelse(z > 0, x, k - 1)", "I((z > 0) * x + (z <= 0) * (k - 1))"),
        ("pow(x + 1, 2)", "I((x + 1) * (x + 1))"),
        ("logit(x)", "I(log(x) - log1p(-x))"),
        ("quarter(t)", "C((month(t) - 1) // 3)"),
        ("wday(t)", "C(weekday(t))"),
        ("yday(t)", "s(t, period=365.25)"),
    ],
)
def test_a_function_from_elsewhere(term, meant):
    written = cut_out(r"Here that is (.*)\.$", complaint(bl.fit, f"y ~ {term}", DATA))
    close(bl.fit(f"y ~ {written}", DATA).coef, bl.fit(f"y ~ {meant}", DATA).coef)


@pytest.mark.parametrize(("term", "hint"), [("I(k %% 2)", "x % 2"), ("log(d$x)", "without its")])
def test_syntax_from_r(term, hint):
    with refused(hint):
        bl.fit(f"y ~ {term}", DATA)
