import csv
import json
import shutil
from contextlib import closing
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from conftest import ROOT, in_a_process
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dellcli.dataset.folder import Dataset
from dellcli.dataset.video import decode, importing
from dellcli.dataset.video.importing import doubts
from dellcli.dataset.video.scores import rewards
from dellcli.envs.console import Console
from dellcli.envs.screen import to_frame

RECORDINGS = ROOT.parent / "shared" / "videos"
BOX = "106,368,214,392"


def write_video(path, pictures, times=None, codec="libx264", pixels="yuv420p", rotation=0, mirrored=False, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=10)
        stream.height, stream.width, _ = pictures[0].shape
        stream.pix_fmt, stream.codec_context.time_base = pixels, Fraction(1, 1000)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame.pts, frame.time_base = round(1000 * (times[number] if times else number / 10)), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture(scope="module")
def play():
    """Screens of MsPacman at twice their size, and the true score in each."""
    screens, scores = [], []
    with closing(Console("MsPacman", 0)) as console:
        for step in range(260):
            console.step(2 + step // 15 % 4)
            if step >= 60:
                screens.append(console.screen.repeat(2, 0).repeat(2, 1))
                scores.append(console.score)
    return screens, scores


@pytest.fixture(scope="module")
def video(play, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "Ms. Pac-Man é 一.mp4", play[0], movflags="faststart")


def imports(video, *flags, game="My game"):
    return ["dataset", "import-video", video, "--game", game, "--out", "set", *flags]


def frames_in(folder):
    return np.concatenate([clip.frames() for clips in Dataset.open(Path(folder)).clips.values() for clip in clips])


def test_scores_and_rewards_are_the_emulators(dell, video, play, monkeypatch):
    monkeypatch.setattr(importing, "CLIP_FRAMES", 64)
    report = dell.json(*imports(video, "--score-box", BOX, "--preview", "preview.png"))
    assert report["scores"][-1] == play[1][-1] > 100 and report["warnings"] == []
    found = np.flatnonzero(np.concatenate([clip.rewards() for clip in Dataset.open(Path("set")).clips["My game"]]))
    true = np.flatnonzero(np.diff(play[1])) + 1
    assert len(found) == len(true) and np.abs(found - true).max() <= 1
    assert np.abs(frames_in("set")[70].astype(int) - to_frame(play[0][70])).mean() < 3
    assert Image.open("preview.png").width > 1000


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the recordings are not part of the repository")
@pytest.mark.parametrize("name", ["breakout_77.mov", "space_invaders_200.mov", "seaquest_200.mov"])
def test_real_recordings(dell, name):
    rows = [row for row in csv.DictReader((RECORDINGS / "scores.csv").read_text().splitlines()) if row["video"] == name]
    scores = dell.json(*imports(RECORDINGS / name, "--score-box", rows[0]["score_box"]))["scores"]
    for row in rows:
        frame = 10 * int(row["second"])
        assert (int(row["score"]) if row["score"] else None) in scores[frame - 1 : frame + 2], row


@pytest.mark.parametrize(
    ("scores", "events"),
    [
        ([0, 0, 10, 20, 20], [2, 3]),
        ([50, 50, 5, 50, 50], []),  # a dropped digit
        ([50, 50, 80, 50, 50, 60], [5]),  # a misread one
        ([50, 50, None, None, 50], []),
        ([50, 50, None, None, 70], [4]),
        ([500] * 9 + [0] * 9 + [10] * 9, [18]),  # a new game
    ],
)
def test_what_counts_as_a_reward(scores, events):
    assert np.flatnonzero(rewards(scores)).tolist() == events


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30))
def test_every_rise_of_a_cleanly_read_score_is_a_reward(gains):
    assert rewards([0, 0, *np.cumsum(gains).tolist()]).tolist() == [0, 0, *(gain > 0 for gain in gains)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mov", {}),
        ("a.mkv", {}),
        ("odd.webm", {"codec": "libvpx-vp9"}),
        ("odd.gif", {"codec": "gif", "pixels": "rgb8"}),
        ("turned.mp4", {"rotation": 90}),
    ],
)
def test_ordinary_files_are_sampled_upright_and_by_time(name, options):
    times = [0, 0.05, 0.1, 0.5, 0.52, 0.9, 1.0]
    pictures = np.zeros((len(times), 61, 99, 3) if "odd" in name else (len(times), 60, 98, 3), np.uint8)
    for number, picture in enumerate(pictures):
        picture[:20, 12 * number : 12 * number + 12] = 255
    write_video(name, [np.rot90(each, -options.get("rotation", 0) // 90) for each in pictures], times, **options)
    shown = [int(picture[10, 6::12, 1].argmax()) for picture in decode.pictures(Path(name))]
    assert shown[:10] == [0, 2, 2, 2, 2, 3, 4, 4, 4, 5]


@pytest.mark.parametrize("rotation", [0, 90])
def test_a_mirrored_video_is_shown_as_a_player_would_show_it(rotation):
    stored = np.zeros((3, 60, 100, 3), np.uint8)
    stored[:, :20, :30] = 255
    shown = next(decode.pictures(write_video(Path("a.mp4"), stored, rotation=rotation, mirrored=True)))
    assert np.abs(shown.astype(int) - np.rot90(stored[0], rotation // 90)[:, ::-1]).mean() < 3


@pytest.mark.parametrize(
    ("name", "codec"), [("a.ts", "libx264"), ("a.mpg", "mpeg2video"), ("a.h264", "libx264"), ("a.mkv", "libx264")]
)
def test_start_lands_on_its_frame_in_any_container(name, codec):
    with av.open(name, "w") as container:
        stream = container.add_stream(codec, rate=25, width=64, height=48, pix_fmt="yuv420p", options={"g": "90"})
        for number in range(200):
            picture = np.zeros((48, 64, 3), np.uint8)
            picture[:, 8 * (number // 25) :][:, :8] = 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())
    shown = [int(picture[20, 4::8, 1].argmax()) for picture in decode.pictures(Path(name), 4.75, 5.25)]
    assert shown == [4, 4, 4, 5, 5] and len(decode.spaced(Path(name), 2, None, 12)) >= 6


def test_pongs_seven_is_read_and_a_box_round_both_scores_is_refused(dell):
    with closing(Console("Pong", 0)) as console:
        screens = [(console.step(0), console.screen.repeat(2, 0).repeat(2, 1))[1] for _ in range(370)]
    write_video("pong.mp4", screens[10::2])
    assert "two numbers" in dell.refuses(*imports("pong.mp4", "--score-box", "20,0,300,46"))
    scores = dell.json(*imports("pong.mp4", "--score-box", "20,0,120,46"))["scores"]
    assert list(dict.fromkeys(scores)) == list(range(10))


def test_a_one_with_serifs_is_read(dell):
    with closing(Console("Riverraid", 0)) as console:
        play = [(console.step(1), console.screen, console.score)[1:] for _ in range(140)]
    screens, scores = zip(*play, strict=True)
    report = dell.json(*imports(write_video("river.mp4", screens), "--score-box", "54,164,107,174"))
    assert "1" in str(scores[-1]) and set(report["scores"]) >= set(scores) and report["warnings"] == []


def test_black_bars_are_found_and_frames_alone_have_no_rewards(dell, play):
    write_video("wide.mp4", [np.pad(screen, ((0, 0), (200, 200), (0, 0))) for screen in play[0][:10]])
    report = dell.json(*imports("wide.mp4"))
    assert np.abs(np.array(report["crop"]) - [200, 0, 520, 420]).max() <= 2
    assert report["reward_events"] is None and Dataset.open(Path("set")).clips["My game"][0].rewards() is None


def test_a_video_is_never_held_twice(dell, video):
    assert dell.json(*imports(video, "--start", "0:05", "--end", 10))["frames"] == 50
    assert (
        dell.json(*imports(shutil.copy(video, "copy.mp4"), "--start", 5, "--end", 10))["status"] == "already imported"
    )
    assert "as the game 'My game'" in dell.refuses(*imports(video, game="Another"))
    assert "already holds 5 s to 10 s" in dell.refuses(*imports(video, "--start", 8))
    stretch = frames_in("set")
    dell(*imports(video, game="my GAME"))
    assert len(frames_in("set")) == 200 and len(list(Path("set").glob("*/*.npy"))) == 1
    assert np.array_equal(frames_in("set")[50:100], stretch)


def test_a_box_without_a_score_is_warned_of(dell, video):
    assert "no score" in dell.run(*imports(video, "--score-box", "100,100,200,130")).stderr


def test_bad_input_leaves_the_dataset_whole(dell, video):
    dell(*imports(video, "--end", 1, game="../../outside"))
    before = sorted(Path().glob("set/*/*.npy"))
    assert before[0].parent == Path("set/outside")
    Path("text.mp4").write_text("no video")
    Path("cut.mp4").write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    with av.open("sound.wav", "w") as container:
        stream, silence = container.add_stream("pcm_s16le", rate=8000), np.zeros((1, 8000), np.int16)
        frame = av.AudioFrame.from_ndarray(silence, layout="mono")
        frame.sample_rate = 8000
        container.mux(stream.encode(frame))
    assert "not a video" in dell.refuses(*imports("text.mp4"))
    assert "truncated" in dell.refuses(*imports("cut.mp4"))
    assert "holds no video" in dell.refuses(*imports("sound.wav"))
    assert "outside the 320x420 frame" in dell.refuses(*imports(video, "--score-box", "0,0,400,20"))
    assert "four numbers" in dell.refuses(*imports(video, "--crop", "1,2,3"))
    assert "cannot start at" in dell.refuses(*imports(video, "--start", 99))
    assert sorted(Path().glob("set/*/*.npy")) == before and len(frames_in("set")) == 10


def test_without_tesseract_the_message_says_how_to_get_it(video):
    result = in_a_process(*imports(video, "--score-box", BOX), env={"PATH": "/nonexistent"})
    assert result.returncode == 2 and "apt install tesseract-ocr" in result.stderr and not Path("set").exists()


def test_a_manifest_goes_on_past_a_bad_video_and_resumes(dell, video):
    Path("list").mkdir()
    shutil.copy(video, "list/good.mp4")
    Path("list/videos.yaml").write_text(
        f"videos:\n- {{video: missing.mp4, game: A}}\n- {{video: good.mp4, game: B, start: 0:10, score-box: [{BOX}]}}"
    )
    for status in ("imported", "already imported"):
        result = dell.run("dataset", "import-video", "--manifest", "list/videos.yaml", "--out", "set", "--json")
        assert result.exit_code == 1 and [each["status"] for each in json.loads(result.stdout)["videos"]] == [
            "failed",
            status,
        ]
    assert len(frames_in("set")) == 100


def test_pretraining_takes_video_and_recordings_together(dell, video):
    dell(*imports(video))
    dell("dataset", "record", "Kaboom", "Galaxian", "--frames", 120, "--out", "recorded")
    flags = ["--dataset", "set", "--dataset", "recorded", "--preset", "smoke", "--steps", 3, "--threads", 1]
    assert dell.json("pretrain", "--encoder", "dynamics", *flags)["dataset"]["games"] == [
        "Galaxian",
        "Kaboom",
        "My game",
    ]


def test_many_unread_frames_are_warned_of():
    assert doubts([*range(19), None]) == []
    assert "No score was read in 5 of 20 frames" in doubts([*range(15), *[None] * 5])[0]


def test_new_games_raise_no_doubt_but_a_wandering_reading_does():
    assert doubts([0, 1] * 10) == []
    assert "falls 9" in doubts([3, 7] * 10)[0]
