import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import av
import gymnasium
import numpy as np
import pytest
import torch
from conftest import BUDGET, ROOT, TINY, untrained
from PIL import Image, ImageOps

import dellcli
from dellcli.agent.deployed.observations import latest_screen
from dellcli.agent.pictures.screenshots import identify_pictures
from dellcli.agent.saved import SavedAgent
from dellcli.agent.weights import Weights, shipped_weights
from dellcli.envs.console import Console, colourless_levels
from dellcli.envs.installed import game_actions
from dellcli.envs.play import watch
from dellcli.envs.screen import is_colourless, to_frame, to_grey
from dellcli.interfaces import Identity


def screens(game, steps):
    with closing(Console(game, 1)) as console:
        for step in range(steps):
            console.step(step % 6)
            yield console.screen


def screenshot(game):
    return Image.fromarray(list(screens(game, 60))[-1])


def policies(folder):
    return {path.name: path.read_bytes() for path in folder.glob("policy-*")}


def test_a_new_game_leaves_every_other_policy_byte_for_byte(dell, agent):
    before = policies(agent)
    assert dell.json("agent", "learn", agent, "qbert", *TINY)["outcome"] == "new"
    assert before.items() < policies(agent).items()
    assert dell.json("agent", "learn", agent, "Qbert", *TINY)["task"] == 2
    assert before.items() < policies(agent).items()
    assert [task["game"] for task in dell.json("agent", "info", agent)["tasks"]] == [
        "SpaceInvaders",
        "Assault",
        "Qbert",
    ]


def test_learn_creates_an_agent_which_keeps_its_components(dell):
    dell("agent", "learn", "new", "Assault", *TINY, "--mapper", "nearest")
    assert "keeps the components" in dell.refuses("agent", "learn", "new", "Qbert", *TINY, "--mapper", "cec")
    assert "Pretraining saw" in dell.refuses("agent", "learn", "new", "Kaboom", *BUDGET)
    assert "holds no agent" in dell.refuses("agent", "learn", ".", "Qbert", *TINY)


@pytest.mark.parametrize(("video", "explain"), [("play.mp4", ["--explain"]), ("play.GIF", [])])
def test_play_recognises_the_game_and_records_it(dell, agent, video, explain):
    result = dell.json("agent", "play", agent, "SpaceInvaders", "--episodes", 1, "--video", video, *explain)
    assert (result["label"], result["known"]) == ("SpaceInvaders", True)
    with av.open(video) as container:
        pictures = [frame.to_ndarray(format="rgb24")[:420, 320:] for frame in container.decode(video=0)]
    assert len(pictures) > 200 and pictures[0].shape[1] == 320 * len(explain)
    boxes = pictures[150][..., 2].astype(int) - pictures[150][..., 0] > 60
    assert (boxes.sum() > 500) == bool(explain)


def test_a_deployed_agent_acts_on_gymnasiums_screens_as_on_the_benchmarks(caplog):
    agent = ROOT / "tests" / "formats" / "v2" / "sprite"  # a tiny lesson's policy may hold one action for ever
    env = gymnasium.make("ale_py:ALE/Breakout-v5", full_action_space=True)
    colour, grey, small = (dellcli.load_agent(agent) for _ in range(3))
    observation, _ = env.reset(seed=0)
    taken = []
    for _ in range(60):
        action, screen = colour(observation), env.unwrapped.ale.getScreenGrayscale()
        assert action == grey(screen)
        taken.append((action, small(to_frame(screen))))
        observation = env.step(action)[0]
    assert all(
        len(set(actions)) > 1 and set(actions) <= set(game_actions("Breakout")) for actions in zip(*taken, strict=True)
    )
    assert colour.game == small.game == "Breakout" and caplog.text.count("plays better") == 1


