"""How often the sprite locator has the player's place right, with the emulator's memory as the truth."""

from contextlib import closing

import numpy as np
from common import save

from dell_builtin.encoders.sprites.calibration import fit_calibration
from dell_builtin.encoders.sprites.features import MISSING, blank_memory, perceive
from dellcli.envs.console import Console
from dellcli.envs.installed import game_actions
from dellcli.rl import STICK
from dellcli.rl.rollout import CHANGE_ACTION
from dellcli.storage.files import Json

# The bytes that hold the player's row and column, from AtariARI (Anand et al., NeurIPS 2019).
DEVELOPMENT = {
    "Boxing": (34, 32), "Breakout": (None, 72), "Freeway": (14, None), "MsPacman": (16, 10), "Pong": (51, None),
    "Qbert": (67, 43), "Riverraid": (None, 51), "Seaquest": (97, 70), "SpaceInvaders": (None, 28),
}  # fmt: skip
HELD_OUT = {"Frostbite": (100, 102), "Tennis": (24, 26), "Venture": (26, 85), "YarsRevenge": (31, 32)}
ENVS, DECISIONS, MEASURED = 16, 128, 600
TOLERANCE = 8  # pixels


def random_play(console: Console, game: str, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The frames of a new game, the actions that led to them, and the memory."""
    rows, action, console.over = [], 0, True
    for _ in range(count):
        if console.over:
            console.env.reset()
        action = rng.choice(game_actions(game)) if rng.random() < CHANGE_ACTION else action
        console.step(action)
        console.step(action)
        rows.append((console.grey, action, console.env.ale.getRAM()))
    return [np.array(column) for column in zip(*rows, strict=True)]


def measure(game: str, addresses: tuple[int | None, int | None]) -> Json:
    """A byte differs from a pixel by a constant, and may count the other way. Both are fitted."""
    rng, memory, places, seen = np.random.default_rng(1), blank_memory(1), [], []
    with closing(Console(game, 1)) as console:
        warm_up = [random_play(console, game, DECISIONS, rng) for _ in range(ENVS)]
        frames, _, ram = random_play(console, game, MEASURED, rng)
    screens, actions, _ = (np.stack(column, 1) for column in zip(*warm_up, strict=True))
    calibration = fit_calibration(screens, STICK.numpy()[actions])
    for step, frame in enumerate(frames):
        seen.append(not perceive(calibration, frame[None], np.array([step == 0]), memory)[0, MISSING])
        places.append(memory.player[0].copy())
    right = np.ones(len(frames), bool)
    for found, address in zip(np.transpose(places), addresses, strict=True):
        if address is not None:
            errors = (found - sign * ram[:, address].astype(float) for sign in (1, -1))
            right &= max((np.abs(each - np.median(each)) <= TOLERANCE for each in errors), key=np.mean)
    return {
        "right": right.mean(),
        "in_sight": np.mean(seen),
        "right_in_sight": right[seen].mean() if any(seen) else None,
    }


def main() -> None:
    halves = {"development": DEVELOPMENT, "held_out": HELD_OUT}
    save("locator", {half: {game: measure(game, at) for game, at in games.items()} for half, games in halves.items()})


if __name__ == "__main__":
    main()
