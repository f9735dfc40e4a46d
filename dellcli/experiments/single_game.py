"""Learning one game with an agent that knows no other."""

from pathlib import Path

from dellcli.runtime.seeds import derive
from dellcli.training.agent_learn import teach_named
from dellcli.training.config import TrainingConfig
from dellcli.training.lesson import LessonResult
from dellcli.training.new_agent import new_agent


def learn_single_game(game: str, config: TrainingConfig, seed: int, keep: Path | None = None) -> LessonResult:
    """The agent is saved in `keep`."""
    saved = new_agent(config, seed)
    result = teach_named(saved, game, config, derive(seed, "alone", game))
    if keep:
        saved.save(keep)
    return result