def test_a_screen_that_has_lost_its_colour_is_read_as_the_emulator_would_show_it():
    with closing(Console("AirRaid", 1)) as console:
        pairs = [(console.env.step(1)[0], console.env.ale.getScreenGrayscale()) for _ in range(400)]
    lost = [(screen, grey) for screen, grey in pairs if is_colourless(screen)]
    assert np.mean([colourless_levels("AirRaid")[screen[..., 0]] == grey for screen, grey in lost]) > 0.98
    assert np.mean([to_grey(screen) == grey for screen, grey in lost]) < 0.5


def test_an_agent_keeps_its_weights(dell, agent):
    other = Weights.load(shipped_weights("resnet-vae"))
    next(iter(other.groups["encoder"].values())).add_(1)
    other.save(Path("other"))
    flags = ["--encoder", "sprites", "--pretrained", "other"]
    assert "keeps the weights" in dell.refuses("agent", "learn", agent, "Qbert", *TINY, *flags)


def test_identify_takes_ordinary_screenshots(dell, agent):
    shot = screenshot("Assault")
    shot.save("native.png")
    shot.resize((801, 603)).save("large.jpg", quality=80)
    shot.convert("RGBA").resize((320, 420)).save("alpha.png")
    Image.fromarray(np.asarray(shot.convert("L")).astype(np.uint16) * 257).save("deep.png")
    turned = Image.Exif()
    turned[0x0112] = 6
    shot.rotate(90, expand=True).save("turned.jpg", exif=turned, quality=95)
    screenshot("Boxing").save("other.png")
    names = ["native.png", "large.jpg", "alpha.png", "deep.png", "turned.jpg", "other.png"]
    found = dell.json("agent", "identify", agent, *names)["images"]
    assert [each["game"] for each in found] == ["Assault"] * 5 + ["unknown"]


@pytest.mark.parametrize(("game", "named"), [("Assault", "Assault"), ("SpaceInvaders",) * 2, ("Asterix", "unknown")])
def test_identify_finds_the_game_within_bars_and_windows_and_in_a_gif(dell, agent, game, named):
    shots = [Image.fromarray(each).resize((640, 480), Image.Resampling.NEAREST) for each in screens(game, 90)][29::20]
    ImageOps.pad(shots[-1], (854, 480)).save("bars.png")
    ImageOps.pad(shots[-1], (640, 640)).save("letterbox.png")
    ImageOps.expand(shots[-1], (6, 32, 6, 6), "#dddddd").save("window.jpg")
    Image.new("RGB", shots[0].size).save("play.gif", save_all=True, append_images=shots, duration=300)
    found = dell.json("agent", "identify", agent, "bars.png", "letterbox.png", "window.jpg", "play.gif")["images"]
    assert [each["game"] for each in found] == [named] * 4


def test_a_title_bar_cannot_make_a_game_look_familiar():
    class FondOfLightSkies:
        def identify(self, frames):
            return Identity(0, known=frames[0, 0].mean() > 128, confidence=frames[0, 0].mean() / 255)

    shot = screenshot("SpaceInvaders").resize((456, 342)).convert("L")
    window, bar, sky = ((4, 24, 4, 4), 160), ((0, 24, 0, 0), 221), ((0, 60, 0, 0), 221)
    pictures = [np.asarray(ImageOps.expand(shot, *border))[None] for border in (window, bar, sky)]
    assert [identify_pictures(FondOfLightSkies(), each).known for each in pictures] == [False, False, True]


def test_identify_refuses_what_is_no_picture_or_too_large(dell, agent):
    Path("text.png").write_text("no picture")
    Image.new("1", (7000, 7000)).save("huge.png")
    assert "text.png" in dell.refuses("agent", "identify", agent, "text.png")
    assert "over the limit" in dell.refuses("agent", "identify", agent, "huge.png")


def test_a_deployed_agent_changes_policy_when_the_game_changes(agent):
    player = dellcli.load_agent(agent)
    for game in ("Assault", "SpaceInvaders", "Assault"):
        playing = [(player(screen), player.game) for screen in screens(game, 60)]
        assert {name for _, name in playing[20:]} == {game}
        assert all(action in range(18) for action, _ in playing)
    for frame in watch("Boxing", 20, 0)[0]:
        player(frame)
    assert not player.known


