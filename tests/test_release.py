"""What the release offered must go on working. Never regenerate the samples that these tests read."""

import dataclasses
import json
import os
import shutil
from pathlib import Path

import click
import numpy as np
import pytest
import torch
from conftest import in_a_process

import dellcli
from dellcli import interfaces
from dellcli.agent.saved import SavedAgent
from dellcli.cli.main import main
from dellcli.rl.inputs.locator import fit_locator, locate

SAMPLES = Path(__file__).parent / "formats" / "v1"
PLUGIN = """
import numpy as np
import torch
from dellcli import Options
from dellcli.interfaces import Encoder, Learner, Mapper, Selector

class ShrunkOptions(Options):
    scale: int = 4

class Shrunk(Encoder):
    def __init__(self, options):
        super().__init__(options)
        side = 84 // options.scale
        self.embedding_size, self.feature_shape = side * side, (1, side, side)
    def features(self, frames):
        assert frames.shape[1:] == (84, 84) and frames.dtype == torch.uint8
        return torch.nn.functional.avg_pool2d(frames[:, None] / 255, self.options.scale)
    def embed(self, frames):
        return self.features(frames).flatten(1)

class Means(Mapper):
    def scores(self, embeddings):
        return -torch.cdist(embeddings, self.support.mean(1))

class Latest(Selector):
    def observe(self, embeddings):
        self.kept = embeddings
    def select(self):
        return self.kept[torch.arange(self.shots) % len(self.kept)]

class Watcher(Learner):
    num_envs = 2
    def learn(self, request):
        frames, info = request.env.reset()
        stream = self.encoder.stream()
        for _ in range(request.budget // self.num_envs):
            assert frames.shape == (2, 84, 84) and info["lives"].shape == (2,)
            features = stream(torch.from_numpy(frames), torch.zeros(2, dtype=torch.bool))
            assert features.shape == (2, *self.encoder.feature_shape)
            frames, _, _, _, info = request.env.step(np.full(2, request.actions[1]))
        request.progress({"known": len(request.known), "hints": len(request.hints), "seed": request.seed})
        return {"action": torch.tensor(request.actions[1])}
    def actor(self, policy, seed):
        def act(frames, reset):
            assert frames.shape[1:] == (84, 84)
            return np.full(len(frames), int(policy["action"]))
        return act
"""
HOOK = """
import dellcli

@dellcli.hookimpl
def dell_encoders():
    yield dellcli.Entry("shrunk", "released:Shrunk", "Small", "released:ShrunkOptions")
"""
REGISTRY = """
encoders.shrunk = {target = "released:Shrunk", options = "released:ShrunkOptions"}
mappers.means = "released:Means"
selectors.latest = "released:Latest"
learners.watcher = "released:Watcher"
presets.tiny = {learn_steps = 64, episodes = 1, dataset_games = 4, dataset_frames = 60, mapper_steps = 1}
"""


def command_lines(command, name="dell"):
    """Each command's flags, with the values of those that take one of a few, and its arguments."""
    found = {name: []}
    for parameter in command.params:
        choices = [f"{parameter.opts[0]}={choice}" for choice in getattr(parameter.type, "choices", [])]
        found[name] += [*parameter.opts, *parameter.secondary_opts, *choices]
    for child in command.commands.values() if isinstance(command, click.Group) else []:
        found |= command_lines(child, f"{name} {child.name}")
    return found


def keys_of(data, path=""):
    if isinstance(data, list):
        return set().union(*(keys_of(each, path) for each in data))
    if not isinstance(data, dict) or path.endswith(("options", "diagnostics", "plugins")):
        return {path}
    return {path}.union(*(keys_of(value, f"{path}.{key}") for key, value in data.items()))


def preferred_actions(task, frames):
    """At the lowest temperature a policy all but always takes the action that it prefers."""
    agent = SavedAgent.load(SAMPLES / "agent").agent
    agent.learner.options = agent.learner.options.model_copy(update={"temperature": 1e-5})
    actor = agent.actor(task, 0)
    taken = [actor(frame[None].repeat(7, 0), np.full(7, step == 0)) for step, frame in enumerate(frames)]
    return [int(np.bincount(actions).argmax()) for actions in taken]


def test_every_command_and_flag_is_still_there():
    today = command_lines(main)
    for command, flags in json.loads((SAMPLES / "commands.json").read_text()).items():
        assert set(flags) <= set(today[command]), command


def test_every_key_of_the_report_is_still_there(report):
    assert keys_of(json.loads((SAMPLES / "report.json").read_text())) <= keys_of(report)


def test_every_name_of_the_interfaces_is_still_there():
    for name, members in json.loads((SAMPLES / "interfaces.json").read_text()).items():
        found = getattr(interfaces, name)
        fields = [field.name for field in dataclasses.fields(found)] if dataclasses.is_dataclass(found) else []
        assert set(members) <= {*dir(found), *fields}, name


@pytest.mark.parametrize("task", [0, 1])
def test_stored_policies_prefer_the_same_actions(task):
    with np.load(SAMPLES / "play.npz") as recorded:
        frames, actions = recorded["frames"][task], recorded["actions"][task]
    assert len(set(actions)) > 2 and preferred_actions(task, frames) == actions.tolist()


