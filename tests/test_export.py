"""`dell agent export`."""

import json
import pickle
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from blocks import Pooled
from conftest import ROOT, untrained

import dellcli
from benchmarks.speed._small_venv import small_python
from dell_builtin.mappers.nearest import Nearest
from dellcli.agent.export.reading import Recogniser
from dellcli.agent.export.writing import Recognition, _graph
from dellcli.agent.saved import SavedAgent
from dellcli.envs.play import watch

SAMPLES = Path(__file__).parent / "formats"
NAME = "Bob’s As|sault<b>"
PLAY = """
import importlib.util, json, sys
import numpy as np
import dellcli
assert not any(map(importlib.util.find_spec, ["torch", "timm", "ale_py", "gymnasium", "onnx"]))
for folder, cause in [("smal", "does not exist"), ("agent", "needs torch")]:
    try:
        sys.exit(dellcli.load_agent(folder))
    except dellcli.DellError as error:
        assert cause in str(error), error
agent = dellcli.load_agent(sys.argv[1], seed=3)
print(json.dumps([[agent(screen), agent.game, agent.known] for screen in np.load(sys.argv[2])]))
"""


def play(agent, screens):
    return [[agent(screen), agent.game, agent.known] for screen in screens]


def test_an_export_recognises_and_plays_alike_where_torch_is_not_installed(dell, agent, tmp_path):
    saved = SavedAgent.load(agent)
    saved.manifest.tasks[1].game = NAME
    saved.save(agent)
    dell("agent", "export", agent, "--out", "small")
    card = Path("small/README.md").read_text(encoding="utf-8")
    assert f"| 0 | SpaceInvaders | {saved.manifest.tasks[0].score:,.1f} | 1 | 512 |" in card
    assert r"| Bob’s As\|sault\<b\> |" in card
    assert str(ROOT).encode() not in next(Path("small").glob("recogniser*")).read_bytes()

    games = ("SpaceInvaders", "Boxing", "Assault")
    screens = np.concatenate([watch(game, 60, 0, full_screen=True)[0] for game in games])
    np.save("screens.npy", screens)
    there = json.loads(small_python(tmp_path / "venv", Path("small"))(PLAY, "small", "screens.npy"))
    assert there == play(dellcli.load_agent(agent, seed=3), screens)
    assert [each[1:] for each in there[59::60]] == [
        ["SpaceInvaders", True],
        [there[119][1], False],
        [NAME, True],
    ]
    assert play(pickle.loads(pickle.dumps(dellcli.load_agent("small", seed=3))), screens) == there

    with pytest.raises(dellcli.DellError, match="only plays"):
        dellcli.load_agent("small", learn=True)
    graph = next(Path("small").glob("recogniser*"))
    graph.write_bytes(graph.read_bytes()[:-1] + b"?")
    with pytest.raises(dellcli.DellError, match="damaged"):
        dellcli.load_agent("small")


def test_what_cannot_be_exported_is_refused_and_nothing_is_written(dell, agent):
    untrained().save(Path("blank"))
    assert "learned nothing" in dell.refuses("agent", "export", "blank", "--out", "small")
    assert "one shared network" in dell.refuses("agent", "export", SAMPLES / "v2" / "packnet", "--out", "small")
    assert "has no torch. The method" in dell.refuses("agent", "export", SAMPLES / "v1" / "agent", "--out", "small")
    assert "is a DeLL export" in dell.refuses("agent", "export", SAMPLES / "v3" / "export", "--out", "small")
    assert "holds no export" in dell.refuses("agent", "export", agent, "--out", agent)
    assert not Path("small").exists()


def test_a_mapper_that_measures_distances_is_exported():
    mapper = Nearest(None, Pooled.embedding_size)
    frames = torch.from_numpy(np.concatenate([watch(game, 2, 0)[0, -1:] for game in ("Assault", "Boxing")]))
    mapper.adapt(Pooled(None).embed(frames)[:, None])
    settings = SimpleNamespace(query_frames=16, threshold=0.0, margin=1.0)
    recogniser = Recogniser(_graph(Recognition(Pooled(None), mapper, 2), settings), settings)
    assert [recogniser.identify(frame[None].numpy()).task for frame in frames] == [0, 1]


def test_info_describes_an_export(dell):
    export, whole = (dell.json("agent", "info", SAMPLES / "v3" / each) for each in ("export", "agent"))
    assert [task["game"] for task in export["tasks"]] == ["SpaceInvaders", "Breakout"]
    assert export["tasks"][0].items() <= whole["tasks"][0].items()
    assert f"{export['model_mb']:.1f} MB" in (SAMPLES / "v3" / "export" / "README.md").read_text()
    assert "An export of the method sprite" in dell("agent", "info", SAMPLES / "v3" / "export")


def test_info_says_which_registry_file_an_agent_lacks(dell, agent, report):
    saved = SavedAgent.load(agent)
    saved.manifest.system.network.name = "own"
    saved.save(agent)
    assert "network 'own'" in (refusal := dell.refuses("agent", "info", agent)) and "--registry" in refusal
    report["provenance"]["plugins"]["network:own"] = "mine.toml"
    Path("report.json").write_text(json.dumps(report))
    assert "from mine.toml" in dell.refuses("agent", "info", ".")


def test_an_export_of_version_1_plays_as_its_agent_does():
    screens = np.load(SAMPLES / "v2" / "play.npz")["frames"][1]
    exported, whole = (play(dellcli.load_agent(SAMPLES / each), screens) for each in ("v1/export", "v2/sprite"))
    assert exported == whole and exported[-1][1:] == ["Breakout", True] and len({each[0] for each in exported}) > 1
