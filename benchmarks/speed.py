"""Steps per second of the bare emulator, learn mode and Stable-Baselines3, on one game and the same cores."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace

import numpy as np
import psutil
import sb3
from common import save

from dellcli.benchmark.session import inference_ms
from dellcli.config import AgentFlags
from dellcli.envs.installed import game_actions
from dellcli.envs.play import watch_opening
from dellcli.envs.screen import to_frames
from dellcli.envs.vector import GameEnv
from dellcli.runtime import compute, cores
from dellcli.storage.files import Json
from dellcli.training.config import configure_training
from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent

GAME = "SpaceInvaders"
ENVS, BARE_STEPS, SB3_STEPS = 16, 12_000, 3072


def processor_seconds() -> float:
    """With those of the emulator's workers."""
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


@contextmanager
def timed(steps: int) -> Iterator[Json]:
    figures, wall, processor, own = {}, time.perf_counter(), processor_seconds(), time.process_time()
    yield figures
    figures["undivided_share"] = (time.process_time() - own) / (processor_seconds() - processor)
    figures["steps_per_second"] = steps / (time.perf_counter() - wall)
    figures["processor_ms_per_step"] = 1000 * (processor_seconds() - processor) / steps


def bare(threads: int, full_screen: bool, game: str = GAME) -> Json:
    actions = np.random.default_rng(0).choice(game_actions(game), (BARE_STEPS // ENVS, ENVS))
    with closing(GameEnv(game, ENVS, threads, full_screen=full_screen)) as env:
        env.reset(seed=0)
        with timed(BARE_STEPS) as figures:
            for row in actions:
                env.step(row)
    return figures


def learning(method: str) -> Json:
    """A whole lesson, beside the emulator before and after it, at the same size of screen."""
    config = configure_training(AgentFlags(method=method))
    agent = new_agent(config, 0).agent
    screens, before = watch_opening(GAME, 0, agent.full_screen), bare(config.threads, agent.full_screen)
    with compute.torch_threads(config.torch_threads):
        # A first, tiny lesson pays for what a process does only once, such as the imports of torch's optimisers.
        Teacher(replace(config, learn_steps=256), GAME).teach(new_agent(config, 0).agent, to_frames(screens), None, 0)
        with timed(config.learn_steps) as figures:
            lesson = Teacher(config, GAME).teach(agent, to_frames(screens), None, 0)
    after = bare(config.threads, agent.full_screen)
    emulator = {key: (before[key] + after[key]) / 2 for key in before}
    rate = lesson.learn_steps / lesson.learn_seconds
    return {
        "emulator": emulator,
        "steps_per_second": rate,
        "over_emulator": rate / emulator["steps_per_second"],
        "processor_time_over_emulator": figures["processor_ms_per_step"] / emulator["processor_ms_per_step"],
        # All that is not in the workers: the updates, the fit to the game and the replay. It bounds the speed.
        "undivided_share": figures["undivided_share"],
        "estimated_speed_over_one_core": {count: min(count, 1 / figures["undivided_share"]) for count in (2, 8, 16)},
        "MI": float(np.median([inference_ms(agent, screens, 0) for _ in range(5)])),
    }


def main() -> None:
    figures = learning("sprite")
    threads = cores.choose_threads(None)
    with compute.torch_threads(threads):
        theirs = SB3_STEPS / sb3.train(GAME, SB3_STEPS, 0)[1]
    figures |= {"sb3_steps_per_second": theirs, "over_sb3": figures["steps_per_second"] / theirs}
    save("speed", {"game": GAME, "threads": threads} | figures)


if __name__ == "__main__":
    main()
