"""The manual's code runs, and prints what the manual says."""

import re
import shlex

import matplotlib.pyplot as plt
import pytest

from bayeslin._cli import main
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
