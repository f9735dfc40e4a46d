"""Three games of MinAtar (Young and Tian, 2019), through DeLL's adapter for gymnasium."""

import gymnasium
from minatar.gym import BaseEnv

from dellcli.interfaces import Game, GymnasiumEnvironment

MODULES = {"MinAtar-Asterix": "asterix", "MinAtar-Breakout": "breakout", "MinAtar-SpaceInvaders": "space_invaders"}
JOYSTICK = (0, 4, 2, 3, 5, 1)  # for MinAtar's actions: nothing, left, up, right, down and fire


class MinAtar(GymnasiumEnvironment):
    screen = (80, 80)

    def games(self) -> list[Game]:
        """They have no maximum, so their scores stay raw until `dell calibrate` measures one."""
        return [Game(name=name, type="miniature") for name in MODULES]

    def make_one(self, game: Game) -> gymnasium.Env:
        return BaseEnv(MODULES[game.name], render_mode="rgb_array")

    def joystick(self, game: Game, count: int) -> dict[int, int]:
        return {JOYSTICK[action]: action for action in BaseEnv(MODULES[game.name]).game.minimal_action_set()}
