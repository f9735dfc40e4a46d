"""Captured screens: what `--screen` shows, and what the default agent makes of them."""

import io
import json
from contextlib import closing
from itertools import islice
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from conftest import ROOT, TINY, untrained
from invented import invent
from PIL import Image

import dellcli
from dell_builtin.encoders.restoration.atlas import fit_atlas
from dell_builtin.encoders.restoration.restorer import ATLAS, REFERENCE, Restorer, seen_levels
from dell_builtin.encoders.sprites.calibration import classes_of
from dell_builtin.encoders.sprites.features import MISSING
from dellcli.agent.deployed.learning import LearningAgent
from dellcli.envs.capture import draw_capture
from dellcli.envs.play import watch
from dellcli.envs.vector import GameEnv
from dellcli.interfaces import Identity
from dellcli.rl import is_capture

SHIP, ALIEN, SHOT = 200, 110, 160


def drawn(*boxes):
    frame = np.zeros((210, 160), np.uint8)
    scenery = [(190, 0, 20, 160, 70), (10, 20, 10, 40, 140), (150, 100, 16, 12, 180)]
    for top, left, height, width, level in [*scenery, *boxes]:
        frame[top : top + height, left : left + width] = level
    return frame


def playing(ship=40, step=0):
    return drawn((176, ship, 9, 7, SHIP), (40, 20 + 3 * step % 120, 10, 8, ALIEN), (60 + 7 * step % 70, 90, 8, 1, SHOT))


def calibration():
    counts = np.bincount([SHIP, ALIEN, SHOT], minlength=256)
    return {"background": drawn(), "classes": classes_of(counts), "levels": np.arange(256) == SHIP}


def jpeg(frame):
    Image.fromarray(frame).save(file := io.BytesIO(), "JPEG", quality=90)
    return np.array(Image.open(file))


def through(screen, seed):
    return lambda frame: draw_capture(screen, seed)(frame, np.random.default_rng(0))


SPOILINGS = {
    "brighter": lambda frame: np.rint(1.02 * frame).astype(np.uint8),
    "jpeg": jpeg,
    "noise": lambda frame: (frame + np.random.default_rng(0).normal(0, 1, frame.shape)).round().clip(0).astype("u1"),
    **{f"video {seed}": through("video", seed) for seed in range(3)},
}


@pytest.mark.parametrize("spoil", SPOILINGS)
def test_a_spoiled_frame_is_restored_exactly(spoil):
    restorer = Restorer(calibration())
    frames = SPOILINGS[spoil](playing())[None]
    assert restorer.is_needed(frames) and np.array_equal(restorer(frames)[0], playing()) and not restorer.trouble


def test_a_sprite_whose_rows_are_nearly_alike_comes_back_from_the_atlas_and_a_stranger_is_painted():
    def striped(left, *others):
        return drawn((176, left, 3, 7, SHIP), (179, left, 3, 7, SHIP - 4), (182, left + 1, 3, 5, SHIP + 6), *others)

    atlas = fit_atlas(np.array([striped(left) for left in range(20, 30)])[:, None], drawn())
    frame = striped(70, (40, 20, 10, 8, ALIEN))
    without, with_atlas = (
        Restorer(calibration() | held)(through("video", 0)(frame)[None])[0]
        for held in ({}, dict(zip(ATLAS, atlas, strict=True)))
    )
    assert len(atlas.shapes) == 1 and np.array_equal(with_atlas, frame) and not np.array_equal(without, frame)


def test_exact_frames_are_left_alone():
    ramp = np.broadcast_to(np.arange(160, dtype=np.uint8), (210, 160))
    nearly_alike = np.where(np.arange(160) % 2, playing(), playing() + 1)
    others = [playing(), playing() + 40, playing() ^ 6, 0 * ramp, ramp, nearly_alike, playing().repeat(2, 1)]
    assert not any(Restorer(calibration()).is_needed(frame[None]) for frame in others)
    assert not is_capture(watch("Turmoil", 200, 0, full_screen=True)[0])  # it flashes, and has many shades
    assert not is_capture(np.random.default_rng(0).integers(0, 9, (1, 84, 84), np.uint8))


@pytest.mark.parametrize("count", [0, 3, 12])
def test_the_levels_of_sprites_are_read_back_from_their_classes(count):
    levels = np.arange(count) * 20 + 7
    counts = np.zeros(256, int)
    counts[levels] = np.random.default_rng(0).permutation(count) + 1
    of_the_release = (np.argsort(np.argsort(-counts, kind="stable")) % 9).astype(np.uint8)
    for classes in (classes_of(counts), of_the_release):
        assert set(seen_levels(classes) - levels) <= {0, 1} and len(seen_levels(classes)) == count


def test_a_calibration_from_a_camera_follows_the_player_on_any_screen():
    rng = np.random.default_rng(0)
    actions = rng.choice([3, 4], (30, 2)).repeat(4, 0)
    ships = (76 + np.cumsum(np.where(actions == 3, 3, -3), 0) + 66) % 140 + 4
    camera = draw_capture("camera", 0)
    frames = np.array([[camera(playing(ship, step), rng) for ship in row] for step, row in enumerate(ships)])
    encoder = untrained().agent.parts.encoder
    fitted = encoder.calibrate(torch.from_numpy(frames), torch.from_numpy(actions), {})
    assert REFERENCE in fitted
    for spoil in (np.array, through("camera", 1), through("video", 2)):
        percept = encoder.explain(fitted)(spoil(playing(ship=30)))
        assert percept.player == pytest.approx((33.5, 180.5), abs=1)
        assert len([top for _, top, _, _ in percept.sprites if top < 170]) == 2
        assert not encoder.calibrated_stream(fitted)(torch.from_numpy(frames[0]), torch.ones(2) > 0)[:, MISSING].any()


