import json
from pathlib import Path

import pytest
from conftest import TINY
from invented import invent
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dellcli.benchmark.matrix import backward_transfer, isolated_forgetting, over_largest, zero_shot_transfer
from dellcli.benchmark.tracking import TensorBoard

# Before learning, and after the lessons of A, B and C.
MATRIX = {"A": [0, 100, 60, 50], "B": [2, 4, 20, 10], "C": [-8, -4, -6, -2]}


def test_the_three_metrics_against_a_matrix_worked_by_hand():
    assert backward_transfer(MATRIX, "ABC") == (-50 - 10) / 2
    relative = over_largest(MATRIX, "ABC")
    assert isolated_forgetting(relative, "ABC") == pytest.approx((40 / 100 + 10 / 100 + 10 / 20) / 3)
    assert zero_shot_transfer(MATRIX, "ABC") == pytest.approx((2 + 4 - 2) / 3)


@pytest.mark.parametrize(("protocol", "stated"), [(4, [0.1, 0.1]), (3, [0.125, 0.5])])
def test_the_same_zero_shot_play_has_no_winner_however_well_the_game_is_then_learned(dell, protocol, stated):
    """Protocol 3 divided by the method's own best score. Its reports still verify, and their tables are corrected."""
    paths = [
        invent(f"{method}.json", method, 0, {"A": 50, "B": learned}, start=0, untaught=10, protocol=protocol)
        for method, learned in (("strong", 80), ("weak", 20))
    ]
    assert [json.loads(Path(path).read_text())["metrics"]["zero_shot_transfer"] for path in paths] == stated
    today = invent("today.json", "today", 0, {"A": 50, "B": 40}, start=0, untaught=10)
    (group,) = dell.json("report", *paths, today, "--columns", "zero_shot_transfer", "--out", "table.tex")["groups"]
    assert [row["metrics"]["zero_shot_transfer"]["mean"]["value"] for row in group["rows"]] == [0.1] * 3
    assert r"\textbf" not in Path("table.tex").read_text().partition(r"\end{table}")[0]


def test_a_second_cycle_moves_only_backward_transfer():
    longer = {game: [*scores, 900 if game == "A" else scores[-1] - 4] for game, scores in MATRIX.items()}
    assert backward_transfer(longer, "ABCA") == (-14 - 4) / 2
    for metric in (isolated_forgetting, zero_shot_transfer):
        assert metric(over_largest(longer, "ABCA"), "ABCA") == metric(over_largest(MATRIX, "ABC"), "ABC")


def test_one_lesson_says_nothing():
    assert [each({"A": [0, 5]}, "A") for each in (backward_transfer, isolated_forgetting, zero_shot_transfer)] == [
        None
    ] * 3


def test_cycles_go_through_the_games_in_order(dell):
    cora = ["SpaceInvaders", "Krull", "BeamRider", "Hero", "StarGunner", "MsPacman"]
    for flags, cycles in (([], 2), (["--cycles", 1], 1)):
        assert (
            dell.json("bench", "--dry-run", "--spec", "cora", *flags)["config"]["schedule"]["sessions"] == cora * cycles
        )


@pytest.fixture(scope="module")
def run(dell, spec, own_cache, tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix") / "run"
    flags = ["--method", "finetune", "--switch", "always", "--matrix", "--track", "tensorboard"]
    return folder, dell.json("bench", "--spec", spec, *TINY, *flags, "--out", folder)


def test_every_game_is_scored_after_every_lesson(dell, run):
    folder, report = run
    assert report["metrics"]["LS"] == 3 and [row["session"] for row in report["matrix"]] == [None, 0, 1, 2]
    for session, row in zip(report["sessions"], report["matrix"][1:], strict=True):
        assert row["scores"][session["game"]] == session["scores"]
    assert "The score matrix" in (folder / "report.html").read_text()
    report["matrix"][1]["scores"]["Assault"][0] += 500
    Path("edited.json").write_text(json.dumps(report))
    assert "zero_shot_transfer" in dell.refuses("report", "--verify", "edited.json")


def test_tensorboard_gets_scores_losses_and_speed(run):
    folder, report = run
    events = EventAccumulator(str(folder / "tensorboard")).Reload()
    scores = [(each.step, each.value) for each in events.Scalars("scores/SpaceInvaders")]
    assert scores == [(512 * (n + 1), report["sessions"][n]["scores"][0]) for n in (0, 2)]
    losses = [note["loss"] for note in report["sessions"][1]["diagnostics"]]
    assert [each.value for each in events.Scalars("Assault/loss")] == pytest.approx(losses)
    assert [512 < each.step <= 1024 for each in events.Scalars("Assault/steps_per_second")] == [True] * 20


def test_tensorboard_gets_the_score_of_each_session_without_a_lesson(tmp_path):
    """It shows only the last value of a step. The run is resumed after its second session."""
    for steps_done, scores in ((0, [1, 2]), (512, [3])):
        tracker = TensorBoard(tmp_path, steps_done)
        for score in scores:
            tracker.log("scores", {"Pong": score}, 512)
        tracker.close()
    shown = {
        each.step: each.value
        for each in EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("scores/Pong")
    }
    assert shown == {512: 1, 513: 2, 514: 3}