@pytest.mark.parametrize("method", ["sprite", "packnet"])
def test_stored_q_networks_take_the_same_actions(method):
    agent = SavedAgent.load(SAMPLES.with_name("v2") / method).agent
    with np.load(SAMPLES.with_name("v2") / "play.npz") as recorded:
        for task, (frames, actions) in enumerate(zip(recorded["frames"], recorded[method], strict=True)):
            actor = agent.actor(task, 0)
            taken = [actor(frame[None], np.array([step == 0]))[0] for step, frame in enumerate(frames)]
            assert len(set(actions)) > 2 and taken == actions.tolist()


def test_a_program_on_the_whole_documented_api(spec, monkeypatch):
    Path("released.py").write_text(PLUGIN)
    Path("registry.toml").write_text(REGISTRY)
    monkeypatch.setenv("DELL_REGISTRY", str(Path("registry.toml").resolve()))
    assert dellcli.check_component("means") == dellcli.check_component("shrunk", "encoder", {"scale": 6}) == []
    weights = dellcli.pretrain(
        encoder="shrunk", mappers=["means"], datasets=[], pretrained=None, preset="tiny", steps=1, seed=0,
        settings={"encoder.scale": 6}, device="cpu", threads=1, out="weights",
    )["weights"]  # fmt: skip
    flags = {"spec": spec, "seed": 1, "schedule_seed": 0, "switch": "first", "hints": True, "allow_overlap": False}
    flags |= {"mapper": "means", "selector": "latest", "learner": "watcher", "pretrained": weights, "preset": "tiny"}
    flags |= {"settings": {"agent.shots": 3}, "transfer": True, "baseline": False, "device": "cpu", "threads": 1}
    plan = dellcli.plan_bench(**flags)
    assert plan.config["encoder"]["options"] == {"scale": 6} and plan.estimated_minutes > 0
    report = dellcli.bench(**flags)
    assert report["metrics"]["learn_steps"] == 128 and (plan.folder / "report.html").exists()
    agent = dellcli.load_agent(plan.folder, seed=0, device="cpu")
    agent.reset()
    assert agent(np.load(SAMPLES / "play.npz")["frames"][1, 0]) == 1
    assert (agent.game, agent.task) == ("Assault", 1) and agent.known == (agent.confidence >= 0.5)
    with pytest.raises(dellcli.DellError, match="Did you mean"):
        dellcli.plan_bench(method="cek")


def test_a_package_registers_an_entry_through_a_hook():
    Path("released.py").write_text(PLUGIN + HOOK)
    Path("released-1.0.dist-info").mkdir()
    Path("released-1.0.dist-info/METADATA").write_text("Name: released\nVersion: 1.0\n")
    Path("released-1.0.dist-info/entry_points.txt").write_text("[dell]\nreleased = released\n")
    listed = json.loads(in_a_process("plugins", "--json", check=True).stdout)["components"]
    assert [(each["name"], each["summary"]) for each in listed if each["package"] == "released"] == [
        ("shrunk", "Small")
    ]
    result = in_a_process("plugins", "check", "shrunk", "--set", "encoder.scale=6")
    assert result.returncode == 0 and "shrunk passes" in result.stdout


def test_a_flag_changes_one_thing(dell):
    config = dell.json("bench", "--learner", "ppo", "--dry-run")["config"]
    assert (config["method"], config["encoder"]["name"], config["mapper"]["name"]) == ("sprite", "sprites", "cec-span")
    assert "--method ego" in dell.refuses("bench", "--set", "learner.clip=0.1", "--dry-run")


def test_the_tutorials_agent_of_the_release_runs_unchanged():
    shutil.copy(SAMPLES.with_name("v2") / "anchor.py.txt", "released_anchor.py")
    Path("anchor_options.py").write_text(
        "from dellcli import Options\nclass Anchor(Options):\n    strength: float = 1.0"
    )
    Path("mine.toml").write_text(
        '[agents.anchor]\ntarget = "released_anchor:AnchorAgent"\noptions = "anchor_options:Anchor"'
    )
    os.environ["DELL_REGISTRY"] = str(Path("mine.toml").resolve())
    assert dellcli.check_component("anchor") == []


def test_the_grid_locator_follows_what_obeys_the_stick():
    """Channel 0 goes where the stick points, and a brighter thing in channel 1 wanders by itself."""
    generator, steps, envs = torch.Generator().manual_seed(0), 120, 8
    moves = torch.randint(-1, 2, (2, steps, envs), generator=generator)
    columns, sprites = (10 + moves.cumsum(1)) % 21, torch.zeros(steps, envs, 2, 21, 21)
    for channel, row in ((0, 17), (1, 4)):
        sprites[:, :, channel, row].scatter_(2, columns[channel, ..., None], 1.0 + channel)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        fitted = fit_locator(sprites, torch.stack([moves[0], 0 * moves[0]], 2).float())
    rows, found = locate(fitted, sprites[-1])
    assert rows.round().tolist() == [17] * envs and found.round().tolist() == columns[0, -1].tolist()