def test_a_seed_fixes_the_frames_and_the_game_is_the_same():
    def run(capture):
        with closing(GameEnv("Assault", 1, max_frames=40, full_screen=True, capture=capture)) as env:
            env.reset(seed=1)
            steps = [env.step([1]) for _ in range(10)]
            assert steps[0][0].shape == env.observation_space.shape == (1, *steps[-1][4]["final_obs"][0].shape)
        return np.array([step[0] for step in steps])

    first = run(draw_capture("camera", 0))
    assert np.array_equal(first, run(draw_capture("camera", 0))) and first.shape != run(draw_capture("camera", 1)).shape
    assert is_capture(first[0]) and not is_capture(run(None)[0])


def test_every_frame_of_a_run_is_captured_and_the_config_says_so(dell, monkeypatch):
    Path("spec.yaml").write_text("games: [Assault]\nsessions: [Assault, Assault]\n")
    flags = ["bench", "--spec", "spec.yaml", *TINY]
    assert "screen" not in dell.json(*flags, "--dry-run")["config"]
    captures = []
    build = GameEnv.__init__

    def short(env, game, num_envs, threads=1, max_frames=0, *more, **named):
        build(env, game, num_envs, threads, 200, *more, **named)
        captures.append(env._capture)

    monkeypatch.setattr(GameEnv, "__init__", short)
    monkeypatch.setattr("dellcli.envs.console.MAX_FRAMES", 40)
    monkeypatch.setattr("dellcli.benchmark.config.rehearse", lambda training, games: None)
    report = dell.json(*flags, "--screen", "video", "--seed", 4, "--out", "run")
    assert report["config"]["screen"] == "video" and report["sessions"][1]["identity"]["known"]
    assert len(captures) > 6 and set(captures) == {draw_capture("video", 4)}
    assert "screen" in dell.refuses(*flags, "--seed", 4, "--out", "run")
    assert dell.json(
        "agent", "play", "run", "Assault", "--screen", "video", "--episodes", 1, "--video", "a.mp4", "--explain"
    )["known"]


def test_a_stream_is_captured_and_atari_100k_is_not(dell, monkeypatch):
    Path("spec.yaml").write_text("games: [Assault]\ncycles: 1\n")
    shapes = set()
    act = LearningAgent.__call__
    monkeypatch.setattr(LearningAgent, "__call__", lambda agent, screen: shapes.add(screen.shape) or act(agent, screen))
    report = dell.json("bench", "--stream", "--spec", "spec.yaml", "--visit-steps", 60, "--screen", "camera")
    assert report["config"]["screen"] == "camera" and shapes == {draw_capture("camera", 0).shape}
    assert "clean screens" in dell.refuses("eval", "games", "--protocol", "atari-100k", "--screen", "video")


def test_the_leaderboard_keeps_screens_apart(dell):
    invent("runs/a/report.json", "a", 0, {"A": 1})
    invent("runs/b/report.json", "b", 0, {"A": 2}, screen="camera")
    groups = json.loads(dell("report", "runs", "--json"))["groups"]
    assert sorted(group["conditions"]["screen"] for group in groups) == ["camera", "clean"]
    assert "camera screens" in " ".join(dell("report", "runs").split())


def test_an_agent_that_cannot_see_says_so(finished_run, caplog):
    screens = watch("SpaceInvaders", 34, 0, full_screen=True, capture=draw_capture("video", 0))[0]
    noise = np.random.default_rng(0).normal(0, 30, screens.shape)
    for shown, sees in ((screens, True), ((screens + noise).clip(0, 255).astype(np.uint8), False)):
        agent = dellcli.load_agent(finished_run)
        agent._repertoire.identify = lambda frames: Identity(0, known=True)  # the mapper is not the subject
        for screen in shown:
            agent(screen)
        assert agent.known == sees == (agent.trouble is None) == ("cannot see" not in caplog.text)


def test_a_picture_that_does_not_line_up_is_not_trusted():
    restorer = Restorer(calibration())
    restorer(jpeg(np.roll(playing(), (9, 9), (0, 1)))[None])
    assert "the game's background" in restorer.trouble


def test_a_recording_is_explained(dell, finished_run):
    with av.open("in.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=10)
        stream.width, stream.height = 320, 210
        for screen in watch("SpaceInvaders", 8, 0, full_screen=True)[0]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(screen.repeat(2, 1), "gray")))
        container.mux(stream.encode())
    dell("agent", "identify", finished_run, "in.mp4", "--explain", "seen.mp4")
    with av.open("seen.mp4") as container:
        last = [*container.decode()][-1].to_ndarray(format="rgb24")[:420, 320:].astype(int)
    assert np.count_nonzero(last[..., 2] - last[..., 0] > 60) > 100  # the blue boxes round sprites
    assert "write over" in dell.refuses("agent", "identify", finished_run, "in.mp4", "--explain", "in.mp4")


def test_a_recording_that_is_sharper_than_usual_is_no_trouble():
    recording = ROOT.parent / "shared" / "videos" / "space_invaders_200.mov"
    if not recording.exists():
        pytest.skip("the recordings are not in the repository")
    restorer = dellcli.load_player(ROOT / "tests" / "formats" / "v2" / "sprite", "SpaceInvaders").inputs.restorer
    troubles = []
    with av.open(recording) as container:
        for frame in islice(container.decode(video=0), 20, 3000, 20):
            restorer(frame.to_ndarray(format="gray")[None])
            troubles.append(restorer.trouble)
    assert not any(troubles)
