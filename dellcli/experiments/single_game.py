"""Learning one game with an agent that knows no other."""

from dataclasses import replace
from pathlib import Path

from dellcli.envs.capture import draw_capture
from dellcli.runtime.seeds import derive
from dellcli.training.agent_learn import teach_named
from dellcli.training.config import TrainingConfig
from dellcli.training.lesson import LessonResult
from dellcli.training.new_agent import new_agent


def learn_single_game(game: str, config: TrainingConfig, seed: int, keep: Path | None = None) -> LessonResult:
    """The agent is saved in `keep`. Each seed draws its own capture."""
    if config.capture:
        config = replace(config, capture=draw_capture(config.capture.screen, seed))
    saved = new_agent(config, seed)
    result = teach_named(saved, game, config, derive(seed, "alone", game))
    if keep:
        saved.save(keep)
    return result
