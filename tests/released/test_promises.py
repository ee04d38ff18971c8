"""Programs written for a release still run, and its saved files still give its answers."""

import json

import numpy as np
import pytest

import bayeslin as bl
from released import record
from support import close, may_warn

RELEASES = sorted(path.parent for path in record.FOLDER.glob("*/interface.json"))
FILES = [path for release in RELEASES for path in sorted(release.glob("*.npz"))]
FILES = [path for path in FILES if path.stem != "answers"]
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")


def recorded(release, part):
    return json.loads((release / "interface.json").read_text())[part]


@each_release
def test_every_call_still_binds(release):
    today = record.signatures()
    for name, parameters in recorded(release, "signatures").items():
        assert name in today
        if parameters is not None:
            positional = [p for p in parameters if p[1] != "KEYWORD_ONLY"]
            assert today[name][: len(positional)] == positional, name
            assert [p for p in parameters if p not in today[name]] == [], name
            assert [p for p in today[name] if p not in parameters and p[2] is None] == [], name


@each_release
def test_every_command_line_still_parses(release):
    today = json.loads(json.dumps(record.commands()))
    for name, flags in recorded(release, "commands").items():
        assert {flag: today[name].get(flag) for flag in flags} == flags
        assert not any(today[name][flag][0] for flag in today[name].keys() - flags.keys())


def same_answers(path, model, tolerance):
    with np.load(path.with_name("answers.npz")) as file:
        expected = {key.split("/")[1]: file[key] for key in file if key.split("/")[0] == path.stem}
    assert model.names == expected.pop("names").tolist()
    found = record.answers(path.stem, model)
    for question, value in expected.items():
        close(np.asarray(found[question], float), value, tolerance)


@may_warn
@each_file
def test_a_saved_file_gives_the_same_answers(path, tmp_path):
    same_answers(path, bl.load(path), 1e-8)
    bl.load(path).save(tmp_path / "again.npz")
    same_answers(path, bl.load(tmp_path / "again.npz"), 1e-8)


@may_warn
@each_file
def test_the_same_call_gives_the_same_answers(path):
    model = record.fitted(path.stem)
    if path.stem in record.SAMPLED:  # a chain's path depends on the machine's rounding
        released = bl.load(path)
        assert np.all(np.abs(model.coef - released.coef) < 0.3 * released.sd)
        close(model.sd, released.sd, 0.2)
    else:
        same_answers(path, model, 1e-6)
