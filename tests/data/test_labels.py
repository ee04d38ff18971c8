"""A label is read in one way, whatever its role, its type and its source."""

import datetime
import decimal
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bayeslin as bl
from bayeslin._cli import main
from support import close, refused, saved_as, warns

N_LEVELS = 12


def panel():
    rng = np.random.default_rng(0)
    t, g = np.divmod(np.arange(8 * N_LEVELS), N_LEVELS)
    x = rng.normal(size=len(g))
    y = x + 2 * rng.normal(size=N_LEVELS)[g] + rng.normal(size=len(g))
    return pd.DataFrame({"y": y.round(4), "x": x.round(4), "g": g + 1, "t": t, "h": t % 2})


DATA = panel()
HALF = len(DATA) // 2


def fitted(formula, noise=None):
    def answer(data):
        fit = bl.fit(formula, data, noise=noise)
        return [fit.coef[fit.names.index("x")], fit.sd[fit.names.index("x")]]

    return answer


ROLES = {
    "category": fitted("y ~ x + C(g)"),
    "pooled": fitted("y ~ x + (1 | g)"),
    "absorbed": fitted("y ~ x | g"),
    "nested": fitted("y ~ x | h^g"),
    "cluster": fitted("y ~ x", bl.Sandwich("g")),
    "series": fitted("y ~ x", bl.AR1("t", by="g")),
    "folds": lambda data: bl.ridge("y ~ x", data, folds="g").cv.best,
    "loo": lambda data: bl.loo(bl.fit("y ~ x", data), data, by="g").rmse,
}
each_role = pytest.mark.parametrize("answer", ROLES.values(), ids=ROLES)


def day(g):
    return datetime.date(2024, 3, 10 + g)


# Each pair spells the same labels, as two programs would.
SPELLINGS = {
    "padded": ("{:03}".format, int),
    "padded later": (float, "{:03}".format),
    "spaces": (" shop {} ".format, "shop {}".format),
    "decimals": (lambda g: f"{g / 4:06}".replace(".", ","), lambda g: g / 4),
    "Decimal": (lambda g: decimal.Decimal(g) / 2, lambda g: g / 2),
    "R's powers": (lambda g: f"{g * 1e5:.1e}".replace(".0", ""), lambda g: g * 100_000),
    "UUID": (lambda g: uuid.UUID(int=g * 0xABCDEF), lambda g: str(uuid.UUID(int=g * 0xABCDEF))),
    "capital UUID": (
        lambda g: str(uuid.UUID(int=g * 0xABCDEF)).upper(),
        lambda g: uuid.UUID(int=g * 0xABCDEF),
    ),
    "bytes": (lambda g: f"shop é{g}".encode(), "shop é{}".format),
    "typeset": ("Jo’s\u00a0shop–{}".format, "Jo's shop-{}".format),
    "days": (lambda g: pd.Timestamp(day(g)), day),
    "days first": (lambda g: f"{day(g):%d/%m/%Y}", day),
    "durations": (lambda g: pd.Timedelta(hours=6 * g), lambda g: str(pd.Timedelta(hours=6 * g))),
    "long integers": (lambda g: 10**20 + g, lambda g: str(10**20 + g)),
}


def spelt(spell, rows=DATA):
    return rows.assign(g=pd.Series([spell(int(g)) for g in rows.g], rows.index, object))


@each_role
def test_ids_may_lose_their_zeros_in_the_next_file(answer, tmp_path):
    first = saved_as(tmp_path / "a.csv", spelt("{:03}".format, DATA[:HALF]))
    second = saved_as(tmp_path / "b.csv", DATA[HALF:])
    close(answer([first, second]), answer(DATA), 1e-6)


