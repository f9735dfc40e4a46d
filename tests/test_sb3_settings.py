"""The settings that the `sb3` learner takes from the RL Zoo."""

import numpy as np
from conftest import training
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike

from dellcli.training.lesson import Teacher
from dellcli.training.new_agent import new_agent


def test_a2c_updates_with_tensorflows_rmsprop(monkeypatch):
    used = []
    monkeypatch.setattr(RMSpropTFLike, "step", lambda optimiser: used.append(optimiser.defaults["eps"]))
    settings = {"learner.algorithm": "A2C", "learner.envs": 1, "learner.input": "embedding"}
    config = training(method="random", learner="sb3", learn_steps=64, settings=settings)
    Teacher(config, "Pong").teach(new_agent(config, 0).restore(), np.zeros((1, 84, 84), np.uint8), None, 0)
    assert set(used) == {1e-5}