@pytest.mark.parametrize(
    ("wrap", "colour"),
    [
        (lambda old, new: np.dstack([old, old, old, new]), False),
        (lambda old, new: np.dstack([old, old, old, new]), True),
        (lambda old, new: np.stack([old, new]) / np.float32(255), False),
        (lambda old, new: np.stack([old, new])[..., None], False),
        (lambda old, new: np.stack([old, old, old, new]), True),
        (lambda old, new: np.dstack([old, new]).transpose(2, 0, 1), True),
        (lambda old, new: torch.from_numpy(new).float(), False),
    ],
)
def test_the_latest_screen_is_found_in_what_wrappers_give(wrap, colour):
    old, new = np.random.default_rng(0).integers(256, size=(2, 210, 160, 3) if colour else (2, 84, 84), dtype=np.uint8)
    assert np.array_equal(latest_screen(wrap(old, new)), new)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (np.zeros((4, 128), np.uint8), "RAM"),
        (np.zeros(128, np.uint8), "RAM"),
        (np.zeros((8, 4, 84, 84), np.uint8), "agent.batch"),
        (np.full((84, 84), -0.5), "normalising"),
        ((np.zeros((84, 84), np.uint8), {}), "Unpack"),
        (None, "must be a picture"),
    ],
)
def test_what_is_no_picture_is_refused(observation, message):
    with pytest.raises(dellcli.DellError, match=message):
        latest_screen(observation)


def test_a_batch_may_hold_different_games(agent):
    player = dellcli.load_agent(agent)
    for pair in zip(screens("Assault", 50), screens("SpaceInvaders", 50), strict=True):
        actions = player.batch(np.stack(pair), reset=[False, False])
    assert actions.shape == (2,) and [copy.game for copy in player.copies] == ["Assault", "SpaceInvaders"]


def test_the_manuals_loops_run_as_written(agent):
    agent.rename("my-agent")
    text = "".join((ROOT / "docs" / page).read_text() for page in ("agents.md", "deployment.md"))
    for snippet in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(re.sub(r"range\(1[0_]+\)", "range(60)", snippet), names := {})
        if "agent" in names:
            assert {each.game for each in names["agent"].copies or [names["agent"]]} == {"SpaceInvaders"}
        else:
            assert names["actions"][0] in game_actions("SpaceInvaders")


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-100], lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda data: b""]
)
def test_a_damaged_file_is_named(dell, agent, damage):
    path = next(agent.glob("policy-1*"))
    path.write_bytes(damage(path.read_bytes()))
    assert f"{path.name} is damaged" in dell.refuses("agent", "info", agent)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format_version=99), "Upgrade DeLL"),
        (lambda manifest: manifest["content"].update(seed=9), "checksum"),
        (lambda manifest: manifest["tensors"]["buffer"].update(file="../buffer.safetensors"), "tensors.buffer.file"),
    ],
)
def test_an_altered_manifest_is_refused(dell, agent, change, message):
    manifest = json.loads((agent / "manifest.json").read_text())
    change(manifest)
    (agent / "manifest.json").write_text(json.dumps(manifest))
    assert message in dell.refuses("agent", "info", agent)


def test_a_link_out_of_the_folder_is_not_followed(dell, agent, tmp_path):
    path = next(agent.glob("buffer*"))
    path.symlink_to(shutil.move(path, tmp_path / "outside"))
    assert "leads out of its folder" in dell.refuses("agent", "info", agent)


def test_a_folder_cannot_name_code_to_run(dell, agent):
    saved = SavedAgent.load(agent)
    saved.manifest.system.learner.name = "os:system"
    saved.save(agent)
    assert "Unknown learner" in dell.refuses("agent", "info", agent)


def test_a_policy_of_another_encoder_is_refused(dell, agent):
    untrained(method="random").save(Path("other"))
    shutil.copy(next(Path("other").glob("blank*")), next(agent.glob("policy-0*")))
    assert "another encoder" in dell.refuses("agent", "info", agent)
