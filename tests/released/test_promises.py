"""Programs written for a release still run, and its saved files still give its answers."""

import json

import numpy as np
import pytest

import bayeslin as bl
from bayeslin._design.row_metadata import RowMetadata
from bayeslin._design.rows import open_rows
from released import corrections, record
from support import ROOT, close, may_warn

RELEASES = sorted(path.parent for path in record.FOLDER.glob("*/interface.json"))
FILES = [path for release in RELEASES for path in sorted(release.glob("*.npz"))]
FILES = [path for path in FILES if path.stem != "answers"]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")

# These integrate over their scales on a grid, or approximate the posterior of the noise. A release
# may do that better, so their answers are held to a share of an sd. All others are held exactly.
APPROXIMATE = {
    *("spread", "spread-of-arrays", "student-t", "student-t-learnt"),
    *("intercepts", "intercepts-weighted", "slopes", "nested", "crossed"),
    *("series", "series-by-unit", "series-absorbed"),
    *("curve", "curves-by-level", "curve-beside-groups"),
}
SHARE_OF_AN_SD = 0.02
ROUNDING = 1e-3  # an exact answer below this share of its sd is as good as zero


def recorded(release, part):
    return json.loads((release / "interface.json").read_text())[part]


@each_release
def test_every_call_still_binds(release):
    today = record.signatures()
    for name, parameters in recorded(release, "signatures").items():
        assert name in today
        if parameters is not None:
            parameters = [corrections.with_todays_default(name, p) for p in parameters]
            positional = [p for p in parameters if p[1] != "KEYWORD_ONLY"]
            assert today[name][: len(positional)] == positional, name
            assert [p for p in parameters if p not in today[name]] == [], name
            assert [p for p in today[name] if p not in parameters and p[2] is None] == [], name


@each_release
def test_every_command_line_still_parses(release):
    today = json.loads(json.dumps(record.commands()))
    for name, flags in recorded(release, "commands").items():
        for flag, (is_required, repeats, *rest) in flags.items():
            assert today[name][flag] in ([is_required, repeats, *rest], [is_required, True, *rest])
        assert not any(today[name][flag][0] for flag in today[name].keys() - flags.keys())


def recorded_answers(path):
    with np.load(path.with_name("answers.npz")) as file:
        return {key.split("/")[1]: file[key] for key in file if key.split("/")[0] == path.stem}


def same_answers(path, model, tolerance, corrected, is_refit=False):
    expected = recorded_answers(path)
    names = expected.pop("names").tolist()
    if corrections.EVERYTHING in corrected:
        assert model.names != names
        return
    assert model.names == names
    found = record.answers(path.stem, model)
    if is_refit and isinstance(model, bl.Posterior) and model._stats._design.curves:
        found, expected = with_curves_as_values(path, model, found, expected)
    for question, value in expected.items():
        if question in corrected:
            continue
        answer = np.asarray(found[question], float)
        if path.stem in APPROXIMATE:
            close(answer, value, SHARE_OF_AN_SD, scale=doubt(question, expected))
        else:
            close(answer, value, tolerance, scale=ROUNDING * doubt(question, expected))


def with_curves_as_values(path, model, *both_answers):
    """Coefficients become the fitted rows' values, each with its variance.

    The machine's rounding decides a bend's sign, and how a cycle's pairs of waves are turned.
    """
    data = record.MODELS[path.stem][1][1]
    for fit, answers in zip((model, bl.load(path)), both_answers, strict=True):
        rows = open_rows(fit._stats._design, data, RowMetadata(), fitting=True)
        X = np.vstack([np.insert(block.X, 0, 1, axis=1) for block in rows.blocks])
        values = {"coef": X @ answers["coef"], "update": X @ answers["update"]}
        yield answers | values | {"cov": np.diag(np.diag(X @ answers["cov"] @ X.T))}


def doubt(question, answers):
    """The sd that goes with an answer, and 0 for one that is best measured by its own size."""
    if question in ("table.mean", "table.estimate", "table.lower", "table.upper"):
        return answers.get("table.sd", answers.get("table.stderr", 0))
    if question in ("coef", "update", "cov") and "cov" in answers:
        sd = np.sqrt(answers["cov"].diagonal())
        return np.outer(sd, sd) if question == "cov" else sd
    if question in ("predict", "forecast", "predictive.interval"):
        return answers.get("noise_sd", 0)
    if question in (
        "table.prob_positive",
        "table.p",
        "expected.cdf",
        "log_evidence",
        "predictive.logpdf",
        "loo",
    ):
        return 1
    return 0


@may_warn
@each_file
def test_a_saved_file_gives_the_same_answers(path, tmp_path):
    corrected = corrections.on_loading(path)
    loaded = bl.load(path)
    loaded.save(tmp_path / "again.npz")
    same_answers(path, loaded, 1e-8, corrected)
    same_answers(path, bl.load(tmp_path / "again.npz"), 1e-8, corrected)


@may_warn
@each_file
def test_the_same_call_gives_the_same_answers(path):
    model = record.fitted(path.stem)
    if path.stem in record.SAMPLED:  # a chain's path depends on the machine's rounding
        released = bl.load(path)
        assert np.all(np.abs(model.coef - released.coef) < 0.3 * released.sd)
        close(model.sd, released.sd, 0.2)
    else:
        same_answers(path, model, 1e-6, corrections.on_fitting(path), is_refit=True)


def test_the_changelog_names_every_correction():
    changelog = " ".join((ROOT / "CHANGELOG.md").read_text().split())
    assert [c.heading for c in corrections.ALL if f"**{c.heading}" not in changelog] == []
