"""`dell agent practise`: spare time, spent in lessons on the known games that are gaining most."""

import logging
import math
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean

from dellcli.agent.experience import Experience
from dellcli.agent.labels import name_holders
from dellcli.agent.saved import SavedAgent
from dellcli.config import AgentFlags
from dellcli.envs.installed import check_delay, find_game
from dellcli.errors import DellError
from dellcli.runtime.seeds import derive
from dellcli.storage import files
from dellcli.storage.files import Json
from dellcli.storage.manifest import agent_folder
from dellcli.training.agent_learn import config_of, teach_named

log = logging.getLogger(__name__)

# In deviations of an episode's score.
UNTRIED_GAIN = 1.0  # expected of a game that has had no trial
LEAST_GAIN = 0.25  # so that a game which has stalled still gets a turn now and then


def practise(folder: Path, minutes: float, flags: AgentFlags) -> Json:
    """Each lesson is saved as it ends. After the first, none begins unless the slowest so far would still fit in."""
    if not (math.isfinite(minutes) and minutes > 0):
        raise DellError(f"--minutes must be a number above 0, unlike {minutes}.")
    folder = agent_folder(folder)
    config = config_of(folder, flags)
    deadline = time.monotonic() + 60 * minutes
    slowest = 0.0
    lessons: list[Json] = []
    with files.locked(folder):
        saved = SavedAgent.load(folder, config.device)
        while not lessons or time.monotonic() + slowest <= deadline:
            began = time.monotonic()
            game = most_promising(_practisable(saved, folder))
            check_delay([game], config.delay)
            result = teach_named(saved, game, config, derive(flags.seed, "lesson", saved.manifest.lessons))
            saved.save(folder)
            slowest = max(slowest, time.monotonic() - began)
            steps = saved.manifest.experience_of(result.task).steps
            score = fmean(result.scores)
            lessons.append(
                {"game": game, "task": result.task, "outcome": result.outcome, "experience": steps, "score": score}
            )
            left = max(deadline - time.monotonic(), 0) / 60
            log.info("%s scores %s after %s steps. %.1f min are left.", game, f"{score:,.1f}", f"{steps:,}", left)
    return files.document("practice", {"lessons": lessons} | saved.sizes().model_dump())


def most_promising(games: Mapping[str, Experience]) -> str:
    """Its last trial's gain counts for less, the more experience a game has had, since scores level off."""

    def promise(game: str) -> float:
        experience = games[game]
        gain = UNTRIED_GAIN if experience.gain is None else max(experience.gain, 0)
        return (gain + LEAST_GAIN) / max(experience.steps, 1)

    return max(games, key=promise)


def _practisable(saved: SavedAgent, folder: Path) -> dict[str, Experience]:
    manifest = saved.manifest
    if not manifest.tasks:
        raise DellError(f"The agent in {folder} has learned nothing yet. Teach it a game with `dell agent learn`.")
    if not all(map(saved.can_hold_back, manifest.tasks)):
        raise DellError(
            f"The method '{manifest.system.method}' does not keep a policy for each game, so practising one game "
            "could make it worse at another. Use `dell agent learn`."
        )
    holders = name_holders(manifest.tasks, manifest.histories)
    games = {game: manifest.experience_of(task) for game, task in holders.items() if _is_installed(game)}
    if not games:
        raise DellError(
            f"None of the agent's games is installed: {', '.join(holders)}. "
            "It practises those in your own loop, under `load_agent(folder, learn=True)`."
        )
    return games


def _is_installed(label: str) -> bool:
    try:
        return find_game(label).name == label
    except DellError:
        return False
