"""Steps per second of the bare emulator, learn mode and Stable-Baselines3, on one game and the same cores."""

import time
from contextlib import closing

import numpy as np
import sb3
from common import save

from dellcli import compute
from dellcli.agent.choice import set_up
from dellcli.agent.saved import SavedAgent
from dellcli.agent.teaching import OPENING_STEPS, Course, teach
from dellcli.atari.emulator import Emulator, game_actions
from dellcli.atari.play import watch
from dellcli.benchmark.session import inference_ms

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
    setup, opening = set_up(), watch(GAME, OPENING_STEPS, 0)[0]
    agent = SavedAgent.create(setup.blueprint, 0, setup.device, setup.threads).agent
    rates = {"emulator": bare(setup.threads)}
    with compute.torch_threads(setup.torch_threads):
        _, lesson = teach(
            agent, Course(game=GAME, budget=setup.learn_steps, seed=0, threads=setup.threads, opening=opening)
        )
    rates["dell"] = lesson["learn_steps"] / lesson["learn_seconds"]
    with compute.torch_threads(setup.threads):
        rates["sb3"] = SB3_STEPS / sb3.train(GAME, SB3_STEPS, 0)[1]
    ratios = {f"dell_over_{other}": rates["dell"] / rates[other] for other in ("emulator", "sb3")}
    inference = float(np.median([inference_ms(agent, opening, 0) for _ in range(5)]))
    save("speed", {"game": GAME, "threads": setup.threads, "steps_per_second": rates, **ratios, "MI": inference})


if __name__ == "__main__":
    main()
