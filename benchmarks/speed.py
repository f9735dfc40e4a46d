"""Steps per second of the bare emulator, learn mode and Stable-Baselines3, on one game and the same cores."""

import time
from contextlib import closing

import numpy as np
import sb3
from common import save

from dellcli.benchmark.session import inference_ms
from dellcli.config import AgentFlags
from dellcli.envs.emulator import Emulator, game_actions
from dellcli.envs.play import watch_opening
from dellcli.runtime import compute
from dellcli.training.config import configure_training
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

GAME = "SpaceInvaders"
ENVS, BARE_STEPS, SB3_STEPS = 16, 32_000, 4096


def bare(threads: int) -> float:
    actions = np.random.default_rng(0).choice(game_actions(GAME), (BARE_STEPS // ENVS, ENVS))
    with closing(Emulator(GAME, ENVS, threads)) as env:
        env.reset(seed=0)
        started = time.perf_counter()
        for row in actions:
            env.step(row)
        return BARE_STEPS / (time.perf_counter() - started)


def main() -> None:
    config, opening = configure_training(AgentFlags()), watch_opening(GAME, 0)
    agent = new_agent(config, 0).agent
    rates = {"emulator": bare(config.threads)}
    with compute.torch_threads(config.torch_threads):
        lesson = Teacher(config, GAME).teach(agent, opening, None, 0)
    rates["dell"] = lesson.learn_steps / lesson.learn_seconds
    with compute.torch_threads(config.threads):
        rates["sb3"] = SB3_STEPS / sb3.train(GAME, SB3_STEPS, 0)[1]
    ratios = {f"dell_over_{other}": rates["dell"] / rates[other] for other in ("emulator", "sb3")}
    inference = float(np.median([inference_ms(agent, opening, 0) for _ in range(5)]))
    save("speed", {"game": GAME, "threads": config.threads, "steps_per_second": rates, **ratios, "MI": inference})


if __name__ == "__main__":
    main()
