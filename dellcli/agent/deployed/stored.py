"""The repertoire of a stored agent."""

import dataclasses
from typing import Any

import numpy as np

from dellcli.agent.saved import SavedAgent
from dellcli.config import ComponentConfig
from dellcli.envs.console import colourless_levels
from dellcli.envs.games import known_game, split_variant
from dellcli.envs.play import Actor
from dellcli.envs.rom import facts
from dellcli.recognition import NO_TASK, Identity


class StoredRepertoire:
    def __init__(self, saved: SavedAgent) -> None:
        self.saved = saved

    def __reduce__(self) -> tuple[Any, ...]:
        """The tensors alone. The components are built from them again."""
        return type(self), (dataclasses.replace(self.saved),)

    @property
    def full_screen(self) -> bool:
        return self.saved.agent.full_screen

    @property
    def detector(self) -> ComponentConfig | None:
        return self.saved.manifest.system.detector

    @property
    def tasks(self) -> list[int]:
        return list(self.saved.manifest.tasks)

    def identify(self, frames: np.ndarray) -> Identity:
        return self.saved.identify(frames) if self.saved.manifest.tasks else NO_TASK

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
