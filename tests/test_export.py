"""`dell agent export`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from conftest import untrained
from small_venv import small_python

import dellcli
from dellcli.agent.saved import SavedAgent
from dellcli.envs.play import watch

SAMPLES = Path(__file__).parent / "formats"
PLAY = """
import importlib.util, json, sys
import numpy as np
import dellcli
assert not any(map(importlib.util.find_spec, ["torch", "timm", "ale_py", "gymnasium", "onnx"]))
agent = dellcli.load_agent(sys.argv[1], seed=3)
print(json.dumps([[agent(screen), agent.game, agent.known] for screen in np.load(sys.argv[2])]))
"""


def play(agent, screens):
    return [[agent(screen), agent.game, agent.known] for screen in screens]


def test_an_export_recognises_and_plays_alike_where_torch_is_not_installed(dell, agent, tmp_path):
    saved = SavedAgent.load(agent)
    saved.manifest.tasks[1].game = "As|sault<b>"
    saved.save(agent)
    dell("agent", "export", agent, "--out", "small")
    card = Path("small/README.md").read_text()
    assert (
        f"| 0 | SpaceInvaders | {saved.manifest.tasks[0].score:,.1f} | 1 | 512 |" in card and r"As\|sault\<b\>" in card
    )

    games = ("SpaceInvaders", "Boxing", "Assault")
    screens = np.concatenate([watch(game, 60, 0, full_screen=True)[0] for game in games])
    np.save("screens.npy", screens)
    there = json.loads(small_python(tmp_path / "venv", Path("small"))(PLAY, "small", "screens.npy"))
    assert there == play(dellcli.load_agent(agent, seed=3), screens)
    assert [each[1:] for each in there[59::60]] == [
        ["SpaceInvaders", True],
        [there[119][1], False],
        ["As|sault<b>", True],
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
    assert "through torch" in dell.refuses("agent", "export", SAMPLES / "v2" / "packnet", "--out", "small")
    assert "holds no export" in dell.refuses("agent", "export", agent, "--out", agent)
    assert not Path("small").exists()


def test_an_export_of_version_1_plays_as_its_agent_does():
    screens = np.load(SAMPLES / "v2" / "play.npz")["frames"][1]
    exported, whole = (play(dellcli.load_agent(SAMPLES / each), screens) for each in ("v1/export", "v2/sprite"))
    assert exported == whole and exported[-1][1:] == ["Breakout", True] and len({each[0] for each in exported}) > 1
