"""The agent that keeps all its games in one network."""

import dataclasses
import functools
from typing import Any

import numpy as np
import torch

from dellcli.errors import DellError
from dellcli.interfaces import Actor, Explainer, Learned, Lesson, Parts, StepwiseLesson, StepwiseRequest, Tensors
from dellcli.rl.networks.network import Network, NetworkKind
from dellcli.rl.policy import load_policy, store_policy
from dellcli.rl.qlearning.algorithm import QLearning, Strategy
from dellcli.rl.qlearning.learner import ReplayLearner
from dellcli.rl.qlearning.plasticity import Plasticity
from dellcli.rl.qlearning.replay import Replay
from dellcli.rl.qlearning.stepwise import TrainerLesson
from dellcli.rl.qlearning.trainer import Trainer
from dellcli.rl.recognising import RecognisingAgent, shown_in

DEFAULT_PARTS = {"encoder": "sprites", "mapper": "cec-span", "selector": "herding", "learner": "replay"}


class SharedNetworkAgent(RecognisingAgent, Strategy):
    """Trains one Q-network on, game after game, as the method's `replay` learner would train a new one.

    The mapper chooses only the game's calibration. The agent is also the first of its own strategies, and the one that
    loads and stores the weights, so a subclass can override a strategy's calls.
    """

    learner: ReplayLearner
    takes_strategies = True

    def __init__(self, options: Any, parts: Parts) -> None:
        super().__init__(options, parts)
        if not isinstance(self.learner, ReplayLearner):
            raise DellError("A method with one shared network needs the learner `replay`, or one that is built on it.")
        self.memory: dict[str, Tensors] = {}  # "network", "game-N" for each task, and a subclass's own groups
        self.strategies: dict[str, Strategy] = dict(parts.strategies)

    @classmethod
    def complete_parts(cls, method: str, names: dict[str, str | None]) -> dict[str, str | None]:
        return names | {kind: names[kind] or name for kind, name in DEFAULT_PARTS.items()}

    def before_lesson(self, network: Network) -> None:
        """Give an untrained network the weights to go on from. Layers that it has just grown keep theirs."""
        network.load_state_dict(self.memory.get("network", {}), strict=False)

    def after_lesson(self, algorithm: QLearning, replay: Replay, task: int) -> None:
        if not self._weights_are_kept():
            self.memory["network"] = store_policy(algorithm.averaged.state_dict())

    def weights(self, task: int) -> Tensors:
        """Those with which a task is played."""
        return self.memory.get("network", {})

    def lesson_network(self) -> NetworkKind:
        """Override this to learn with another network than the one that plays."""
        return self.learner.network

    def learn(self, lesson: Lesson) -> Learned:
        sampler = self.sampler(lesson)
        request = lesson.request.stepwise(lesson.revise)
        if lesson.revise is None and (identity := self.identify(lesson.opening)).known:
            request = dataclasses.replace(request, alike=identity.task)
        stepwise = SharedLesson(self, request)
        stepwise.run(sampler, lesson.request.budget)
        trainer = stepwise.trainer
        trainer.report()
        task = lesson.revise if self.confirms(lesson, sampler) else None
        learned = self._end_lesson(trainer.algorithm, trainer, task, shown_in(lesson, sampler))
        trainer.report()  # what the strategies logged as they ended it
        return learned

    def open_lesson(self, request: StepwiseRequest) -> StepwiseLesson:
        self.check_stepwise(SharedNetworkAgent, ReplayLearner)
        return SharedLesson(self, request)

    def _games(self) -> list[Tensors]:
        return [game for group, game in self.memory.items() if _is_game(group)]

    def _move_memory(self, device: str | torch.device) -> None:
        """Apart from what was fitted to games. A tensor that has several names stays one, and is counted once."""
        move = functools.cache(lambda tensor: tensor.to(device))
        for strategy in (self, *self.strategies.values()):
            for group, tensors in strategy.memory.items():
                if strategy is not self or not _is_game(group):
                    tensors |= {name: move(each) for name, each in tensors.items() if isinstance(each, torch.Tensor)}

    def _lessons(self) -> int:
        """How many the network has had."""
        for game in self._games():
            self.learner.network.check(game)
        return max((int(game.get("lesson", 0)) + 1 for game in self._games()), default=0)

    def _algorithm(self, trainer: Trainer, request: StepwiseRequest) -> QLearning:
        """For a trainer that has warmed up."""
        network = trainer.network
        strategies = [self, *self.strategies.values()]
        layers = _layers(network)
        task = len(self._games()) if request.task is None else request.task
        network.task = task
        network.alike = request.alike
        self._move_memory(network.device)
        for strategy in strategies:
            strategy.before_lesson(network)
        if _layers(network) != layers:
            raise DellError(
                "`before_lesson` changed the network's layers, so the network that plays would not be the one that "
                "learned. Subclass dellcli.rl.Network, grow it in `build` by `self.lesson`, and name it with --network."
            )
        return QLearning(
            network, self.learner.options, trainer.fitted, trainer.seed, [*strategies, Plasticity()], task=task
        )

    def _end_lesson(self, algorithm: QLearning, trainer: Trainer, revised: int | None, frames: np.ndarray) -> Learned:
        """Store what was learned, for a task that is `revised` or for a new one, which the frames show."""
        assert self.mapper is not None
        task = self.add_support(frames, self.mapper.shots, trainer.seed) if revised is None else revised
        form = self.learner.network.tag() | {"lesson": torch.tensor(trainer.lesson, dtype=torch.int16)}
        self.memory[f"game-{task}"] = store_policy(trainer.fitted | algorithm.network.normalisation() | form)
        for strategy in (self, *self.strategies.values()):
            strategy.after_lesson(algorithm, trainer.replay, task)
        self._move_memory("cpu")
        return Learned(task, "new" if revised is None else "replaced")

    def actor(self, task: int, seed: int) -> Actor:
        return self.learner.actor(self._policy(task), seed)

    def _policy(self, task: int) -> Tensors:
        return self.memory[f"game-{task}"] | self.network_for(task).stored()

    @torch.no_grad()
    def network_for(self, task: int) -> Network:
        """As large as it was in the task's last lesson, with the weights that play it."""
        game = self.memory[f"game-{task}"]
        self.learner.network.check(game)
        with torch.random.fork_rng(devices=[]):
            lesson = int(game.get("lesson", 0))
            network = self.learner.network.make(game, self.learner.options.hidden, game["mask"], lesson)
        network.normalise_as(game)
        missing = network.load_state_dict(load_policy(self.weights(task), "cpu"), strict=False).missing_keys
        if missing and not self._weights_are_kept():
            raise DellError(f"The agent's `weights` for task {task} lack the network's '{missing[0]}'.")
        for strategy in (self, *self.strategies.values()):
            strategy.before_play(network, task)
        return network

    def explain(self, task: int) -> Explainer | None:
        return self.learner.explain(self._policy(task))

    def policy_groups(self, task: int) -> list[str]:
        groups = [f"game-{task}", *self.play_groups(task)]
        if "network" in self.memory:
            groups.append("network")
        for name, strategy in self.strategies.items():
            groups += [f"{name}/{group}" for group in strategy.play_groups(task)]
        return groups

    def tensors(self) -> dict[str, Tensors]:
        """A strategy's groups, and its tensors in the buffer, are stored under its name."""
        groups = dict(self.memory)
        buffer = dict(self.buffer)
        for name, strategy in self.strategies.items():
            groups |= {f"{name}/{group}": each for group, each in strategy.memory.items()}
            buffer |= {f"{name}/{key}": each for key, each in strategy.buffer.items()}
        return groups | ({"buffer": buffer} if buffer else {})

    def restore(self, tensors: dict[str, Tensors]) -> None:
        self.memory = dict(tensors)
        buffer = dict(self.memory.pop("buffer", {}))
        for name, strategy in self.strategies.items():
            strategy.memory = _take(self.memory, f"{name}/")
            strategy.buffer = _take(buffer, f"{name}/")
        self.restore_buffer(buffer)

    def refuse_weight_keepers(self, method: str) -> None:
        """For a subclass that plays with another network than the one that its strategies see learn."""
        if keepers := [name for name, strategy in self.strategies.items() if strategy.keeps_weights]:
            raise DellError(f"'{keepers[0]}' plays with weights of its own, and so cannot join {method}.")

    def _weights_are_kept(self) -> bool:
        return any(strategy.keeps_weights for strategy in self.strategies.values())


