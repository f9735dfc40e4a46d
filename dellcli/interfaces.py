"""What a plugin implements. Frames are uint8 (N, 84, 84) grey images, except where `full_screen` is set."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor, nn

from dellcli.dataset.folder import Dataset
from dellcli.envs.adapter import GymnasiumEnvironment as GymnasiumEnvironment
from dellcli.envs.capture import draw_capture as draw_capture
from dellcli.envs.environment import Environment as Environment
from dellcli.envs.environment import EnvRequest as EnvRequest
from dellcli.envs.environment import Game as Game
from dellcli.envs.forks import ForkedPlay as ForkedPlay
from dellcli.envs.games import pretraining_games as pretraining_games
from dellcli.envs.play import Actor
from dellcli.envs.screen import to_frame as to_frame
from dellcli.envs.vector import NextStepReset as NextStepReset
from dellcli.errors import DellError
from dellcli.recognition import Detector as Detector
from dellcli.recognition import Identity as Identity
from dellcli.recognition import vote
from dellcli.storage.files import Json
from dellcli.storage.store import Tensors

PROBE_EPISODES = 3

Stream = Callable[[Tensor, Tensor], Tensor]
"""Frames and a bool (N,) mask of new episodes -> float32 (N, *feature_shape)."""


@dataclass(frozen=True, kw_only=True)
class Percept:
    """What an agent makes of one frame, in the pixels of `foreground`, for `--explain` to draw."""

    foreground: np.ndarray  # bool (H, W)
    sprites: list[list[int]]  # the left, top, right and bottom of each
    player: tuple[float, float] | None  # its x and y, if it is in sight
    headings: np.ndarray | None = None  # (9, 2): the x and y in which each direction of the stick sends the player
    values: np.ndarray | None = None  # (9,): of the best action in each direction, or NaN where the game has none
    trouble: str | None = None  # why it cannot make out the sprites, if it cannot


Explainer = Callable[[np.ndarray], Percept]
"""Takes the frames of one episode, one at a time."""


PolicySoFar = Callable[[], Tensors | None]
"""What a lesson has learned until now, or None before it has a policy. It is called from within `env.step`."""

ActorOf = Callable[[Tensors, int], Actor]
"""A policy and a seed -> its actor, as `Learner.actor` gives it."""

Expose = Callable[[PolicySoFar, ActorOf], None]
"""A lesson calls this once, as soon as it can, so that its policy can be scored at checkpoints."""


def ignore(*values: Any) -> None:
    """The callback of a caller who is not listening."""


@dataclass(frozen=True, kw_only=True)
class EncoderTraining:
    """What `Encoder.pretrain` is given."""

    dataset: Dataset
    held_out: Dataset  # other games, to measure on and never to train on
    steps: int
    seed: int
    checkpoint: Path | None = None  # a file in which to keep state, so that training can resume
    progress: Callable[[float], None] = ignore  # takes the number of steps just done


class Encoder(nn.Module):
    """Frames -> an embedding for the mapper and features for the policy. Frozen in deployment."""

    heavy: ClassVar[bool] = False  # if so, `--device auto` takes a GPU, and torch gets all the threads
    full_screen: ClassVar[bool] = False  # if so, `dellcli.rl` streams it screens at their own size. `embed` gets 84x84
    tracks_motion: ClassVar[bool] = False  # if so, its features need no view to show what moves
    look_ahead_size: ClassVar[int] = 0  # the measures that `look_ahead_stream` gives for each direction of the stick
    weights_of: ClassVar[str | None] = None  # another encoder, whose pretrained weights fit this one
    has_seen: ClassVar[tuple[str, ...]] = ()  # the games that taught any weights which come with its source
    learns_from_forks: ClassVar[bool] = False  # if so, `pretrain` gets a dataset that has `forked_plays`
    embedding_size: int
    feature_shape: tuple[int, ...]  # (channels, height, width) if the features keep the screen's layout

    def __init__(self, options: Any) -> None:
        """Build the layers, reading no file: stored weights may be loaded next."""
        super().__init__()
        self.options = options
        self.register_buffer("_marker", torch.empty(0), persistent=False)

    @property
    def device(self) -> torch.device:
        return self.get_buffer("_marker").device

    def initialise(self) -> None:
        """Fetch the weights of an encoder that was trained elsewhere."""

    def embed(self, frames: Tensor) -> Tensor:
        """float32 (N, embedding_size), each from one frame alone."""
        raise NotImplementedError

    def features(self, frames: Tensor) -> Tensor:
        """float32 (N, *feature_shape)."""
        raise NotImplementedError

    def stream(self) -> Stream:
        """Features for one vector of environments. Override this to keep state from frame to frame."""
        return lambda frames, reset: self.features(frames)

    def calibrate(self, frames: Tensor, actions: Tensor, earlier: Tensors) -> Tensors:
        """Override this to fit to one game, from a lesson's first frames, (T, N, H, W), and the actions before each.

        The result is stored with that game's policy, and counted. `earlier` is the calibration of the policy that
        the lesson starts from, if there is one. Return `earlier` itself if that suits these frames.
        """
        return {}

    def recalibrate(self, frames: Tensor, actions: Tensor, calibration: Tensors) -> Tensors | None:
        """Override this to check a calibration on the next frames of its lesson, which are still mostly random play.

        Return `calibration` itself if it is sound, a better one, or None to be asked again on further frames.
        """
        return calibration

    def tempo(self, calibration: Tensors) -> int:
        """Override this to say for how many steps a choice is best kept in this game."""
        return 1

    def calibrated_stream(self, calibration: Tensors) -> Stream:
        """As `stream`, for the game that gave `calibration`."""
        return self.stream()

    def look_ahead_stream(self, calibration: Tensors) -> Stream:
        """The features, flat, and then for each of `rl.DIRECTIONS` some measures from 0 to 1 of where it leads."""
        raise NotImplementedError

    def explain(self, calibration: Tensors) -> Explainer | None:
        """Override this to show what the features are made from."""
        return None

    def pretrain(self, request: EncoderTraining) -> Json:
        """Override this to train on a dataset. Returns figures for the report.

        A `picture` entry, a uint8 (H, W) array, is saved as reconstructions.png.
        """
        return {}


@dataclass(frozen=True, kw_only=True)
class MapperTraining:
    """Embeddings of pretraining games, float32 (games, 4, frames, E): each game at four quarter turns."""

    embeddings: Tensor
    held_out: Tensor
    distorted: Tensor | None = None  # (games, frames, E): `embeddings[:, 0]`, cropped, scaled, compressed and shaded
    steps: int
    seed: int
    progress: Callable[[float], None] = ignore


class Mapper(nn.Module):
    """Names the task that some embeddings come from, or finds them unfamiliar."""

    slow_to_fit: ClassVar[bool] = False  # if so, only `dell pretrain` fits it, never a benchmark run
    shots: ClassVar[int] = 5  # support embeddings for each task, unless agent.shots is set. The threshold assumes it
    max_tasks: int | None = None
    threshold: Tensor  # DeLL fits it after `pretrain`: the familiarity below which a game is unknown,
    margin: Tensor  # and the difference in familiarity that makes a clear case

    def __init__(self, options: Any, embedding_size: int) -> None:
        super().__init__()
        self.options = options
        self.support = torch.empty(0, 1, embedding_size)
        self.register_buffer("threshold", torch.zeros(()))
        self.register_buffer("margin", torch.ones(()))

    def pretrain(self, request: MapperTraining) -> Json:
        """Override this to train on other games' embeddings. Returns figures for the report."""
        return {}

    def adapt(self, support: Tensor) -> None:
        """Take on the buffer, float32 (tasks, K, E). What follows must depend on it alone."""
        self.support = support

    def scores(self, embeddings: Tensor) -> Tensor:
        """(T, E) -> logits (T, tasks)."""
        raise NotImplementedError

    def familiarity(self, embeddings: Tensor, task: int) -> Tensor:
        """(T, E) -> (T,): how like the task's support set each frame is, whatever other tasks there are."""
        return -torch.cdist(embeddings, self.support[task]).amin(1).add(1e-3).log()

    def judge(self, embeddings: Tensor) -> tuple[int, float]:
        """The most likely task and its familiarity."""
        scores = self.scores(embeddings).numpy(force=True)
        return vote(scores, lambda task: self.familiarity(embeddings, task).numpy(force=True))

    def identify(self, embeddings: Tensor) -> Identity:
        return Identity.of(*self.judge(embeddings), float(self.threshold), float(self.margin))


