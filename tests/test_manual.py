"""The manual's code runs, prints what the manual says, and leaves nothing public out."""

import inspect
import re
import shlex

import matplotlib.pyplot as plt
import pytest
from typer.main import get_command

import bayeslin as bl
from bayeslin._cli import main
from bayeslin._cli.commands import app
from support import ROOT, may_warn

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Code, and the output that stands right after it.
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)


@may_warn
@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=lambda p: p.stem
)
def test_a_page(page, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    variables = {}
    for language, code, shown in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, variables)
        else:
            shown = re.sub(r"(?m)^\$ .*\n", "", code)
            for command in re.findall(r"(?m)^\$ bayeslin (.*)", code):
                assert main(shlex.split(command)) == 0
        printed = capsys.readouterr().out
        assert not shown or printed == shown
    plt.close("all")


def test_the_reference_is_complete():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    names = set(bl.__all__) - {"sklearn"}
    for kind in bl.Posterior, bl.Estimate, bl.Distribution, bl.SufficientStats, bl.LeaveOneOut:
        names |= {name for name, _ in inspect.getmembers(kind) if not name.startswith("_")}
    for command in get_command(app).commands.values():
        names |= {flag for option in command.params for flag in option.opts if flag[0] == "-"}
    assert [name for name in names if not re.search(rf"[`\[ ]{name}\b", text)] == []