@pytest.mark.parametrize("spellings", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("formula", ["y ~ x + C(g)", "y ~ x | h^g"])
def test_later_rows_may_spell_a_label_in_another_way(formula, spellings):
    first, later = spellings
    fit = bl.fit(formula, spelt(first, DATA[:HALF])).update(spelt(later, DATA[HALF:]))
    expected = bl.fit(formula, DATA).predict(DATA)
    close(fit.predict(spelt(first)), expected, 1e-8, scale=1)
    close(fit.predict(spelt(later)), expected, 1e-8, scale=1)


def test_nested_ids_are_predicted_without_their_zeros_and_shown_with_them():
    formula = "y ~ x + (1 | h/g)"
    padded = spelt("{:03}".format).assign(h=DATA.h.map("{:02}".format))
    fit = bl.fit(formula, padded)
    close(fit.predict(DATA), bl.fit(formula, DATA).predict(DATA), 1e-6, scale=1)
    assert fit.update(DATA).group_effects("h:g")["level"][0] == "00:001"


def test_a_series_goes_on_without_its_zeros():
    noise = bl.AR1("t", by="g")
    later = DATA[DATA.t == 7].assign(t=8)
    fit = bl.fit("y ~ x", spelt("{:03}".format, DATA[:HALF]), noise=noise).update(DATA[HALF:])
    close(fit.predict(later), bl.fit("y ~ x", DATA, noise=noise).predict(later), 1e-6, scale=1)


@each_role
@pytest.mark.parametrize("spellings", [("hv{:02}", "HV{:02}"), ("{:03}", "{}")])
def test_two_spellings_side_by_side_get_one_warning_in_every_role(answer, spellings):
    first, later = spellings
    rows = pd.concat([spelt(first.format, DATA[:HALF]), spelt(later.format, DATA[HALF:])])
    with warns("one level in two spellings"):
        answer(rows)


@pytest.mark.parametrize("role", ["category", "cluster"])
@pytest.mark.parametrize("kind", ["typeset", "days"])
def test_marks_that_nobody_means_make_no_level(role, kind):
    first, later = SPELLINGS[kind]
    rows = pd.concat([spelt(first, DATA[:HALF]), spelt(later, DATA[HALF:])])
    close(ROLES[role](rows), ROLES[role](DATA), 1e-8)


def test_many_labels_are_spelt_as_a_few_are(tmp_path):
    rows = DATA.assign(g=np.arange(len(DATA)) % 48)
    labels = np.where(DATA.t < 4, "Jo's ", " Jo’s ").astype(object) + rows.g.astype(str)
    path = saved_as(tmp_path / "d.csv", rows.assign(g=labels.mask(DATA.index < 2, "NULL")))
    close(ROLES["cluster"](path), ROLES["cluster"](rows[2:]), 1e-8)


def test_a_spreadsheets_numbers_for_fitted_dates_get_a_warning():
    fit = bl.fit("y ~ x + (1 | g)", spelt(day))
    with warns("dates such as '2024-03-11'.*numbers such as 45362"):
        fit.predict({"x": 0, "g": 45362})


def test_declared_levels_stay_apart_though_only_their_marks_differ():
    levels = ["Jo's", "Jo’s", "Al"]
    fit = bl.mle(f"y ~ C(g, levels={levels})", spelt(lambda g: levels[g % 3]))
    close(fit.coef, bl.mle("y ~ C(g % 3)", DATA).coef)


@pytest.mark.parametrize("spell", [lambda g: 2.0**60 + 100 * g, lambda g: f"1.234{g + 10}E+12"])
def test_ids_that_were_rounded_get_a_warning(spell):
    with warns("rounded away"):
        ROLES["cluster"](spelt(spell))


@pytest.mark.parametrize("array", [pl.Series, pa.array, lambda ids: pd.array(ids, "Int64")])
def test_long_ids_beside_a_gap_are_not_rounded(array):
    ids = [None if t == 0 else 2**60 + g for g, t in zip(DATA.g, DATA.t, strict=True)]
    fit = bl.fit("y ~ x", DATA, noise=bl.Sandwich(array(ids)))
    close(fit.sd, bl.fit("y ~ x", DATA[DATA.t > 0], noise=bl.Sandwich("g")).sd)


@pytest.mark.skipif(not hasattr(pl, "Int128"), reason="this Polars has no such type")
def test_clusters_may_be_integers_that_numpy_lacks():
    ids = pl.Series(DATA.g.to_numpy()).cast(pl.Int128)
    by_name = bl.fit("y ~ x", DATA, noise=bl.Sandwich("g"))
    close(bl.fit("y ~ x", DATA, noise=bl.Sandwich(ids)).sd, by_name.sd)


def test_true_is_one():
    fit = bl.fit("y ~ x | h", DATA.assign(h=DATA.h == 1))
    close(fit.predict(DATA), bl.fit("y ~ x | h", DATA).predict(DATA), scale=1)


def test_arrays_of_labels_get_that_warning_too():
    labels = np.where(DATA.t < 4, "hv", "HV").astype(object) + DATA.g.astype(str)
    fit = bl.fit("y ~ x", DATA)
    for call in (
        lambda: bl.fit("y ~ x", DATA, noise=bl.Sandwich(labels)),
        lambda: bl.ridge("y ~ x", DATA, folds=labels),
        lambda: bl.loo(fit, DATA, by=labels),
    ):
        with warns("two spellings"):
            call()


@pytest.mark.parametrize("model", [("y ~ x + (1 | g)", None), ("y ~ x", bl.AR1("t", by="g"))])
def test_a_new_label_that_looks_like_a_known_one_gets_that_warning(model):
    formula, noise = model
    fit = bl.fit(formula, spelt("hv{:02}".format, DATA[:HALF]), noise=noise)
    for call in fit.predict, fit.update:
        with warns("'hv01', 'HV01'.*two spellings"):
            call(spelt("HV{:02}".format, DATA[HALF:]))


def test_spellings_that_were_fitted_apart_are_predicted_apart(tmp_path):
    rows = spelt(lambda g: f"{g - 6:02}" if g > 6 else str(g))
    with warns("two spellings"):
        bl.fit("y ~ x | g", rows).save(tmp_path / "m.npz")
    expected = bl.fit("y ~ x | g", DATA).predict(DATA)
    fit = bl.load(tmp_path / "m.npz")
    for some in DATA.g > 6, DATA.g <= 6:
        close(fit.predict(rows[some]), expected[some], 1e-8, scale=1)


@each_role
@pytest.mark.parametrize("codes", [("1.1", "1.10"), ("250.2", "250.20"), ("0.25", "0.250")])
def test_codes_that_differ_by_a_last_zero_stay_apart_across_files(answer, codes, tmp_path):
    rows = spelt(lambda g: {1: codes[0], 12: codes[1]}.get(g, f"{g}.5"))
    is_first = DATA.g <= 6
    first = saved_as(tmp_path / "a.csv", rows[is_first])
    second = saved_as(tmp_path / "b.csv", rows[~is_first])
    with warns("one level in two spellings"):
        found = answer([first, second])
    close(found, answer(DATA), 1e-6)


def test_a_later_version_is_a_new_level():
    rows = spelt("1.{}".format)
    fit = bl.fit("y ~ x | g", rows[DATA.g < 9])
    with warns("'1.1', '1.10'.*kept apart"):
        updated = fit.update(rows[DATA.g >= 9])
    close(updated.coef, bl.fit("y ~ x | g", DATA).coef)


def test_codes_stay_apart_at_the_two_ends_of_a_long_frame():
    codes = np.repeat(["250.1", "401.9", "250.10"], 70_000)
    rows = {"y": np.repeat([1.0, 2.0, 4.0], 70_000) + np.tile([-1, 1], 105_000), "g": codes}
    close(bl.mle("y ~ 0 + C(g)", rows).coef, [1, 4, 2])


def test_version_ten_is_not_version_one():
    fit = bl.fit("y ~ x + C(g)", spelt("3.{}".format, DATA[DATA.g < 5]))
    with warns("unseen level '3.10'"):
        assert np.isnan(fit.predict({"x": 0, "g": "3.10"})).all()


@each_role
def test_a_lone_point_in_a_file_is_missing(answer, tmp_path):
    lost = DATA.t == 7
    path = saved_as(tmp_path / "d.csv", DATA.assign(g=DATA.g.astype(object).mask(lost, ".")))
    if answer is ROLES["loo"]:
        with refused("labels are missing"):
            answer(path)
        return
    with warns(r"'\.' is read as missing"):
        close(answer(path), answer(DATA[~lost]), 1e-6)


COUNTRIES = spelt(lambda g: "NA" if g == 1 else "Z" + chr(ord("A") + g))


@pytest.mark.parametrize("role", ["category", "pooled", "cluster", "series", "folds"])
def test_a_country_that_is_read_as_missing_gets_a_warning(role, tmp_path):
    with warns("'NA' is read as missing"):
        ROLES[role](saved_as(tmp_path / "d.csv", COUNTRIES))


@pytest.mark.parametrize(
    "term", [f"C(g, levels={sorted(set(COUNTRIES.g))})", "C(g, Treatment('NA'))", "I(g == 'NA')"]
)
def test_a_level_that_the_formula_names_is_not_missing(term, tmp_path):
    path = saved_as(tmp_path / "d.csv", COUNTRIES)
    fit = bl.mle(f"y ~ {term}", path)
    assert fit.n == len(DATA)
    close(fit.coef, bl.mle(f"y ~ {term}", COUNTRIES).coef)


def test_the_users_own_word_for_missing_overrules_the_formula(tmp_path):
    files = bl.Files(saved_as(tmp_path / "d.csv", COUNTRIES), missing="NA")
    assert bl.mle("y ~ I(x * (g != 'NA'))", files).n_dropped == 8


@pytest.mark.parametrize(
    "model", [("y ~ x + g", None), ("y ~ x | h^g", None), ("y ~ x", bl.AR1("t", by="g"))]
)
def test_a_level_that_was_fitted_is_not_missing(model, tmp_path):
    formula, noise = model
    later = COUNTRIES[HALF:]
    fit = bl.fit(formula, COUNTRIES[:HALF], noise=noise)
    fit.save(tmp_path / "m.npz")
    path = saved_as(tmp_path / "d.csv", later)
    close(bl.load(tmp_path / "m.npz").predict(path), fit.predict(later), 1e-7, scale=1)
    assert fit.update(path).n == len(DATA)


@pytest.mark.parametrize("name", ["g^h", "g:h", "`g` ^ h"])
def test_columns_may_be_joined_wherever_labels_are_named(name, tmp_path):
    cells = DATA.assign(cell=2 * DATA.g + DATA.h)
    path = saved_as(tmp_path / "d.csv", DATA)
    plain = bl.fit("y ~ x", DATA)
    for answer in (
        lambda data, by: bl.fit("y ~ x", data, noise=bl.Sandwich(by)).sd,
        lambda data, by: bl.fit("y ~ x", data, noise=bl.Sandwich([by, "t"])).sd,
        lambda data, by: bl.fit("y ~ x", data, noise=bl.AR1("t", by=by)).sd,
        lambda data, by: bl.ridge("y ~ x", data, folds=by).cv.best,
        lambda data, by: bl.loo(plain, data, by=by).rmse,
    ):
        close(answer(path, name), answer(cells, "cell"), 1e-6)


def test_joined_columns_beside_a_dot_a_gap_and_a_grouping(tmp_path, capsys):
    rows = DATA.drop(columns="t").assign(h=DATA.h.mask(DATA.index < 3))
    fit = bl.fit("y ~ .", rows, noise=bl.Sandwich("g^h"))
    assert fit.names == ["Intercept", "x"]
    assert fit.n_dropped == 3
    serial = bl.fit("y ~ x | g^h", DATA, noise=bl.AR1("t", by="g^h"))
    cells = DATA.assign(cell=2 * DATA.g + DATA.h)
    close(serial.sd, bl.fit("y ~ x | cell", cells, noise=bl.AR1("t", by="cell")).sd, 1e-6)
    assert main(["fit", "y ~ x", str(saved_as(tmp_path / "d.csv", DATA)), "--cluster", "g^h"]) == 0
    assert "24 clusters of g^h" in capsys.readouterr().out


def test_a_column_whose_name_holds_a_colon_is_that_column():
    named = DATA.assign(**{"g:h": DATA.t})
    fit = bl.fit("y ~ x", named, noise=bl.Sandwich("g:h"))
    close(fit.sd, bl.fit("y ~ x", DATA, noise=bl.Sandwich("t")).sd)


@pytest.mark.parametrize("kind", ["UUID", "bytes", "Decimal", "days", "long integers"])
def test_an_array_of_labels_is_read_as_their_column_is(kind):
    labels = spelt(SPELLINGS[kind][0]).g
    by_name = bl.fit("y ~ x", DATA, noise=bl.Sandwich("g"))
    close(bl.fit("y ~ x", DATA, noise=bl.Sandwich(labels)).sd, by_name.sd)
    close(bl.ridge("y ~ x", DATA, folds=list(labels)).cv.best, ROLES["folds"](DATA))


@pytest.mark.parametrize("kind", ["UUID", "bytes"])
def test_a_column_that_can_only_hold_labels_is_a_category(kind):
    close(fitted("y ~ x + g")(spelt(SPELLINGS[kind][0])), ROLES["category"](DATA))


def test_a_missing_label_in_an_array_of_folds_is_no_fold():
    folds = DATA.g.where(DATA.t > 0)
    assert bl.ridge("y ~ x", DATA, folds=folds).n_dropped == N_LEVELS
    with refused("has no folds"):
        bl.ridge(DATA[["x"]].to_numpy(), DATA.y, folds=folds)


def test_many_groups_are_dealt_alike_by_name_and_as_an_array():
    rows = DATA.assign(g=np.arange(len(DATA)) % 60)
    fit = bl.fit("y ~ x", rows)
    close(bl.loo(fit, rows, by="g").mean, bl.loo(fit, rows, by=rows.g).mean)


def test_dates_as_levels_are_in_their_own_order_however_they_are_written():
    rows = spelt(lambda g: f"{datetime.date(2024, g, 28 - g):%d/%m/%Y}")
    close(bl.mle("y ~ C(g)", rows).coef, bl.mle("y ~ C(g)", DATA).coef)


def test_a_region_called_na_is_not_dropped_in_silence(tmp_path):
    rows = "".join(f"{i % 7},{region}\n" for i, region in enumerate(["EMEA", "APAC", "NA"] * 9))
    (tmp_path / "sales.csv").write_text("y,region\n" + rows)
    with warns("'NA'"):
        bl.fit("y ~ region", tmp_path / "sales.csv")