class Selector:
    """Keeps `shots` of the embeddings seen while one task is learned, in bounded memory."""

    def __init__(self, options: Any, shots: int, seed: int) -> None:
        self.options, self.shots, self.rng = options, shots, np.random.default_rng(seed)

    def observe(self, embeddings: Tensor) -> None:
        """float32 (N, E)."""
        raise NotImplementedError

    def select(self) -> Tensor:
        """float32 (shots, E)."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class StepwiseRequest:
    """What a `StepwiseLesson` is opened with. Later versions may add fields."""

    budget: int  # steps, summed over environments and with `spent`. The game may change before they are over
    seed: int
    actions: tuple[int, ...]
    envs: int | None = None  # how many a vector of environments has. None is a single environment
    task: int | None = None  # whose policy the lesson goes on from, and is for. None opens a new task
    spent: int = 0  # the steps that this task's lesson has had, if that is unfinished
    experience: int = 0  # the steps that this task has learned from, in all its lessons and its practice
    is_practice: bool = False  # if so, the lesson has no end, whatever the budget
    alike: int | None = None  # a task that looks like this new one
    progress: Callable[[Json], None] = ignore  # takes diagnostics for the session log
    expose: Expose = ignore
    threads: int = 1


@dataclass(frozen=True, kw_only=True)
class LearnRequest:
    """What a learner is given for one lesson. Later versions may add fields."""

    env: VectorEnv  # already seeded. Raw rewards, `lives` in info, and resets in the step that ends an episode
    budget: int  # steps, summed over environments. Going past it is an error
    seed: int
    actions: tuple[int, ...]  # those of the 18 that the game uses
    initial: Tensors | None = None  # a policy to go on from. It must not be changed
    experience: int = 0  # the steps from which `initial` has learned this game
    known: Mapping[int, Tensors] = field(default_factory=dict)  # policies offered for reuse, likeliest first
    alike: int | None = None  # the task in `known` that looks like this game, if one does
    hints: Mapping[str, str] = field(default_factory=dict)
    progress: Callable[[Json], None] = ignore  # takes diagnostics for the session log
    expose: Expose = ignore
    probe: Callable[[Actor], float] | None = None  # the lesson's own, if there is one
    threads: int = 1  # the cores that the lesson may keep busy, the emulator's included

    def stepwise(self, task: int | None = None) -> StepwiseRequest:
        """The same lesson, for `StepwiseLesson.run` to give in `env`."""
        return StepwiseRequest(
            budget=self.budget,
            seed=self.seed,
            actions=self.actions,
            envs=self.env.num_envs,
            task=task,
            experience=self.experience,
            alike=self.alike,
            progress=self.progress,
            expose=self.expose,
            threads=self.threads,
        )


class UsesEnvs:
    """What a learner and an agent tell the harness about the environments that they want."""

    heavy: ClassVar[bool] = False  # as for an encoder
    num_envs: int = 16
    full_screen: bool = False  # if so, its environments and actors get screens at their own size, in place of 84x84

    @classmethod
    def envs_for(cls, options: Any) -> int:
        """An option called `envs` takes the place of `num_envs`."""
        return getattr(options, "envs", cls.num_envs)


class Learner(UsesEnvs):
    """Environment + encoder + budget -> a policy, as the tensors that are stored."""

    reuses_policies: ClassVar[bool] = True  # if not, it has no use for `request.known`, and --transfer is refused
    default_network: ClassVar[str | None] = None  # if it names one, --network can name another, for `use_network`

    def __init__(self, options: Any, encoder: Encoder | None, device: str = "cpu") -> None:
        self.options, self.encoder, self.device = options, encoder, device
        if "num_envs" not in vars(self):
            self.num_envs = self.envs_for(options)

    def use_network(self, name: str, cls: Any, options: Any) -> None:
        """Take a registered subclass of `rl.Network`, with its options."""
        raise NotImplementedError

    def learn(self, request: LearnRequest) -> Tensors:
        raise NotImplementedError

    def actor(self, policy: Tensors, seed: int) -> Actor:
        raise NotImplementedError

    def blank(self, seed: int) -> Tensors:
        """An untrained policy. Only methods without a mapper need one: they hold it from the start."""
        raise NotImplementedError

    def explain(self, policy: Tensors) -> Explainer | None:
        return None


@dataclass(frozen=True, kw_only=True)
class Parts:
    """The components that a method names. Those that it leaves out are None."""

    encoder: Encoder | None
    mapper: Mapper | None
    selector: Callable[[int, int], Selector] | None  # takes shots and a seed
    learner: Learner | None
    seed: int
    device: str
    strategies: Mapping[str, Any] = field(default_factory=dict)  # an `rl.Strategy` under each name


@dataclass(frozen=True, kw_only=True)
class Lesson:
    """What an agent is given for one lesson."""

    request: LearnRequest
    opening: np.ndarray  # the frames from which the game was identified, always 84x84
    revise: int | None  # the task that the game was taken for, if its policy is to be improved
    family: tuple[int, ...] = ()  # the tasks that are known to look like that one
    probe: Callable[[Actor], float]  # mean score over the probe episodes. A lesson may probe twice


@dataclass(frozen=True)
class Learned:
    """What a lesson did, and to which task."""

    task: int
    outcome: Literal["new", "replaced", "kept"]


class StepwiseLesson:
    """A lesson in environments that somebody else steps. `act` and `observe` are called in turn.

    In one environment they take and give single values. If the request has `envs`, each has a leading axis of that
    length. There are no probes, and the agent that opened the lesson has no other use.
    """

    @property
    def ready(self) -> bool:
        """Whether it has seen enough for `taught`."""
        raise NotImplementedError

    @property
    def trouble(self) -> str | None:
        """Override this to say why the policy of a lesson that goes on cannot make out the picture, while it cannot."""
        return None

    def act(self, frame: np.ndarray, reset: Any) -> Any:
        """An action for a uint8 (H, W) frame. `reset` says that it breaks with the last, as when an episode opens."""
        raise NotImplementedError

    def watch(self, frame: np.ndarray, reset: bool, action: int) -> None:
        """For an agent that `practises`, in one environment: as `act`, where another policy has chosen the action."""
        raise NotImplementedError

    def observe(self, reward: Any, terminated: Any, truncated: Any, lives: Any) -> None:
        raise NotImplementedError

    def taught(self, frames: np.ndarray) -> tuple["Agent", Learned]:
        """The agent as it would be if the lesson ended now, which it need not. `frames`, 84x84, show the game."""
        raise NotImplementedError

    def run(self, env: VectorEnv, budget: int) -> None:
        """Spend a budget of steps in a vector of environments. It is shown the last frames too."""
        frames, _ = env.reset()
        actions = self.act(frames, np.ones(env.num_envs, bool))
        for _ in range(budget // env.num_envs):
            frames, rewards, terminated, truncated, info = env.step(actions)
            self.observe(rewards, terminated, truncated, info["lives"])
            actions = self.act(frames, terminated | truncated)


class Agent(UsesEnvs):
    """A whole lifelong system: all that the benchmark talks to. It is never told a game's name."""

    takes_strategies: ClassVar[bool] = False  # if not, --strategy is refused
    policy_per_task: ClassVar[bool] = False  # if so, the learner gives each task a policy, and the mapper only chooses
    practises: ClassVar[bool] = False  # if so, and with a policy for each task, a loop goes on learning its known games
    identifies: bool = False  # whether it tells tasks apart, numbering them 0, 1, ... as it learns them
    max_tasks: int | None = None

    def __init__(self, options: Any, parts: Parts) -> None:
        self.options, self.parts = options, parts

    @classmethod
    def complete_parts(cls, method: str, names: dict[str, str | None]) -> dict[str, str | None]:
        """Override this to refuse, with a DellError, or to fill in the components that a method names, by kind."""
        return names

    def identify(self, frames: np.ndarray) -> Identity:
        return Identity(0, known=True)

    def actor(self, task: int, seed: int) -> Actor:
        raise NotImplementedError

    def learn(self, lesson: Lesson) -> Learned:
        """A whole lesson of the benchmark. Implement this, or `open_lesson`, which it otherwise drives."""
        request = lesson.request
        stepwise = self.open_lesson(request.stepwise(lesson.revise))
        stepwise.run(request.env, request.budget)
        taught, learned = stepwise.taught(lesson.opening)
        self.restore(taught.tensors())
        return learned

    def open_lesson(self, request: StepwiseRequest) -> StepwiseLesson:
        """Implement this to learn in a user's loop and in a stream too."""
        raise DellError(f"{type(self).__name__} cannot learn step by step: it has no `open_lesson`.")

    def play_at_random(self, task: int) -> None:
        """With `policy_per_task`, override this to let random play take the place of a policy that did worse."""

    def explain(self, task: int) -> Explainer | None:
        return None

    def policy_groups(self, task: int) -> list[str] | None:
        """The groups of `tensors` that the task's actor reads, if not all. While they stand, its scores are reused."""
        return None

    def tensors(self) -> dict[str, Tensors]:
        """All that it has learned, in named groups. `buffer` counts towards BS, and the others towards MS.

        DeLL stores and counts the encoder and mapper of `parts` itself. Every score and every later lesson goes to
        a new agent restored from these tensors, so nothing else that it holds will last.
        """
        raise NotImplementedError

    def restore(self, tensors: dict[str, Tensors]) -> None:
        """Become the agent that gave `tensors`."""
        raise NotImplementedError
