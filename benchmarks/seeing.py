"""What a deployed agent's checks rest on: whether a picture answers the stick, and whether a policy can see.

With no argument, it plays the pretraining games at random, and no others. Given an agent's folder and games, it counts
that agent's alarms over whole episodes of them.
"""

import sys
from contextlib import closing
from statistics import fmean, median

import numpy as np
from common import save

import dellcli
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

FITTED, STEPS, SPOILED = 1200, 2000, 400  # steps. The calibration has the first of them
EPISODES = 3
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


def pretraining() -> Json:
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


def own_play(folder: str, game: str) -> Json:
    """`known` is false for the mapper's doubts too, so those are counted apart from the policy's troubles."""
    agent = dellcli.load_agent(folder)
    known, troubles, scores = [], [], []
    with closing(single_env(game)) as env:
        for episode in range(EPISODES):
            screen, _ = env.reset(seed=episode)
            scores.append(0.0)
            is_over = False
            while not is_over:
                screen, reward, terminated, truncated, _ = env.step(agent(screen))
                agent.observe(reward, terminated, truncated)
                known.append(agent.known)
                troubles.append(agent.trouble)
                scores[-1] += float(reward)
                is_over = terminated or truncated
    shares = {trouble: troubles.count(trouble) / len(troubles) for trouble in set(troubles) if trouble}
    return {"steps": len(known), "scores": scores, "not_known": 1 - fmean(known), "troubles": shares}


if __name__ == "__main__":
    if sys.argv[1:]:
        folder, *games = sys.argv[1:]
        save("seeing-own-play", {"episodes": EPISODES, "games": {game: own_play(folder, game) for game in games}})
    else:
        save("seeing", pretraining())
