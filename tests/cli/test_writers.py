"""A command changes its output whole and in turn, or it fails and changes nothing."""

import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import bayeslin as bl
from bayeslin._base import atomic
from bayeslin._cli import main
from support import refused, same_posterior, undrawn, warns

FORMULA = "y ~ a + b"
UPDATE = ["update", "m.npz", "d.csv", "-o", "m.npz"]
COMMANDS = {
    "fit": ["fit", "y ~ a", "d.csv", "-o"],
    "update": UPDATE[:-1],
    "predict": ["predict", "m.npz", "d.csv", "-o"],
    "report": ["report", "m.npz", "d.csv", "-o"],
}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and devices")


@pytest.fixture(autouse=True)
def folder(frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame.to_csv("d.csv", index=False)
    bl.fit(FORMULA, frame).save("m.npz")


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def start(argv, before="", **streams):
    """The program, after some code that arranges its misfortune."""
    # Tests that run under nohup would hand down an ignored SIGHUP.
    heeding = "signal.signal(signal.SIGHUP, signal.SIG_DFL)" * (os.name == "posix")
    code = f"import os, signal, time\n{heeding}\n{before}\nimport bayeslin.__main__"
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-c", code, *argv], text=True, **streams)


def finish(process):
    errors = process.communicate(timeout=300)[1]
    return process.returncode, errors


def signal_while_saving(name):
    return f"os.fsync = lambda _: os.kill(os.getpid(), signal.{name})"


@on_linux
def test_eight_updates_at_once_with_some_killed(frame):
    """Each has the model in hand for a while, so without turns they would overlap."""
    slow = "os.fsync = lambda _: time.sleep(0.3)"
    fates = [slow] * 5 + [signal_while_saving(name) for name in ("SIGKILL", "SIGTERM", "SIGHUP")]
    batches = [frame.sample(2**i, replace=True, random_state=i) for i in range(8)]
    for i, batch in enumerate(batches):
        batch.to_csv(f"{i}.csv", index=False)
    files = set(contents())
    running = [start(["update", "m.npz", f"{i}.csv", "-o", "m.npz"], fates[i]) for i in range(8)]
    while bl.load("m.npz").n == 60 and any(process.poll() is None for process in running):
        time.sleep(0.02)
    running[0].terminate()  # wherever it has got to
    statuses = [finish(process)[0] for process in running]

    assert statuses[1:] == [0, 0, 0, 0, -9, 128 + 15, 128 + 1]
    done = [batch for batch, status in zip(batches, statuses, strict=True) if status == 0]
    same_posterior(bl.load("m.npz"), bl.fit(FORMULA, pd.concat([frame, *done])))
    assert set(contents()) == files


@on_linux
@pytest.mark.parametrize("argv", [UPDATE, [*COMMANDS["fit"], "new.npz"]], ids=lambda a: a[0])
def test_a_full_standard_output_changes_nothing(argv):
    before = contents()
    with open("/dev/full", "w") as full:
        status, errors = finish(start(argv, stdout=full))
    assert (status, errors.count("\n")) == (2, 1)
    assert "No space" in errors
    assert contents() == before


def test_a_warning_that_cannot_be_shown_changes_nothing(monkeypatch):
    def full(text):
        raise OSError("No space left on device")

    Path("gaps.csv").write_text("a,b\n1,2\n,3\n")
    before = contents()
    monkeypatch.setattr(sys, "stderr", SimpleNamespace(write=full, isatty=lambda: False))
    assert main(["predict", "m.npz", "gaps.csv", "-o", "out.csv"]) == 2
    assert contents() == before


@on_linux
@pytest.mark.parametrize("name", ["SIGHUP", "SIGQUIT", "SIGINT"])
def test_a_signal_leaves_no_draft_even_where_drafts_have_names(name):
    before = contents()
    usual = "signal.default_int_handler" if name == "SIGINT" else "signal.SIG_DFL"
    code = f"del os.O_TMPFILE\nsignal.signal(signal.{name}, {usual})\n{signal_while_saving(name)}"
    assert finish(start(UPDATE, code))[0] != 0
    assert contents() == before


@on_linux
@pytest.mark.parametrize("system", ["", "del os.O_TMPFILE"], ids=["linux", "other"])
def test_a_signal_during_save_in_python_leaves_no_draft(system):
    before = contents()
    code = f"import os, signal, bayeslin as bl\n{system}\n{signal_while_saving('SIGTERM')}\n"
    assert subprocess.run(
        [sys.executable, "-c", f"{code}bl.load('m.npz').save('n.npz')"]
    ).returncode
    assert contents() == before


@on_linux
@pytest.mark.parametrize(
    "before",
    [
        f"signal.signal(signal.SIGHUP, signal.SIG_IGN)\n{signal_while_saving('SIGHUP')}",
        "move = os.replace\nos.replace = lambda *a: [move(*a), os.kill(os.getpid(), 15)]",
        "import atexit\natexit.register(os.kill, os.getpid(), 15)",
    ],
    ids=["under nohup", "as the file changes", "on the way out"],
)
def test_an_update_that_is_saved_exits_0_despite_a_signal(before):
    assert finish(start(UPDATE, before)) == (0, "")
    assert bl.load("m.npz").n == 120


@on_linux
@pytest.mark.parametrize("lacking", ["nothing", "nameless files", "links"])
def test_a_saved_file_keeps_its_permissions(lacking, frame, monkeypatch):
    def no_links(*_, **__):
        raise PermissionError

    if lacking == "links":
        monkeypatch.setattr(os, "link", no_links)
    elif lacking == "nameless files":
        monkeypatch.delattr(os, "O_TMPFILE")
    os.chmod("m.npz", 0o640)
    bl.load("m.npz").update(frame).save("m.npz")
    assert (bl.load("m.npz").n, os.stat("m.npz").st_mode & 0o777) == (120, 0o640)
    assert set(contents()) == {"d.csv", "m.npz"}


def test_the_loser_is_told(frame):
    first, second = bl.load("m.npz"), bl.load("m.npz")
    for _ in range(2):  # a writer does not get in its own way
        (first := first.update(frame)).save("m.npz")
    with refused("another writer has changed.*load it again"):
        second.update(frame[:5]).save("m.npz")
    assert bl.load("m.npz").n == 180
    second.update(frame[:5]).save("other.npz")
    with warns("another writer.*undone"):
        second.save("m.npz")
    assert (bl.load("m.npz").n, bl.load("other.npz").n) == (60, 65)


def test_threads_that_add_statistics_lose_none(frame):
    (stats := bl.sufficient_stats(FORMULA, frame)).save("s.npz")

    def add(_):
        try:
            (stats + bl.load("s.npz")).save("s.npz")
        except bl.BayeslinError:
            return 0
        return 60

    with ThreadPoolExecutor(8) as pool:
        added = sum(pool.map(add, range(40)))
    assert bl.load("s.npz").n == 60 + added > 60


def test_without_locks_a_command_that_loses_is_told(frame, monkeypatch, capsys):
    def overtaken(_):
        Path("m.npz").write_bytes(Path("theirs.npz").read_bytes())

    bl.fit(FORMULA, frame[:9]).save("theirs.npz")
    monkeypatch.setattr(atomic, "_locked", lambda name: None)
    monkeypatch.setattr(os, "fsync", overtaken)
    assert main(UPDATE) == 2
    assert "Another writer" in capsys.readouterr().err
    assert bl.load("m.npz").n == 9


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["book.xlsm", "a.ODS", "a.json", "a.csv.zst", "a.pdf", "a.dta"])
def test_a_name_that_promises_another_format_is_refused(command, name, capsys):
    before = contents()
    assert main([*COMMANDS[command], name]) == 2
    assert f"not as {Path(name).suffix}. Use a name such as" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("name", ["book.xlsm", "book.v2", "book"])
