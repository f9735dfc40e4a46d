"""A lesson's speed beside the bare emulator's and Stable-Baselines3's. It is timed, so let nothing else run."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from benchmarks.tables import markdown, number, paragraphs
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

USES = ["sprite"]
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


def bare(threads: int, full_screen: bool) -> Json:
    actions = np.random.default_rng(0).choice(game_actions(GAME), (BARE_STEPS // ENVS, ENVS))
    with closing(GameEnv(GAME, ENVS, threads, full_screen=full_screen)) as env:
        env.reset(seed=0)
        with timed(BARE_STEPS) as figures:
            for row in actions:
                env.step(row)
    return figures


def learning() -> Json:
    """A whole lesson, beside the emulator before and after it, at the same size of screen."""
    config = configure_training(AgentFlags())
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
        "MI": float(np.median([inference_ms(agent, screens, 0) for _ in range(5)])),
    }


def sb3_steps_per_second() -> float:
    """Of its PPO, with the RL Zoo's Atari settings."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    with closing(VecFrameStack(make_atari_env(f"ALE/{GAME}-v5", 8, seed=0, env_kwargs={"frameskip": 1}), 4)) as env:
        model = PPO("CnnPolicy", env, n_steps=128, n_epochs=4, batch_size=256, seed=0, device="cpu")
        with timed(SB3_STEPS) as figures:
            model.learn(SB3_STEPS)
    return figures["steps_per_second"]


def measure(folder: Path) -> Json:
    figures = learning()
    threads = cores.choose_threads(None)
    with compute.torch_threads(threads):
        theirs = sb3_steps_per_second()
    figures |= {"sb3_steps_per_second": theirs, "over_sb3": figures["steps_per_second"] / theirs}
    return {"game": GAME, "threads": threads} | figures


def table(result: Json) -> str:
    header = ["Steps a second", "Over the bare emulator's", "Over Stable-Baselines3's", "Time for one action"]
    row = [number(result["steps_per_second"], 0), number(result["over_emulator"]), number(result["over_sb3"], 1)]
    share = result["undivided_share"]
    return paragraphs(
        markdown(header, [[*row, f"{result['MI']:.2f} ms"]]),
        f"That is one lesson of {result['game']} on {result['threads']} cores. The updates and the replay stay in one "
        f"process, and take {share:.0%} of its processor time. So we estimate that no number of cores makes a lesson "
        f"more than {1 / share:.1f} times as fast as one core does.",
    )