class SharedLesson(TrainerLesson):
    def __init__(self, agent: SharedNetworkAgent, request: StepwiseRequest) -> None:
        self.agent = agent
        game = agent.memory.get(f"game-{request.task}")
        # Later games may have overwritten what earlier lessons taught, so only this lesson's steps count.
        own = dataclasses.replace(request, experience=0)
        trainer = agent.learner.trainer_for(own, game, agent.lesson_network(), agent._lessons())
        super().__init__(trainer, request, functools.partial(agent.actor, request.task or 0))

    def begin(self) -> QLearning:
        return self.agent._algorithm(self.trainer, self.request)

    def taught(self, frames: np.ndarray) -> tuple[SharedNetworkAgent, Learned]:
        """The strategies end the lesson on copies, since they may prune the network or add to what they hold."""
        running = self.trainer.algorithm
        agent, algorithm = self.agent.copy_of((self.agent, running), getattr(running, "minibatch", None))
        return agent, agent._end_lesson(algorithm, self.trainer, self.request.task, frames)


def _is_game(group: str) -> bool:
    return group.removeprefix("game-").isdecimal()


def _layers(network: Network) -> tuple[str, dict[str, torch.Size]]:
    return str(network), {name: each.shape for name, each in network.state_dict().items()}


def _take(held: dict[str, Any], prefix: str) -> dict[str, Any]:
    return {key.removeprefix(prefix): held.pop(key) for key in list(held) if key.startswith(prefix)}
