"""Whether a deployed agent can tell that a picture answers the stick, and that its policy cannot see."""

from contextlib import closing
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.tables import markdown, paragraphs
from dell_builtin.encoders.sprites.calibration import fit_calibration, to_arrays
from dell_builtin.encoders.sprites.stream import SpriteStream
from dellcli.agent.deployed.assignment import HOLD
from dellcli.agent.deployed.stick import StickCheck
from dellcli.envs.games import pretraining_games
from dellcli.envs.installed import game_actions
from dellcli.envs.single import single_env
from dellcli.rl import DIRECTION_OF, DIRECTIONS
from dellcli.runtime.seeds import derive
from dellcli.storage.files import Json

USES = ["encoder:sprites", "environment:atari"]
FITTED, STEPS, SPOILED = 1200, 2000, 400  # steps. The calibration has the first of them
SPOILINGS = {
    "cropped": lambda screens: screens[:, 8:],
    "shifted": lambda screens: np.roll(screens, 6, 2),
    "mirrored": lambda screens: screens[..., ::-1],
    "recoloured": lambda screens: np.where(screens, screens ^ 21, 0).astype(np.uint8),
}


def random_play(game: str) -> tuple[np.ndarray, np.ndarray]:
    """Screens, and the actions that led to them."""
    actions = np.random.default_rng(derive(0, game)).choice(game_actions(game), STEPS // HOLD).repeat(HOLD)
    screens = []
    with closing(single_env(game)) as env:
        env.reset(seed=0)
        for action in actions:
            screen, _, terminated, truncated, _ = env.step(action)
            screens.append((env.reset()[0] if terminated or truncated else screen).copy())
    return np.array(screens), actions


def steps_to_answer(screens: np.ndarray, actions: np.ndarray) -> int | None:
    check = StickCheck()
    for step, (screen, action) in enumerate(zip(screens, actions, strict=True)):
        check.see(screen, action, 0)
        if check.answers:
            return step
    return None


def alarms(calibration: dict[str, np.ndarray], screens: np.ndarray, actions: np.ndarray) -> list[bool]:
    stream = SpriteStream(calibration)
    raised = []
    for step, (screen, answer) in enumerate(zip(screens, actions[1:], strict=False)):
        stream(np.ascontiguousarray(screen[None]), np.array([step == 0]))
        stream.check_sight(answer)
        raised.append(bool(stream.trouble))
    return raised


def of_game(game: str) -> Json:
    screens, actions = random_play(game)
    stick = DIRECTIONS[DIRECTION_OF[actions[:FITTED, None]]]
    calibration = to_arrays(fit_calibration(screens[:FITTED, None], stick))
    return {
        "steps_to_answer": steps_to_answer(screens, actions),
        "steps_to_answer_other_actions": steps_to_answer(screens, np.roll(actions, STEPS // 2)),
        "clean_alarms": fmean(alarms(calibration, screens, actions)[FITTED:]),
        "noticed": {
            name: alarms(calibration, spoil(screens[:SPOILED]), actions)[-1] for name, spoil in SPOILINGS.items()
        },
    }


def measure(folder: Path) -> Json:
    games = {game: of_game(game) for game in pretraining_games()}
    waits = [row["steps_to_answer"] for row in games.values() if row["steps_to_answer"]]
    return {
        "steps": STEPS,
        "answered": len(waits),
        "median_steps_to_answer": median(waits),
        "answered_other_actions": sum(bool(row["steps_to_answer_other_actions"]) for row in games.values()),
        "under_2_percent_alarms": sum(row["clean_alarms"] < 0.02 for row in games.values()),
        "noticed": {name: sum(row["noticed"][name] for row in games.values()) for name in SPOILINGS},
        "games": games,
    }


def table(result: Json) -> str:
    wait = result["median_steps_to_answer"]
    rows = [
        [f"The picture answered the stick, after a median of {wait:.0f} steps", result["answered"]],
        ["It seemed to answer actions that were not the ones played", result["answered_other_actions"]],
        *([f"A {name} picture was noticed within {SPOILED} steps", count] for name, count in result["noticed"].items()),
        ["Clean play raised an alarm in under 2% of its steps", result["under_2_percent_alarms"]],
    ]
    return paragraphs(
        markdown(["What happened", f"Games, of {len(result['games'])}"], rows),
        f"Each game was played at random for {result['steps']:,} steps, and calibrated on the first {FITTED:,}.",
    )
