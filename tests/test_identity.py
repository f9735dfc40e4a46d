"""What makes two runs the same: their code does, and their cores do not."""

import json
from inspect import getfile
from pathlib import Path

import pytest

import dellcli
from dellcli import rl
from dellcli.envs.installed import cache_name
from dellcli.registry.catalogue import Component, catalogue
from dellcli.registry.hooks import Entry
from dellcli.registry.sources import dell_sources
from dellcli.storage import files, workfolder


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


def test_a_folder_from_before_behaviour_versions_is_taken_up_at_version_1():
    old = {"fingerprints": {"agent source": "a"}, "seed": 0, "threads": 8}
    files.write_document(Path("runs/mine-0123abcd/config.json"), "config", {"command": "bench", "config": old})
    today = old | {"fingerprints": {"agent source": "a", "learner source": "b"}, "behaviour": {"learner:replay": 1}}
    folder = workfolder.default_folder("mine", today)
    assert folder.name == "mine-0123abcd"
    with pytest.raises(dellcli.DellError, match="behaviour.learner:replay is 1 there and 2 here"):
        workfolder.check(folder, "bench", today | {"behaviour": {"learner:replay": 2}})
    with workfolder.claim(folder, "bench", today):
        assert json.loads((folder / "config.json").read_text())["config"] == today
    with pytest.raises(dellcli.DellError, match="the learner source has changed"):
        workfolder.check(folder, "bench", today | {"fingerprints": {"agent source": "a", "learner source": "c"}})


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
