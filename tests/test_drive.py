"""`dell agent drive`, on a display of the tests' own. Nothing here asserts a speed."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import closing
from pathlib import Path

import av
import numpy as np
import pytest
from conftest import ROOT, untrained
from PIL import Image
from Xlib import X, display

import dellcli
from dellcli.driving.episodes import STILL_STEPS, Episode
from dellcli.driving.loop import Driver
from dellcli.driving.scoreboard import Scoreboard
from dellcli.envs.console import Console
from dellcli.envs.rom import rom_path

AGENT = ROOT / "tests" / "formats" / "v3" / "agent"
SCORE_BOX = "8,38,290,72"  # of SpaceInvaders, in Stella's window


def installed(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    return program


@pytest.fixture
def desktop(monkeypatch):
    """A client of a new display, which has no window manager."""
    command = [installed("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "800x600x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
        monkeypatch.setattr("dellcli.driving.loop.LONGEST_PAUSE", 0.5)
        with closing(display.Display()) as client:
            yield client
        server.terminate()


@pytest.fixture
def stella(desktop, tmp_path):
    settings = ["-basedir", tmp_path, "-video", "software", "-tia.zoom", "2", "-audio.enabled", "0"]
    command = [installed("stella"), *settings, rom_path("space_invaders")]
    with subprocess.Popen(command, env=os.environ | {"SDL_AUDIODRIVER": "dummy"}, stderr=subprocess.DEVNULL) as process:
        deadline = time.monotonic() + 60
        while not any(
            "Space Invaders" in str(each.get_wm_name()) for each in desktop.screen().root.query_tree().children
        ):
            assert time.monotonic() < deadline and process.poll() is None
            time.sleep(0.2)
        time.sleep(1.5)
        yield process
        process.kill()


def new_window(desktop, title, left=0, colour=0x204060):
    keys = X.KeyPressMask | X.KeyReleaseMask
    window = desktop.screen().root.create_window(left, 0, 200, 200, 0, 0, background_pixel=colour, event_mask=keys)
    window.set_wm_name(title)
    window.map()
    desktop.sync()
    return window


def keys_sent(desktop):
    """The window, the key and whether it went down, for each event since the last call."""
    desktop.sync()
    events = [desktop.next_event() for _ in range(desktop.pending_events())]
    return [(each.window, each.detail, each.type == X.KeyPress) for each in events if each.type <= X.KeyRelease]


def held(sent):
    return {key for key, is_down in {key: is_down for _, key, is_down in sent}.items() if is_down}


def after_each_step(monkeypatch, then):
    act = Driver._act
    monkeypatch.setattr(Driver, "_act", lambda driver, reward: act(driver, reward) or then(driver))


def test_a_released_agent_finds_and_plays_its_game_in_stella(dell, stella):
    flags = ["--score-box", SCORE_BOX, "--episodes", 1, "--episode-steps", 220, "--record", "seen", "--fit", "fit.png"]
    report = dell.json("agent", "drive", AGENT, "--window", "space invaders", *flags)
    assert report["game"] == "SpaceInvaders" and np.allclose(report["corners"][::2], [(0, 23), (640, 465)], atol=1)
    assert report["episodes"][0]["score"] > 0 and all(reward % 5 == 0 for reward in report["rewards"])
    assert report == json.loads(Path("seen/report.json").read_text()) and len(set(report["actions"])) > 1
    with av.open("seen/play.mp4") as video:
        assert len([*video.decode()]) == report["steps"] == len(report["actions"])
    assert Image.open("fit.png").width > 800
    assert "not an empty folder" in dell.refuses("agent", "drive", AGENT, "--window", "Stella", "--record", "seen")


def test_an_agent_learns_from_the_score_in_stella_and_is_saved_when_the_window_closes(dell, stella, monkeypatch):
    def close_once_it_has_learned(driver):
        work = driver.agent._work
        if work and work.can_be_kept and driver.agent.fit and driver.console.scoreboard.score:
            stella.kill()

    untrained().save(Path("agent"))
    after_each_step(monkeypatch, close_once_it_has_learned)
    flags = ["--learn", "--learn-steps", 400, "--score-box", SCORE_BOX, "--minutes", 3]
    assert "was closed. The agent was saved." in dell.refuses("agent", "drive", "agent", "--window", "Stella", *flags)
    ground = dellcli.load_player("agent", 0).background[200]
    assert ground[80] == 79  # the level that it has in DeLL's own emulator


def test_an_agent_whose_folder_was_changed_meanwhile_is_saved_beside_it(dell, desktop, monkeypatch):
    untrained().save(Path("agent"))
    after_each_step(monkeypatch, lambda driver: Path("agent/manifest.json").write_text("changed"))
    flags = ["--learn", "--score-box", "0,0,50,20", "--episodes", 1, "--episode-steps", 3]
    new_window(desktop, "Game")
    dell("agent", "drive", "agent", "--window", "Game", *flags)
    (copy,) = Path().glob("agent-driven-*")
    assert dell.json("agent", "info", copy)["tasks"] == [] and Path("agent/manifest.json").read_text() == "changed"


def test_no_window_of_the_title_or_two_get_a_list_of_titles(dell, desktop):
    assert "None is open" in dell.refuses("agent", "drive", AGENT, "--window", "Stella")
    for left, title in enumerate(["Game one", "Game two", "Game"]):
        new_window(desktop, title, 200 * left)
    assert "\n  'Game one'\n  'Game two'\n  'Game'" in dell.refuses("agent", "drive", AGENT, "--window", "Stella")
    assert "3 windows" in dell.refuses("agent", "drive", AGENT, "--window", "gam")
    assert "no key called 'Feuer'" in dell.refuses(
        "agent", "drive", AGENT, "--window", "Game", "--keys", "w,s,a,d,Feuer,F2"
    )


ENDINGS = {
    "does not have the focus": lambda desktop, game, other: other.set_input_focus(X.RevertToParent, X.CurrentTime),
    "is covered": lambda desktop, game, other: other.configure(x=50),
    "is hidden": lambda desktop, game, other: game.unmap(),
    "is partly off the screen": lambda desktop, game, other: game.configure(y=500),
    "Ctrl-C": lambda *windows: os.kill(os.getpid(), signal.SIGINT),
    "a kill": lambda *windows: os.kill(os.getpid(), signal.SIGTERM),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_keys_reach_only_the_named_window_and_all_are_let_go_however_the_play_ends(dell, desktop, monkeypatch, ending):
    game, other = new_window(desktop, "Game"), new_window(desktop, "Editor", left=300)
    sent = []

    def end_with_a_key_down(driver):
        sent.extend(keys_sent(desktop))
        if driver.played.steps > 3 and held(sent):
            ENDINGS[ending](desktop, game, other)
            desktop.sync()

    after_each_step(monkeypatch, end_with_a_key_down)
    result = dell.run("agent", "drive", AGENT, "--window", "Game", "--minutes", 1)
    later = keys_sent(desktop)
    assert (
        (result.exit_code == 0)
        if ending in ("Ctrl-C", "a kill")
        else f"Error: The window 'Game' {ending}." in result.stderr
    )
    assert held(sent) and not held(sent + later) and not any(is_down for _, _, is_down in later)
    assert {window for window, _, _ in sent + later} == {game}


def test_a_window_that_moves_is_followed(dell, desktop, monkeypatch):
    game = new_window(desktop, "Game")
    seen = []

    def move(driver):
        seen.append(driver.picture)
        game.configure(x=50 * len(seen))
        desktop.sync()

    after_each_step(monkeypatch, move)
    dell("agent", "drive", AGENT, "--window", "Game", "--episodes", 1, "--episode-steps", 6)
    assert len(seen) == 5 and (np.array(seen) == (0x20, 0x40, 0x60)).all()


def test_the_picture_may_be_a_region_or_a_file_and_the_stick_a_function(dell, desktop):
    Path("relay.py").write_text("def hold(action):\n    print(action, file=open('held.txt', 'a'))\n")
    flags = ["--stick", "relay.py:hold", "--episodes", 1, "--episode-steps", 5, "--record", "seen"]
    actions = dell.json("agent", "drive", AGENT, "--region", "0,0,200,200", *flags)["actions"]
    assert [*map(int, Path("held.txt").read_text().split())][1:6] == [*actions, 0]
    assert "cannot be read" in dell.refuses("agent", "drive", AGENT, "--region", "700,0,900,200")

    with av.open("play.mp4", "w") as container, closing(Console("SpaceInvaders", 0)) as console:
        stream = container.add_stream("libx264", rate=15)
        stream.width, stream.height = 320, 210
        for _ in range(30):
            console.step(1)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(console.screen.repeat(2, 1), "rgb24")))
        container.mux(stream.encode())
    assert "has stopped" in dell.refuses("agent", "drive", AGENT, "--video-device", "play.mp4")  # it reads to the end
    held_actions = []
    report = dellcli.drive(AGENT, video="play.mp4", stick=held_actions.append)
    assert (report["game"], report["steps"], held_actions[-1]) == ("SpaceInvaders", 30, 0) and any(held_actions)


@pytest.mark.fast
@pytest.mark.parametrize(
    "flags, cause",
    [
        ([], "one source"),
        (["--region", "0,0,9,9", "--video", "a.mp4"], "one source"),
        (["--region", "9,0,0,9"], "RIGHT must exceed LEFT"),
        (["--window", "Stella", "--learn"], "--score-box"),
        (["--video", "a.mp4", "--learn", "--score-box", "0,0,9,9"], "a game that answers"),
        (["--window", "Stella", "--keys", "a,b"], "six names"),
        (["--video", "a.mp4", "--stick", "missing.py:hold"], "cannot find missing.py:hold"),
        (["--video", "a.mp4", "--fit", "fit.txt"], ".png"),
        (["--video", "a.mp4"], "a.mp4"),
        (["--video-device", "no-such-device"], "gives no picture"),
    ],
)
def test_flags_that_cannot_work_are_refused(dell, flags, cause):
    assert cause in dell.refuses("agent", "drive", AGENT, *flags)


@pytest.mark.parametrize("game, box", [("Assault", (104, 0, 212, 22)), ("Pooyan", (124, 2, 212, 28))])
def test_the_rewards_on_the_screen_are_the_emulators_and_a_new_game_is_noticed(game, box):
    """At a lost life Pooyan shows the number of the round in the score's place."""
    rng = np.random.default_rng(0)
    changes = []
    with closing(Scoreboard(box)) as scoreboard:

        def play(console):
            console.step(rng.choice([1, 2, 3, 4, 5]))
            changes.append(scoreboard.see(console.screen.repeat(2, 0).repeat(2, 1)))
            if scoreboard._reading:
                scoreboard._reading.result()

        with closing(Console(game, 0)) as console:
            scores = []
            while not console.over:
                play(console)
                scores.append(console.score)
        assert min(changes) == 0 and scoreboard.score in scores[-40:] and scoreboard.score > 100
        assert 0 <= scoreboard.score - sum(changes) <= 1
        with closing(Console(game, 1)) as console:
            for _ in range(250):
                play(console)
        assert sum(change < -50 for change in changes) == 1


@pytest.mark.fast
def test_a_game_is_over_when_its_picture_stands_still_and_is_cut_when_it_pays_nothing():
    def ending(pictures, patience=None):
        episode = Episode(patience, None)
        return next(((end, episode.steps) for picture in pictures if (end := episode.see(picture, 0))), None)

    dark, light = np.zeros((8, 8, 3), np.uint8), np.full((8, 8, 3), 99, np.uint8)
    assert ending([dark] * 60 + [light] * 60) == ("still", STILL_STEPS)  # it cycles its colours
    assert ending(([dark] * 50 + [light, dark] * 9) * 3) is None  # it pauses at each lost life
    assert ending([dark, light] * 99, patience=150) == ("no points", 150)
