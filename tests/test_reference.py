"""Each public name has an example that runs, and the reference says what the docstrings do."""

import doctest
import inspect
import re
from operator import attrgetter

import matplotlib.pyplot as plt
import pytest
from typer.main import get_command

import bayeslin as bl
from bayeslin._base.settings import Setting
from bayeslin._cli.commands import app
from tools import reference

NAMES = reference.public_names()
PAGE = reference.PAGE.read_text("utf-8")


@pytest.mark.parametrize("name", NAMES)
def test_an_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    text = attrgetter(name)(bl).__doc__
    test = doctest.DocTestParser().get_doctest(text, {"bl": bl}, name, None, 0)
    assert any(example.want for example in test.examples), "It has no example with a result."
    failed = doctest.DocTestRunner(verbose=False).run(test).failed
    plt.close("all")
    assert not failed


def test_the_page_is_not_stale():
    assert reference.built(PAGE) == PAGE, "Run `make reference`."


def test_the_page_has_each_name_once():
    listed = " ".join(reference.BUILT.findall(PAGE)).split()
    assert sorted(listed) == sorted([*NAMES, "commands"])


def test_the_page_has_each_public_member():
    for name in set(bl.__all__) - {"plot"}:
        kind = getattr(bl, name)
        if inspect.isclass(kind) and not issubclass(kind, Exception | Setting):
            members = {*dir(kind), *getattr(kind, "__dataclass_fields__", ())} - set(dir(dict))
            words = re.findall(r"`(\w+)", reference.entry(name, {}))
            assert {m for m in members if not m.startswith("_")} <= set(words), name


def test_the_page_has_each_command_and_flag():
    commands = get_command(app).commands
    flags = {flag for c in commands.values() for p in c.params for flag in p.opts if flag[0] == "-"}
    assert set(re.findall(r"(?<=[` ])--?[a-z][\w-]*", reference.commands())) == flags
    assert re.findall(r"`bayeslin (\w+)", reference.commands()) == list(commands)
