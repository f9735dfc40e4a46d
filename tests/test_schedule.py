from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dellcli.benchmark.schedule import draw_schedule, read_schedule
from dellcli.envs.games import PAPER_GAMES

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
