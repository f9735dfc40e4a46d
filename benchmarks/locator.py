"""How often the sprite locator is on the player. Name games, or sets such as `benchmark`, which is the default.

The truth comes from forks of the emulator: from one state the stick is held four ways, and the pixels that then differ
are the player's. A frame in which none differ, or in which the whole scene does, cannot be judged.
"""

import sys
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from ale_py import ALEInterface
from common import save

from dell_builtin.encoders.sprites.calibration import fit_calibration, to_arrays
from dell_builtin.encoders.sprites.stream import SpriteStream
from dellcli.envs.games import known_game
from dellcli.envs.installed import find_games, game_actions
from dellcli.envs.rom import RULES, rom_path
from dellcli.rl import DIRECTION_OF, DIRECTIONS
from dellcli.rl.rollout import CHANGE_ACTION
from dellcli.storage.files import Json

SEED = 1
ENVS, WARM_UP = 16, 256  # as in a lesson
MEASURED = 1200  # steps
FORK_EVERY = 12
STICK_WAYS = (2, 3, 4, 5)
WHOLE_SCENE = 1500  # pixels
TOLERANCE = (14, 10)  # rows and columns between the locator's place and the nearest such pixel
FEWEST = 10  # frames from which a game is judged
GOOD = 0.85


class Step(NamedTuple):
    frame: np.ndarray
    action: int
    reset: bool


def hold(ale: ALEInterface, action: int, frames: int) -> np.ndarray:
    for _ in range(frames - 1):
        ale.act(action)
    before = ale.getScreenGrayscale()
    ale.act(action)
    return np.maximum(before, ale.getScreenGrayscale())


def wander(ale: ALEInterface, legal: tuple[int, ...], steps: int, rng: np.random.Generator) -> Iterator[Step]:
    ale.reset_game()
    reset = True
    for step in range(steps):
        if reset or (step % 2 == 0 and rng.random() < CHANGE_ACTION):
            action = int(rng.choice(legal))
        yield Step(hold(ale, action, 4), action, reset)
        if reset := ale.game_over():
            ale.reset_game()


def steered(ale: ALEInterface) -> np.ndarray:
    """bool (H, W). It is empty where the frame cannot be judged."""
    state = ale.cloneState(include_rng=True)
    screens = []
    for action in STICK_WAYS:
        screens.append(hold(ale, action, 8))
        ale.restoreState(state)
    differs = np.ptp(screens, axis=0) > 0
    return differs & (differs.sum() < WHOLE_SCENE)


def record(game: str, seed: int) -> dict[str, np.ndarray]:
    ale = ALEInterface()
    ale.setInt("random_seed", seed)
    ale.setFloat("repeat_action_probability", RULES["dell"].sticky_actions)
    ale.loadROM(rom_path(known_game(game).rom))
    rng = np.random.default_rng(seed)
    openings = [list(wander(ale, game_actions(game), WARM_UP, rng)) for _ in range(ENVS)]
    steps, truths = [], []
    for step in wander(ale, game_actions(game), MEASURED, rng):
        steps.append(step)
        if len(steps) % FORK_EVERY == 0:
            truths.append(steered(ale))
    return {
        "warm_up": np.stack([[step.frame for step in opening] for opening in openings], 1),
        "actions": np.array([[step.action for step in opening] for opening in openings]).T,
        "frames": np.stack([step.frame for step in steps]),
        "resets": np.array([step.reset for step in steps]),
        "truths": np.stack(truths),
    }


def measure(recorded: dict[str, np.ndarray]) -> Json:
    calibration = fit_calibration(recorded["warm_up"], DIRECTIONS[DIRECTION_OF[recorded["actions"]]])
    stream = SpriteStream(to_arrays(calibration))
    places = []
    for frame, reset in zip(recorded["frames"], recorded["resets"], strict=True):
        stream(frame[None], reset[None])
        places.append(stream.memory.player[0].copy())
    right = [
        (np.abs(np.argwhere(truth) - place) <= TOLERANCE).all(1).any()
        for truth, place in zip(recorded["truths"], places[FORK_EVERY - 1 :: FORK_EVERY], strict=True)
        if truth.any()
    ]
    return {"right": round(float(np.mean(right)), 2) if len(right) >= FEWEST else None, "frames": len(right)}


def main() -> None:
    games = {game: measure(record(game, SEED)) for game in find_games(sys.argv[1:] or ["benchmark"])}
    judged = [each["right"] for each in games.values() if each["right"] is not None]
    save("locator", {"judged": len(judged), "good": sum(share >= GOOD for share in judged), "games": games})


if __name__ == "__main__":
    main()