def test_a_file_of_another_kind_is_not_overwritten(command, name, frame, capsys):
    frame.to_excel("book.xlsx")
    Path("book.xlsx").rename(name)
    before = contents()
    assert main([*COMMANDS[command], name]) == 2
    assert "holds something else" in capsys.readouterr().err
    assert contents() == before


@undrawn
@pytest.mark.parametrize("command", COMMANDS)
def test_a_name_that_promises_nothing_is_written_again_and_again(command, capsys):
    assert [main([*COMMANDS[command], "out.v2"]) for _ in range(2)] == [0, 0]
    assert not capsys.readouterr().err


def test_in_python_a_misleading_name_warns_unless_a_file_would_be_lost(frame):
    model = bl.load("m.npz")
    with refused("d.csv holds something else"):
        model.save("d.csv")
    with refused("d.csv holds something else"):
        bl.report(model, frame, "d.csv")
    with warns("cannot read m.pkl as .pkl"):
        model.save("m.pkl")
    assert main(["update", "m.pkl", "d.csv", "-o", "m.pkl"]) == 0
    assert bl.load("m.pkl").n == 120


def test_a_saved_file_has_no_stray_array():
    with np.load("m.npz") as file:
        assert set(file) == {"metadata", "origin", "offset", "factor"}


def test_on_windows_a_formula_is_not_expanded_but_a_path_is(monkeypatch, tmp_path):
    windows = SimpleNamespace(**vars(os) | {"name": "nt"})
    for module in filter(None, map(sys.modules.get, ["typer.core", "click.core"])):
        monkeypatch.setattr(module, "os", windows)
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    Path("y ~ a + b").touch()  # as a pattern, the formula matches this
    monkeypatch.setattr(sys, "argv", ["bayeslin", "fit", "y ~ a*b", "d.cs?", "-o", "~/new.npz"])
    assert main() == 0
    assert bl.load("new.npz").names == ["Intercept", "a", "b", "a:b"]
    assert main(["show", "~/new.npz"]) == 0
