"""Stable-Baselines3's algorithms as a learner."""

from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from dell_builtin.options import Sb3Options
from dellcli import DellError
from dellcli.interfaces import Actor, Encoder, Json, Learner, LearnRequest, Tensors
from dellcli.rl import AdaptedEnv, Adapter, BudgetSpent, store_policy

try:
    import stable_baselines3
    from stable_baselines3.common.logger import KVWriter, Logger
    from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
    from stable_baselines3.common.vec_env import VecEnv
except ImportError:
    raise DellError("The learner 'sb3' needs Stable-Baselines3. Install DeLL with its `sb3` extra.") from None

# The RL Zoo's settings for Atari, with constant rates, and with DQN's schedule scaled to a short lesson.
SETTINGS: dict[str, Json] = {
    "PPO": {
        "learning_rate": 2.5e-4,
        "n_steps": 128,
        "n_epochs": 4,
        "batch_size": 256,
        "clip_range": 0.1,
        "ent_coef": 0.01,
    },
    "A2C": {
        "learning_rate": 7e-4,
        "ent_coef": 0.01,
        "vf_coef": 0.25,
        "policy_kwargs": {"optimizer_class": RMSpropTFLike, "optimizer_kwargs": {"eps": 1e-5}},
    },
    "DQN": {"learning_rate": 1e-4, "target_update_interval": 1000, "exploration_final_eps": 0.01, "train_freq": 1},
}
EPSILON = 0.01  # of DQN in play
NETWORK = "network."


class Sb3Env(VecEnv):
    """An adapted environment in the form that Stable-Baselines3 takes."""

    def __init__(self, env: AdaptedEnv) -> None:
        self.env = env
        super().__init__(env.num_envs, env.single_observation_space, env.single_action_space)

    def reset(self) -> np.ndarray:
        return self.env.reset()[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> Any:
        observations, rewards, lost, cut, info = self.env.step(self.actions)
        ends = zip(info["final_obs"], cut, strict=True)
        infos = [{"terminal_observation": last, "TimeLimit.truncated": timed_out} for last, timed_out in ends]
        return observations, rewards, lost | cut, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self.env, attr_name, value)

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **named: Any) -> list[Any]:
        return [getattr(self.env, method_name)(*arguments, **named)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        """The harness owns the environment."""


class Progress(KVWriter):
    def __init__(self, request: LearnRequest) -> None:
        self.report = request.progress

    def write(self, key_values: dict[str, Any], key_excluded: Any, step: int = 0) -> None:
        if figures := {key.removeprefix("train/"): value for key, value in key_values.items() if "train/" in key}:
            self.report(figures)


class Sb3Learner(Learner):
    heavy, reuses_policies = True, False

    def __init__(self, options: Sb3Options, encoder: Encoder | None, device: str = "cpu") -> None:
        super().__init__(options, encoder, device)
        self.adapter, self.algorithm = Adapter(options, encoder), getattr(stable_baselines3, options.algorithm)
        self.full_screen, self.kind = self.adapter.full_screen, "MlpPolicy" if self.adapter.perception else "CnnPolicy"

    def learn(self, request: LearnRequest) -> Tensors:
        env, options = self.adapter.env(request), self.options
        settings = deepcopy(SETTINGS[options.algorithm]) | ({"learning_rate": options.lr} if options.lr else {})
        if options.algorithm == "PPO":  # it would never update in a lesson shorter than one rollout
            length = max(min(settings["n_steps"], env.steps_left // env.num_envs), 2)
            settings |= {"n_steps": length, "batch_size": min(settings["batch_size"], length * env.num_envs)}
        elif options.algorithm == "DQN":
            settings |= {"buffer_size": min(options.buffer, env.steps_left), "learning_starts": env.steps_left // 50}
            settings["gradient_steps"] = max(env.num_envs // 4, 1)
        model = self.algorithm(
            self.kind, Sb3Env(env), gamma=options.gamma, seed=request.seed, device=self.device, **settings
        )
        model.set_logger(Logger(None, [Progress(request)]))
        _load(model.policy, request.initial or {})
        request.expose(lambda: store_policy(env.fitted | _weights(model.policy)), self.actor)
        with suppress(BudgetSpent):  # it asks for whole rollouts, and the last may not fit
            model.learn(env.steps_left, log_interval={"PPO": 1, "A2C": 100, "DQN": 40}[options.algorithm])
        model.logger.dump()
        return store_policy(env.fitted | _weights(model.policy))

    def actor(self, policy: Tensors, seed: int) -> Actor:
        network = self._network(policy)
        _load(network, policy)
        network.to(self.device).set_training_mode(False)

        def logits(observations: Tensor) -> Tensor:
            if self.options.algorithm != "DQN":
                return network.get_distribution(observations.to(self.device)).distribution.logits
            values = network.q_net(observations.to(self.device))
            return (F.one_hot(values.argmax(1), values.shape[1]) * (1 - EPSILON) + EPSILON / values.shape[1]).log()

        return self.adapter.actor(policy, logits, seed)

    def blank(self, seed: int) -> Tensors:
        return store_policy((fitted := self.adapter.blank()) | _weights(self._network(fitted)))

    def _network(self, policy: Tensors) -> Any:
        return self.algorithm.policy_aliases[self.kind](*self.adapter.spaces(policy), lambda share: 0.0)


def _weights(network: torch.nn.Module) -> Tensors:
    """Each once, and without the target network of DQN."""
    return {NETWORK + name: each for name, each in network.named_parameters() if "_target" not in name}


@torch.no_grad()
def _load(network: torch.nn.Module, policy: Tensors) -> None:
    """A layer that does not fit, because this game has other actions, stays untrained."""
    for name, weight in network.named_parameters():
        stored = policy.get(NETWORK + name.replace("_target", ""))
        if stored is not None and stored.shape == weight.shape:
            weight.copy_(stored)
