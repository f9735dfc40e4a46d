"""The frame of a continual method that keeps all its games in one network."""

import dataclasses
from typing import Any

from dellcli.errors import DellError
from dellcli.interfaces import Actor, Explainer, Learned, Lesson, Parts, Tensors
from dellcli.rl.collector import Collector
from dellcli.rl.policy import load_policy, store_policy
from dellcli.rl.qlearning import QLearning, Strategy
from dellcli.rl.qnetwork import QNetwork
from dellcli.rl.recognising import RecognisingAgent
from dellcli.rl.replay import Replay
from dellcli.rl.replay_learner import ReplayLearner

DEFAULT_PARTS = {"encoder": "sprites", "mapper": "cec-span", "selector": "herding", "learner": "replay"}


class SharedNetworkAgent(RecognisingAgent, Strategy):
    """Trains one Q-network on, game after game, as the method's `replay` learner would train a new one.

    The mapper chooses only the game's calibration. To remember old games, override `before_lesson`, `extra_loss`,
    `after_step` and `after_lesson`. Only what is put in `memory`, which counts towards MS, or in `buffer`, which
    counts towards BS, outlasts a lesson.
    """

    learner: ReplayLearner

    def __init__(self, options: Any, parts: Parts) -> None:
        super().__init__(options, parts)
        if not isinstance(self.learner, ReplayLearner):
            raise DellError("A method with one shared network needs the learner `replay`, or one that is built on it.")
        self.memory: dict[str, Tensors] = {}  # "network", "game-N" for each task, and the method's own groups

    @classmethod
    def complete_parts(cls, method: str, names: dict[str, str | None]) -> dict[str, str | None]:
        return names | {kind: names[kind] or name for kind, name in DEFAULT_PARTS.items()}

    def before_lesson(self, network: QNetwork) -> None:
        """Give an untrained network the weights to go on from."""
        if "network" in self.memory:
            network.load_state_dict(self.memory["network"])

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        """Store what was learned. The lesson's replay is dropped after this."""
        self.memory["network"] = store_policy(algorithm.averaged.state_dict())

    def weights(self, task: int) -> Tensors:
        """Those with which a task is played."""
        return self.memory["network"]

    def learn(self, lesson: Lesson) -> Learned:
        sampler, earlier = self.sampler(lesson), self.memory.get(f"game-{lesson.revise}")
        request = dataclasses.replace(lesson.request, env=sampler, initial=earlier)
        collector = Collector(request, self.learner.options, self.learner.perception)
        self.before_lesson(collector.network)
        algorithm = QLearning(collector.network, self.learner.options, collector.fitted, request.seed, self)
        collector.train(algorithm)
        if lesson.revise is not None and self.confirms(lesson, sampler):
            learned = Learned(lesson.revise, "replaced")
        else:
            assert self.mapper is not None
            learned = Learned(self.add_task(lesson, sampler, self.mapper.shots), "new")
        self.memory[f"game-{learned.task}"] = store_policy(collector.fitted | collector.network.standard())
        self.after_lesson(algorithm, collector.replay, learned.task)
        return learned

    def actor(self, task: int, seed: int) -> Actor:
        game = self.memory[f"game-{task}"]
        return self.learner.actor(game | QNetwork.of(load_policy(self.weights(task), "cpu"), game).stored(), seed)

    def explain(self, task: int) -> Explainer | None:
        return self.learner.explain(self.memory[f"game-{task}"])

    def policy_groups(self, task: int) -> list[str]:
        return [f"game-{task}", "network"]

    def tensors(self) -> dict[str, Tensors]:
        return self.memory | ({"buffer": self.buffer} if self.buffer else {})

    def restore(self, tensors: dict[str, Tensors]) -> None:
        self.memory = dict(tensors)
        self.restore_buffer(self.memory.pop("buffer", {}))
