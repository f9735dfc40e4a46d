"""Learning one game with an agent that knows no other."""

from pathlib import Path

from dellcli.agent.choice import Setup
from dellcli.agent.lessons import give_lesson
from dellcli.agent.saved import SavedAgent
from dellcli.files import Json
from dellcli.seeds import derive


def learn_alone(game: str, setup: Setup, seed: int, keep: Path | None = None) -> Json:
    """The lesson's log with the scores after it. The agent is saved in `keep`."""
    saved = SavedAgent.create(setup.blueprint, seed, setup.device, setup.threads)
    lesson = give_lesson(saved, game, setup, derive(seed, "alone", game))
    if keep:
        saved.save(keep)
    return lesson
