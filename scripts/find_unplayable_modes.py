"""Which of the modes that the emulator lists cannot be played. Name some games, or none for all (a few minutes).

A mode fails if it ends within its first steps, or if the game's own actions make no difference to the screen, at the
start or later on. `UNPLAYABLE_MODES` in dellcli/envs/rom.py should hold just those that this prints.
"""

import sys
from itertools import product

import numpy as np
from ale_py import Action, ALEInterface

from dellcli.envs.environment import FRAME_SKIP
from dellcli.envs.games import all_games
from dellcli.envs.rom import rom_path

FIRST_STEPS, LATER_STEPS = 12, 320
HOLD = 4  # steps for which a random action is held
TRIES = 40  # of FIRST_STEPS each: some games play a tune first


def screens(ale: ALEInterface, actions: list[Action]) -> list[bytes]:
    seen = []
    for action in actions:
        for _ in range(FRAME_SKIP):
            ale.act(action)
        seen.append(ale.getScreenGrayscale().tobytes())
    return seen


def random_actions(ale: ALEInterface, rng: np.random.Generator, steps: int) -> list[Action]:
    own = ale.getMinimalActionSet()
    return [own[index] for index in rng.integers(len(own), size=steps // HOLD).repeat(HOLD)]


def responds(ale: ALEInterface, rng: np.random.Generator) -> bool:
    for _ in range(TRIES):
        state = ale.cloneState()
        idle = screens(ale, [Action.NOOP] * FIRST_STEPS)
        ale.restoreState(state)
        if screens(ale, random_actions(ale, rng, FIRST_STEPS))[1:] != idle[1:] or ale.game_over():
            return True
    return False


def fault(ale: ALEInterface, thorough: bool) -> str | None:
    rng = np.random.default_rng(0)
    ale.reset_game()
    screens(ale, random_actions(ale, rng, FIRST_STEPS))
    if ale.game_over():
        return "ends at once"
    for steps in (0, LATER_STEPS) if thorough else ():
        screens(ale, random_actions(ale, rng, steps))
        if not responds(ale, rng):
            return "ignores the stick"
    return None


def main() -> None:
    for game in all_games():
        if game.name in sys.argv[1:] or not sys.argv[1:]:
            ale = ALEInterface()
            ale.setFloat("repeat_action_probability", 0)
            ale.loadROM(rom_path(game.rom))
            modes = ale.getAvailableModes()
            for mode, difficulty in product(modes, ale.getAvailableDifficulties()):
                ale.setMode(mode)
                ale.setDifficulty(difficulty)
                if found := fault(ale, thorough=difficulty == 0 and mode != modes[0]):
                    print(f"{game.name}, mode {mode}, difficulty {difficulty}: {found}")


if __name__ == "__main__":
    main()
