"""The share of its lead over random play that an agent keeps in another setting."""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import fmean

import dellcli
from benchmarks.tables import markdown, mean_and_error, number, with_error
from dellcli.agent.saved import SavedAgent
from dellcli.envs.capture import draw_capture
from dellcli.envs.environment import frame_limit
from dellcli.envs.installed import game_actions
from dellcli.envs.play import Actor, play, random_actor
from dellcli.storage import workfolder
from dellcli.storage.files import Json

MOST_STEPS = 1000  # of an episode, so that a measurement takes minutes
FIRST_SEED = 10  # the captures of lower seeds were looked at while the restoration was written
HOME_EPISODES = 16


def games_of(agent: Path) -> list[str]:
    return [label.game for label in SavedAgent.load(agent).manifest.tasks.values()]


def played(new_actor: Callable[[int], Actor], game: str, screen: str, episodes: int) -> Json:
    """In DeLL's emulator. Each episode has a new actor, and a capture of its own."""
    scores = []
    for seed in range(FIRST_SEED, FIRST_SEED + episodes):
        settings = {"max_frames": frame_limit(MOST_STEPS), "full_screen": True, "capture": draw_capture(screen, seed)}
        scores += play(game, new_actor(seed), 1, seed, **settings)
    return mean_and_error(scores)


def deployed(agent: Path, seed: int) -> Actor:
    """It has to find and to recognise the game."""
    return dellcli.load_agent(agent, seed=seed).batch


def at_home(agent: Path, game: str) -> Json:
    """The agent and random play, on clean screens. It is kept beside the agent, for every measurement that needs it."""
    actors = {"agent": partial(deployed, agent), "random": partial(random_actor, actions=game_actions(game))}

    def work() -> Json:
        return {who: played(actor, game, "clean", HOME_EPISODES) for who, actor in actors.items()}

    return workfolder.once(agent.parent, f"{agent.name}.at-home.{game}", work)


def lead_kept(there: Json, home: Json) -> Json:
    """Each has `agent` and `random`. Without `random`, random play there is the same as at home."""
    chance = there.get("random", home["random"])
    lead = home["agent"]["score"] - home["random"]["score"]
    share = (there["agent"]["score"] - chance["score"]) / lead
    errors = [there["agent"]["error"], share * home["agent"]["error"]]
    if "random" in there:
        errors += [chance["error"], share * home["random"]["error"]]
    else:
        errors += [(1 - share) * chance["error"]]
    return {"lead_kept": share, "lead_kept_error": math.hypot(*errors) / abs(lead)}


def compared(agent: Path, folder: Path, there: Callable[[str], Json]) -> Json:
    """`there` plays one game in the other setting."""
    games = {}
    for game in games_of(agent):
        home, away = at_home(agent, game), workfolder.once(folder, game, partial(there, game))
        games[game] = away | {"at_home": home} | lead_kept(away, home)
    mean = fmean(row["lead_kept"] for row in games.values())
    error = math.hypot(*(row["lead_kept_error"] for row in games.values())) / len(games)
    return {"games": games, "lead_kept": mean, "lead_kept_error": error}


def mean_lead(comparison: Json) -> str:
    return with_error(comparison, "lead_kept", "lead_kept_error", 2)


def console_table(comparison: Json, console: str) -> str:
    rows = []
    for game, row in comparison["games"].items():
        scores = [with_error(place[who]) for place in (row["at_home"], row) for who in ("agent", "random")]
        rows.append([game, *scores, number(row["lead_kept"])])
    mean = ["Mean", "", "", "", "", f"**{mean_lead(comparison)}**"]
    return markdown(["Game", "In DeLL", "Random play", f"In {console}", "Random play", "Lead kept"], [*rows, mean])
