"""Any gymnasium environment that has discrete actions and can render, as a family of games."""

from collections.abc import Mapping
from contextlib import closing
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from PIL import Image

from dellcli.envs.environment import ACTIONS, Environment, EnvRequest, Game
from dellcli.envs.screen import to_bytes, to_grey
from dellcli.errors import DellError


class GymnasiumEnvironment(Environment):
    """Subclass this, and implement `games` and `make_one`. An agent sees what `render` draws, and nothing else."""

    screen = (160, 160)  # the height and width to which every picture is scaled

    def make_one(self, game: Game) -> gymnasium.Env:
        """One copy of the game, with `render_mode="rgb_array"`."""
        raise NotImplementedError

    def joystick(self, game: Game, count: int) -> Mapping[int, int]:
        """Which of the game's `count` actions each joystick action stands for. Any other stands for its first.

        The default agent finds the player by the stick's direction, so override this where actions are directions.
        """
        return {action: action for action in range(count)}

    def actions(self, game: Game) -> tuple[int, ...]:
        with closing(self._rendered(game)) as env:
            return tuple(sorted(env.joystick))

    def make(self, request: EnvRequest) -> VectorEnv:
        def one() -> gymnasium.Env:
            return gymnasium.wrappers.TimeLimit(self._rendered(request.game), request.max_steps)

        return SyncVectorEnv([one] * request.num_envs, autoreset_mode=AutoresetMode.SAME_STEP)

    def _rendered(self, game: Game) -> "Rendered":
        env = self.make_one(game)
        if not isinstance(env.action_space, Discrete) or env.render_mode != "rgb_array":
            raise DellError(f'{game.name} needs discrete actions and render_mode="rgb_array".')
        joystick = self.joystick(game, int(env.action_space.n))
        if not set(joystick) <= set(range(ACTIONS)):
            raise DellError(f"{game.name} has more actions than the joystick's {ACTIONS}. Choose some in `joystick`.")
        return Rendered(env, game.name, joystick, self.screen)


class Rendered(gymnasium.Wrapper):
    def __init__(self, env: Any, game: str, joystick: Mapping[int, int], screen: tuple[int, int]) -> None:
        super().__init__(env)
        self.game = game
        self.joystick, self.first, self.screen = joystick, int(env.action_space.start), screen
        self.observation_space, self.action_space = Box(0, 255, screen, np.uint8), Discrete(ACTIONS)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return self._seen(self.env.reset(seed=seed)[1])

    def step(self, action: Any) -> Any:
        _, reward, terminated, truncated, info = self.env.step(self.first + self.joystick.get(int(action), 0))
        points = np.asarray(reward)
        if points.size != 1 or points.dtype.kind not in "biuf":
            raise DellError(f"The reward of {self.game} must be a number, and is {reward!r}.")
        frame, info = self._seen(info)
        return frame, points.item(), terminated, truncated, info

    def _seen(self, info: dict[str, Any]) -> tuple[np.ndarray, dict[str, Any]]:
        grey = Image.fromarray(to_grey(self._picture()))
        # Without blending, since a grey level can be a sprite's identity.
        frame = np.array(grey.resize(self.screen[::-1], Image.Resampling.NEAREST))
        return frame, {"lives": info.get("lives", 0)}

    def _picture(self) -> np.ndarray:
        """uint8 (H, W) or (H, W, 3), without any alpha channel."""
        given = np.asarray(self.env.render())
        match given.shape:
            case (_, _) | (_, _, 3):
                picture = to_bytes(given)
            case (_, _, 1):
                picture = to_bytes(given[..., 0])
            case (_, _, 4):
                picture = to_bytes(given[..., :3])
            case _:
                picture = None
        if picture is None:
            raise DellError(
                f"{self.game} must render a grey, RGB or RGBA picture, with its colours along the last axis and values "
                f"from 0 to 1 or to 255. It gave {given.dtype} {given.shape}."
            )
        return picture
