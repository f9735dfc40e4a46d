"""An agent's scores in a gymnasium loop, for each form of observation. Arguments: AGENT=GAME, one or more."""

import sys
from pathlib import Path

import gymnasium
from common import mean_and_error, save

from dellcli import load_agent
from dellcli.agent.deployed.loop import DeployedAgent
from dellcli.agent.saved import SavedAgent
from dellcli.envs.play import play
from dellcli.envs.screen import to_frame
from dellcli.runtime import compute
from dellcli.storage.files import Json

EPISODES = 16


def make(agent: DeployedAgent, game: str, form: str) -> gymnasium.Env:
    env = gymnasium.make(f"ale_py:ALE/{game}-v5", full_action_space=form == "plain colour")
    if form == "plain colour":
        return env
    env = agent.wrap(env)
    return env if form == "wrapped" else gymnasium.wrappers.TransformObservation(env, to_frame, None)


def score(folder: str, game: str, form: str) -> Json:
    agent = load_agent(folder)
    env = make(agent, game, form)
    scores = []
    for episode in range(EPISODES):
        observation, total, over = env.reset(seed=None if episode else 1)[0], 0.0, False
        agent.reset()
        while not over:
            observation, reward, terminated, truncated, _ = env.step(agent(observation))
            total, over = total + float(reward), terminated or truncated
        scores.append(total)
    return mean_and_error(scores)


def main() -> None:
    rows = {}
    with compute.torch_threads(1):
        for folder, game in (argument.split("=") for argument in sys.argv[1:]):
            saved = SavedAgent.load(Path(folder))
            (task,) = (task for task, label in saved.manifest.tasks.items() if label.game == game)
            agent = saved.restore()
            scores = play(game, agent.actor(task, 1), EPISODES, 1, full_screen=agent.full_screen)
            forms = {form: score(folder, game, form) for form in ("wrapped", "plain colour", "84x84")}
            rows[game] = {"benchmark": mean_and_error(scores)} | forms
    save("own-loop", {"episodes": EPISODES, "games": rows})


if __name__ == "__main__":
    main()
