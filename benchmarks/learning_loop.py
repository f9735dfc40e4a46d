"""Learning in one's own loop, against a lesson of as many steps. Arguments: games.

Then the agent that taught itself is shown more of each game, and some of its variants, to see which it tells apart.
"""

import sys
import time
from pathlib import Path
from statistics import fmean

import gymnasium
from common import WORK, mean_and_error, save

from dellcli import load_agent
from dellcli.agent.deployed.learning import LearningAgent
from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.references import default_references
from dellcli.config import AgentFlags
from dellcli.envs.installed import locate
from dellcli.envs.play import play
from dellcli.runtime import compute
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.agent_learn import create_agent, learn_game

STEPS, EPISODES = 100_000, 16
VARIANT_STEPS, VARIANTS = 6000, 7
FOLDER = WORK / "learning-loop"


def live(agent: LearningAgent, game: str, steps: int, **settings: int) -> list[Json]:
    """The agent's turns after its first."""
    env = agent.wrap(gymnasium.make(f"ale_py:ALE/{game}-v5", **settings))
    observation, _ = env.reset(seed=0)
    for _ in range(steps):
        observation, reward, terminated, truncated, info = env.step(agent(observation))
        agent.observe(reward, terminated, truncated, info)
        if terminated or truncated:
            observation, _ = env.reset()
    return [change.model_dump() for change in agent.changes][1:]


def alone(game: str, folder: Path) -> Json:
    create_agent(folder, AgentFlags())
    agent, began = load_agent(folder, learn=True), time.process_time()
    turns = live(agent, game, STEPS)
    seconds = time.process_time() - began
    agent.save()
    scores = play(game, SavedAgent.load(folder).agent.actor(0, 1), EPISODES, 1, full_screen=True)
    return mean_and_error(scores) | {"false_changes": turns, "processor_seconds": seconds}


def lesson(game: str, folder: Path) -> Json:
    return mean_and_error(
        learn_game(folder, game, AgentFlags(learn_steps=STEPS, episodes=EPISODES, threads=1))["scores"]
    )


def variants(game: str, folder: Path) -> Json:
    """The first turn in each mode. The first mode is the game itself."""
    _, environment, found = locate(game)
    modes = [each for each in environment.variants(found) if not each.difficulty][: VARIANTS + 1]
    turns = {each.name: live(load_agent(folder, learn=True), game, VARIANT_STEPS, mode=each.mode) for each in modes}
    return {name: each[0] if each else None for name, each in turns.items()}


def measure(game: str) -> Json:
    own = workfolder.once(FOLDER, f"{game}-alone", lambda: alone(game, FOLDER / f"{game}-alone"))
    taught = workfolder.once(FOLDER, f"{game}-lesson", lambda: lesson(game, FOLDER / f"{game}-lesson"))
    told = workfolder.once(FOLDER, f"{game}-variants", lambda: variants(game, FOLDER / f"{game}-alone"))
    chance = default_references([game], 1)[game].min_reward
    share = (own["score"] - chance) / (taught["score"] - chance)
    return {"random": chance, "lesson": taught, "own_loop": own, "share_of_lead": share, "variants": told}


if __name__ == "__main__":
    with compute.torch_threads(1):
        games = {game: measure(game) for game in sys.argv[1:]}
    share = fmean(each["share_of_lead"] for each in games.values())
    save("learning-loop", {"steps": STEPS, "episodes": EPISODES, "games": games, "mean_share_of_lead": share})
