"""A stored agent, as a loop of one's own asks things of it."""

import dataclasses
import functools
from typing import Any

import numpy as np

from dellcli.agent.saved import SavedAgent
from dellcli.envs.console import colourless_levels
from dellcli.envs.games import known_game, split_variant
from dellcli.envs.play import Actor
from dellcli.envs.rom import facts

MOST_FOREGROUND = 0.5  # with more, only grey levels tell the sprites apart, and shrinking has blended those


class StoredRepertoire:
    def __init__(self, saved: SavedAgent) -> None:
        self.saved = saved
        self._explainer = functools.cache(lambda task: saved.agent.explain(task))

    def __reduce__(self) -> tuple[Any, ...]:
        """The tensors alone. The components are built from them again."""
        return type(self), (dataclasses.replace(self.saved),)

    @property
    def full_screen(self) -> bool:
        return self.saved.agent.full_screen

    def identify(self, frames: np.ndarray) -> tuple[int | None, bool, float]:
        identity = self.saved.agent.identify(frames)
        return identity.task, identity.known, identity.confidence

    def actor(self, task: int, seed: int) -> Actor:
        return self.saved.agent.actor(task, seed)

    def game_of(self, task: int | None) -> str | None:
        return self.saved.game_of(task)

    def games_by_screen(self) -> dict[tuple[int, ...], str]:
        """The first Atari game that it knows with each shape of screen."""
        games = [known_game(split_variant(label.game)[0]) for label in self.saved.manifest.tasks.values()]
        return {facts(game.rom).screen: game.name for game in reversed(games) if game}

    def colourless_levels(self, shape: tuple[int, ...]) -> np.ndarray | None:
        game = self.games_by_screen().get(shape)
        return colourless_levels(game) if game else None

    def sees_in(self, frame: np.ndarray, task: int) -> bool:
        explain = self._explainer(task)
        return explain is None or bool(explain(frame).foreground.mean() <= MOST_FOREGROUND)

    def trouble_seeing(self, screen: np.ndarray, task: int) -> str | None:
        explain = self._explainer(task)
        return explain(screen).trouble if explain else None
