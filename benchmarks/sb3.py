"""Stable-Baselines3's PPO with the RL Zoo's Atari settings, scored as DeLL scores."""

import time

import ale_py
import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack

from dellcli.envs.installed import game_actions
from dellcli.interfaces import Actor
from dellcli.rl import stacking

gymnasium.register_envs(ale_py)


def train(game: str, steps: int, seed: int) -> tuple[Actor, float]:
    """The trained policy, and the seconds that training took."""
    env = VecFrameStack(make_atari_env(f"ALE/{game}-v5", n_envs=8, seed=seed, env_kwargs={"frameskip": 1}), 4)
    model = PPO(
        "CnnPolicy",
        env,
        n_steps=128,
        n_epochs=4,
        batch_size=256,
        learning_rate=lambda left: 2.5e-4 * left,
        clip_range=lambda left: 0.1 * left,
        ent_coef=0.01,
        seed=seed,
        device="cpu",
    )
    started = time.perf_counter()
    model.learn(steps)
    seconds = time.perf_counter() - started
    env.close()
    observe, joystick = stacking("cpu"), torch.tensor(game_actions(game)).numpy()

    def act(frames, reset):
        return joystick[model.predict(observe(torch.from_numpy(frames), torch.from_numpy(reset)).numpy())[0]]

    return act, seconds
