from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dellcli.benchmark.schedule import draw_schedule, read_schedule, read_spec
from dellcli.dataset.video.request import VideoRequest
from dellcli.envs.games import PAPER_GAMES
from dellcli.errors import DellError, validate
from dellcli.registry.components import configure_component

pytestmark = pytest.mark.fast

CLEAN = """games:
  - {name: SpaceInvaders, type: shooter}
  - {name: Gopher}
sessions: [SpaceInvaders, Gopher, SpaceInvaders]
"""


@given(st.integers(1, 57), st.integers(1, 80), st.integers(0, 99))
def test_drawn_schedules_keep_the_protocol(alpha, extra, seed):
    schedule = draw_schedule(alpha, alpha + extra, seed)
    visits = Counter(schedule.sessions)
    assert len(schedule.sessions) == alpha + extra and sorted(visits) == sorted(schedule.names) and len(visits) == alpha
    assert min(visits.values()) >= (2 if extra >= alpha else 1)
    assert alpha > 11 or set(visits) <= set(PAPER_GAMES[: max(alpha, 10)])


def test_only_the_schedule_seed_moves_the_schedule(dell):
    def schedule(*flags):
        return dell.json("bench", "--dry-run", *flags)["config"]["schedule"]

    assert schedule() == schedule("--seed", 3, "--method", "e2e") != schedule("--schedule-seed", 1)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("SpaceInvaders", "space invaders").replace("games", "Games").replace("name", "NAME"),
        "---\ngames: [ALE/SpaceInvaders-v5, gopher]  # two\nsessions:\n- space_invaders\n- Gopher\n- SpaceInvaders-v4",
        "x-gun: &gun {name: Pong, type: shooter}\ngames: [{<<: *gun, name: &a SpaceInvaders}, Gopher]\n"
        "sessions: [*a, Gopher, *a]",
    ],
)
def test_a_spec_as_people_save_it_equals_a_clean_one(text, tmp_path):
    (tmp_path / "clean").write_text(CLEAN)
    (tmp_path / "typed").write_bytes(text.encode())
    assert read_schedule(tmp_path / "typed", 0) == read_schedule(tmp_path / "clean", 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("games: [Pong", "not valid YAML"),
        ("game: [Pong]\nbeta: 2", "Did you mean games"),
        ("games: [Pong]\ngames: [Gopher]\nbeta: 2", "repeats the key"),
        ("games: [Pong, pong]\nbeta: 3", "twice"),
        ("games: [Pong]", "needs `sessions`"),
        ("games: [Pong]\nsessions: [Pong, Gopher]", "not under `games`"),
        ("games: [Pong]\nbeta: 99999999", "over the limit"),
        ("games: " + "[" * 5000 + "]" * 5000, "over the limit"),
        ("games: &a [*a]", "over the limit"),
        ("#" * 300_000, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_spec_is_refused(dell, text, message, tmp_path):
    (tmp_path / "spec.yaml").write_text(text)
    assert message in dell.refuses("bench", "--spec", "spec.yaml")


def spec_with(text):
    Path("spec.yaml").write_text(f"games: [Pong]\nbeta: 2\n{text}")
    return read_spec(Path("spec.yaml"))


@pytest.mark.parametrize("number", ["100.000", "100,000", "100 000", "100\u202f000", "100'000", "'100.000'"])
@pytest.mark.parametrize("key", ["learn_steps", "episode_steps", "cycles"])
def test_a_whole_number_with_a_separator_of_thousands_is_refused(key, number):
    with pytest.raises(DellError, match=f"{key}: .* separator of thousands.* as in 100000"):
        spec_with(f"{key}: {number}")


@pytest.mark.parametrize("number", ["100000", "100_000", "100000.0"])
def test_a_whole_number_that_has_one_meaning_is_read(number):
    assert spec_with(f"learn_steps: {number}").learn_steps == 100_000


def test_options_and_boxes_refuse_thousands_too_but_a_fraction_keeps_its_point():
    with pytest.raises(DellError, match="period: 1.000 seems"):
        configure_component("strategy", "redo", {"period": "1.000"})
    assert configure_component("strategy", "redo", {"shrink": "1.000"}).options["shrink"] == 1
    video = {"video": "a.mp4", "game": "2.000", "start": "1.500", "crop": "100,200,300,400"}
    request = validate(VideoRequest, video, "list")
    assert (request.game, request.start, request.crop) == ("2.000", 1.5, (100, 200, 300, 400))
    for box in ("0,0,1.000,720", ["0", "0", "1.000", "720"]):
        with pytest.raises(DellError, match="crop: 1.000 seems"):
            validate(VideoRequest, video | {"crop": box}, "list")


@pytest.mark.parametrize(
    "text",
    [
        "defaults: {learn_steps: 500}",
        "Common: &never_merged {learn_steps: 500}",
        "x-defaults: {learn_steps: 500}",
        "defaults: {episodes: &few 3, learn_steps: 500}\nepisodes: *few",
    ],
)
def test_a_default_that_nothing_uses_is_refused(text):
    with pytest.raises(DellError, match="does not use '500' at line 3"):
        spec_with(text)


def test_an_anchor_under_defaults_need_not_be_used():
    text = "defaults:\n  short: &short 500\n  long: &long\n    learn_steps: 9000\nlearn_steps: *short"
    assert spec_with(text).learn_steps == 500


def test_a_default_that_is_merged_is_used_and_a_note_is_ignored():
    spec = spec_with("defaults: &all {learn_steps: 500, episodes: 3}\n<<: *all\nepisodes: 4\nx-note: {by: me}")
    assert (spec.learn_steps, spec.episodes) == (500, 4)
