"""Learning one game with an agent that knows no other."""

from dataclasses import replace
from pathlib import Path

from dellcli.agent.saved import SavedAgent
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
        if config.mapper_state is None and not config.identifies:
            _drop_mapper(saved)
        saved.save(keep)
    return result


def _drop_mapper(saved: SavedAgent) -> None:
    """One that was never fitted would misjudge every screen. Without it, the agent always plays its one policy."""
    saved.manifest.system = saved.manifest.system.model_copy(update={"mapper": None, "selector": None})
    saved.frozen.pop("mapper", None)
    saved.learned = {name: group for name, group in saved.groups.items() if name != "buffer"}
