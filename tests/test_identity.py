"""What makes two runs the same: their code does, and their cores do not."""

from inspect import getfile
from pathlib import Path

import numpy as np
import pytest

import dellcli
from dellcli import rl
from dellcli.envs.installed import cache_name
from dellcli.registry.catalogue import Component, catalogue
from dellcli.registry.hooks import Entry
from dellcli.registry.sources import dell_sources
from dellcli.storage import workfolder
from dellcli.storage.identity import digest

pytestmark = pytest.mark.fast

CODE = """from . import rest
LIMIT = 1
TABLE = {"a b": rest[1:], **rest}

class Empty:
    pass

def scale(x, by=2):
    '''Doubles.'''
    if x:
        x = x * by  # why
    return f"{x!r:>{by}} and {by=}"
"""


def digest_of(text, name="module.py"):
    Path(name).write_bytes(text.encode())
    return digest(Path(name))


@pytest.fixture
def edit(monkeypatch):
    """Makes a file of the checkout read as if it had been edited."""
    edited, read = set(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"\nEDITED = 1" * (path.name in edited))
    return edited.add


def begin(**flags):
    plan = dellcli.plan_bench(device="cpu", **flags)
    with workfolder.claim(plan.folder, "bench", plan.config):
        return plan


@pytest.mark.parametrize(
    ("file", "source"),
    [("clear.py", "strategy"), (Path(getfile(rl.ReplayLearner)).name, "learner"), ("emulator.py", "emulator")],
)
def test_an_edit_of_a_built_in_starts_a_new_run(dell, edit, caplog, file, source):
    first, cached = begin(method="clear"), cache_name("Freeway-m1")
    edit(file)
    assert f"the {source} source has changed" in dell.refuses("bench", "--method", "clear", "--out", first.folder)
    assert begin(method="clear").folder != first.folder and "This is a new run" in caplog.text
    assert cache_name("Freeway-m1") == cached


def test_an_edit_of_what_a_run_does_not_use_leaves_it_alone(edit):
    first = begin(method="clear")
    for name in ("flags.py", "page.py", "packnet.py"):
        edit(name)
    assert begin(method="clear").folder == first.folder


def test_every_built_in_is_found_by_its_source_and_needs_no_command_or_report():
    for component in (each for kind in catalogue().components.values() for each in kind.values()):
        paths = dell_sources(component)
        module = component.load().__module__
        assert any(path.as_posix().endswith(f"{module.replace('.', '/')}.py") for path in paths), module
        assert not any(path.parent.name in ("cli", "reporting") for path in paths), module


@pytest.mark.parametrize(
    "line", ["from dellcli.rl import Ppo", "from dellcli import rl; rl.Ppo", "import dellcli.rl; dellcli.rl.Ppo"]
)
def test_a_plugin_depends_on_the_parts_of_dell_that_it_uses(line, monkeypatch):
    Path("borrower.py").write_text(line)
    monkeypatch.syspath_prepend(Path.cwd())
    paths = dell_sources(Component("learner", Entry("borrower", "borrower:Learner"), "plugin", ""))
    assert Path(getfile(rl.Ppo)) in paths and Path(getfile(rl.ReplayLearner)) not in paths


def test_a_report_names_the_behaviour_of_its_built_ins(report):
    versions = report["config"]["behaviour"]
    assert {"agent:modular", "encoder:sprites", "learner:replay", "environment:atari"} <= versions.keys()
    assert versions["learner:replay"] == catalogue().component("learner", "replay").entry.version


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Doubles.", "Gives twice as much."),
        ("# why", "# why not"),
        ("\n", "\r\n"),
        ("def scale(x, by=2):", "def scale(\n    x,\n    by = 0x2,\n):"),
        ('"a b"', "('a ' u'b')"),
        ("    pass", '    """Now it has a docstring."""'),
        ("LIMIT = 1\n", 'LIMIT = 1\n"""Of a constant."""\n'),
    ],
)
def test_comments_docstrings_and_layout_are_no_part_of_an_identity(old, new):
    assert old in CODE and digest_of(CODE.replace(old, new)) == digest_of(CODE)


def test_every_edit_of_code_gives_another_identity():
    edits = [
        *(("LIMIT = 1", f"LIMIT = {value}") for value in ("2", "1.0", "True", "'1'", "b'1'", "None", "...", "-1")),
        ('"a b"', '"a  b"'),
        ('"a b"', '"a b # c"'),
        ("x * by", "by * x"),
        ("    return f", "        return f"),
        ("!r", "!s"),
        (":>{by}", ":<{by}"),
        ("[1:]", "[:1]"),
        ("**rest", "None: rest"),
        ("from . ", "from .. "),
        ("def scale", "def scale("),  # these two cannot be parsed
        ("def scale", "def scale(("),
    ]
    assert len({digest_of(CODE), *(digest_of(CODE.replace(*edit)) for edit in edits)}) == len(edits) + 1


def test_an_identity_is_the_same_under_every_python():
    assert digest_of(CODE) == "bb122589c302"  # under 3.11, 3.12 and 3.13


def test_arrays_and_other_files_count_by_all_that_they_hold():
    zeros = np.zeros((2, 3), np.uint8)
    assert len({*map(digest, [zeros, zeros.copy(), zeros.T, zeros.view(np.int8), zeros + 1])}) == 4
    assert digest_of("# one", "notes.txt") == digest_of("# one", "moved.txt") != digest_of("# two", "notes.txt")


def test_a_new_comment_and_docstring_in_every_built_in_leave_a_run_alone(monkeypatch):
    first, read = begin(method="clear"), Path.read_bytes
    words = b'"""New."""  # and a comment\n'
    monkeypatch.setattr(Path, "read_bytes", lambda path: words * (path.suffix == ".py") + read(path))
    assert begin(method="clear", out=first.folder).config == first.config


def test_a_run_of_small_networks_is_the_same_on_any_number_of_cores():
    assert begin(threads=8).folder == begin(threads=3).folder
    assert begin(threads=3).training.threads == 3


def test_a_run_of_large_networks_keeps_its_threads_on_other_cores(monkeypatch):
    first = begin(method="e2e", threads=4)
    monkeypatch.setattr("dellcli.runtime.cores.usable_cores", lambda: 2)
    resumed = begin(method="e2e")
    assert resumed.folder == first.folder and resumed.training.torch_threads == 4
    with pytest.raises(dellcli.DellError, match="began with --threads 4"):
        begin(method="e2e", threads=2)
