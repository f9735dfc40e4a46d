"""One lesson: teach, score and label. The emulator, the budget and the curve are never in the agent's hands."""

import logging
import math
import time
from collections.abc import Callable, Hashable, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from dellcli.agent.experience import LOOKS, Experience, Trial, Verdict
from dellcli.agent.labels import Label
from dellcli.agent.saved import SavedAgent
from dellcli.envs.budget import CurvePoint, StepBudget
from dellcli.envs.capture import Capture
from dellcli.envs.environment import MAX_FRAMES
from dellcli.envs.installed import game_actions
from dellcli.envs.play import Actor, play
from dellcli.errors import DellError
from dellcli.interfaces import PROBE_EPISODES, Agent, Learned, LearnRequest, Lesson, ignore
from dellcli.runtime import compute
from dellcli.runtime.memory import peak_memory, release_freed_memory
from dellcli.runtime.seeds import derive
from dellcli.storage.files import Json
from dellcli.training.checkpoints import Checkpoint, Checkpoints
from dellcli.training.config import TrainingConfig

log = logging.getLogger(__name__)

MAX_PROBES = 2  # in a lesson: enough to compare two policies, and too few to search for one
TRIAL_SCORINGS = 2  # a trial may take as many steps as its lesson, or so many times the episodes of a score


class LessonResult(BaseModel):
    task: int
    outcome: Literal["new", "replaced", "kept"]
    learn_steps: int
    learn_seconds: float
    probe_steps: int
    peak_mb: float  # of the process and its workers
    curve: list[CurvePoint]
    diagnostics: list[Json]
    full_screen: bool
    scores: list[float] = []
    checkpoints: list[Checkpoint] = []
    overwrote: str | None = None  # another game, if its policy was replaced


@dataclass
class Probe:
    """Plays a few episodes for a lesson, outside its budget."""

    game: str
    seed: int
    threads: int
    full_screen: bool
    limit: int = MAX_PROBES
    capture: Capture | None = None
    max_frames: int = MAX_FRAMES
    delay: int = 0
    count: int = 0
    steps: int = 0
    seconds: float = 0

    def __call__(self, actor: Actor) -> float:
        if self.count == self.limit:
            raise DellError(f"A lesson may probe {self.limit} times, and the agent asked for more. Learn from `env`.")
        began, steps = time.perf_counter(), list[int]()
        scores = play(
            self.game,
            actor,
            PROBE_EPISODES,
            self.seed,
            self.threads,
            self.max_frames,
            full_screen=self.full_screen,
            advance=steps.append,
            capture=self.capture,
            delay=self.delay,
        )
        self.count += 1
        self.steps += sum(steps)
        self.seconds += time.perf_counter() - began
        return fmean(scores)


@dataclass
class Teacher:
    """Teaches and scores one game. It knows the game's name, and keeps that from the agent."""

    config: TrainingConfig
    game: str
    hints: Mapping[str, str] = field(default_factory=dict)
    advance: Callable[[float], None] = ignore  # takes the number of steps just learned from
    track: Callable[[Json, int], None] = lambda values, steps: None  # takes figures, and the lesson's steps so far
    scored: dict[Hashable, list[float]] = field(default_factory=dict)
    checkpoints: int = 0  # in each lesson

    def give_lesson(
        self, saved: SavedAgent, opening: np.ndarray, revise: int | None, seed: int, score_seed: int
    ) -> LessonResult:
        """A known game goes on from its draft, and gets the new policy only if that wins a trial."""
        manifest = saved.manifest
        held = revise if revise is not None and saved.can_hold_back(revise) else None
        agent = saved.restore() if held is None else saved.restore_draft(held)
        family = () if revise is None else tuple(manifest.members(manifest.history(revise).family))
        earlier = 0 if revise is None else manifest.experience_of(revise).steps
        checkpoints = Checkpoints(self.checkpoints, self.config.learn_steps)
        result = self.teach(agent, opening, revise, seed, family, earlier, checkpoints)
        if result.outcome == "new" or result.task != revise:
            manifest.experience[result.task] = Experience()
        experience = manifest.experience[result.task]
        experience.steps = experience.tried_at = experience.steps + result.learn_steps
        if result.task == held and result.outcome == "replaced":
            saved.keep_draft(agent, held)
            if self._try_draft(saved, result, derive(seed, "trial")) == "won":
                held = None
            else:
                result.outcome = "kept"
        saved.keep(agent, but_for=held)
        result.scores = self.score(saved, result.task, score_seed)
        result.checkpoints = self._score_checkpoints(checkpoints, result, score_seed)
        experience.note_score(result.scores)
        label = Label(
            game=self.game, score=fmean(result.scores), episodes=len(result.scores), learn_steps=result.learn_steps
        )
        result.overwrote = saved.label(Learned(result.task, result.outcome), label)
        return result

    def _score_checkpoints(self, checkpoints: Checkpoints, result: LessonResult, seed: int) -> list[Checkpoint]:
        """On the episode seeds of the lesson's own score, which also stands for any point that it never reached."""
        if not checkpoints.steps:
            return []
        if not checkpoints.is_exposed:
            log.warning("This lesson has no checkpoints and no forward_transfer: it never called `request.expose`.")
            return []
        actors = checkpoints.actors(game_actions(self.game))
        scores = [self._play_by(actor, result.full_screen, seed, self.config.episodes, ignore) for actor in actors]
        scores += [result.scores] * (len(checkpoints.steps) - len(scores))
        return [Checkpoint(steps=steps, scores=each) for steps, each in zip(checkpoints.steps, scores, strict=True)]

    def _try_draft(self, saved: SavedAgent, result: LessonResult, seed: int) -> Verdict:
        """Its steps count among the lesson's probes. It takes the place of any trial that a loop had begun."""
        task = result.task
        experience = saved.manifest.experience[task]
        trial = Trial()
        steps: list[int] = []
        sides = (saved.restore(), trial.stored), (saved.restore_draft(task), trial.challenger)
        for look in LOOKS:
            for side, (agent, scores) in enumerate(sides):
                actor = partial(agent.actor, task)
                episodes = look - len(scores)
                scores += self._play_by(actor, agent.full_screen, derive(seed, look, side), episodes, steps.append)
            is_spent = look >= TRIAL_SCORINGS * self.config.episodes and sum(steps) >= result.learn_steps
            if verdict := trial.verdict(experience.trials_lost, must_end=is_spent):
                break
        assert verdict is not None
        experience.note_trial(trial, verdict)
        saved.drop_contender(task)
        result.probe_steps += sum(steps)
        means = {"trial_stored": fmean(trial.stored), "trial_challenger": fmean(trial.challenger)}
        result.diagnostics.append({"steps": result.learn_steps, "trial_episodes": trial.episodes} | means)
        return verdict

    def teach(
        self,
        agent: Agent,
        opening: np.ndarray,
        revise: int | None,
        seed: int,
        family: tuple[int, ...] = (),
        experience: int = 0,
        checkpoints: Checkpoints | None = None,
    ) -> LessonResult:
        budget, threads, protocol = self.config.learn_steps, self.config.threads, self.config.protocol
        capture = self.config.capture
        max_frames = self.config.max_frames
        delay = self.config.delay
        # Atari-100k counts every step that informs the agent, so it has no probes.
        probes = MAX_PROBES * (protocol == "dell")
        probe = Probe(self.game, derive(seed, "probe"), threads, agent.full_screen, probes, capture, max_frames, delay)
        diagnostics: list[Json] = []

        def progress(values: Json) -> None:
            diagnostics.append(_loggable({"steps": env.steps} | dict(values)))
            self.track({key: each for key, each in diagnostics[-1].items() if key != "steps"}, env.steps)

        def advance(steps: float) -> None:
            if checkpoints:
                checkpoints.take_due(env.recorded)
            self.advance(steps)

        def on_point(point: CurvePoint) -> None:
            speed = point.steps / (time.perf_counter() - started - probe.seconds)
            self.track({"score_while_learning": point.score, "steps_per_second": speed}, point.steps)

        with (
            peak_memory() as peak,
            closing(
                StepBudget(
                    self.game,
                    agent.num_envs,
                    threads,
                    max_frames,
                    full_screen=agent.full_screen,
                    protocol=protocol,
                    capture=capture,
                    delay=delay,
                )
            ) as env,
        ):
            env.start(budget, derive(seed, "emulator"), advance, on_point)
            request = LearnRequest(
                env=env,
                budget=budget,
                seed=derive(seed, "learner"),
                actions=game_actions(self.game),
                experience=experience,
                hints=self.hints,
                progress=progress,
                expose=checkpoints.expose if checkpoints else ignore,
                probe=probe if probe.limit else None,
                threads=threads,
            )
            started = time.perf_counter()
            with compute.seeded(request.seed):
                learned = agent.learn(
                    Lesson(request=request, opening=opening, revise=revise, family=family, probe=probe)
                )
            seconds, peak_mb = time.perf_counter() - started - probe.seconds, peak()
        release_freed_memory()
        env.mark()
        self.advance(budget - env.steps)
        return LessonResult(
            task=learned.task,
            outcome=learned.outcome,
            learn_steps=env.steps,
            learn_seconds=seconds,
            probe_steps=probe.steps,
            peak_mb=peak_mb,
            curve=env.curve,
            diagnostics=diagnostics,
            full_screen=agent.full_screen,
        )

    def score(self, saved: SavedAgent, task: int, seed: int) -> list[float]:
        """Equal tensors, task and seed give equal scores, so they are played only once."""
        if (key := (saved.policy_hash(task), task, seed)) not in self.scored:
            self.scored[key] = self.play(saved, task, seed, self.config.episodes)
        return self.scored[key]

    def play(
        self, saved: SavedAgent, task: int, seed: int, episodes: int, advance: Callable[[int], None] = ignore
    ) -> list[float]:
        agent = saved.restore()
        scores = self._play_by(partial(agent.actor, task), agent.full_screen, seed, episodes, advance)
        saved.check_frozen(agent)
        return scores

    def _play_by(
        self, actor: Callable[[int], Actor], full_screen: bool, seed: int, episodes: int, advance: Callable[[int], None]
    ) -> list[float]:
        with compute.seeded(seed):
            return play(
                self.game,
                actor(derive(seed, "actor")),
                episodes,
                seed,
                self.config.threads,
                self.config.max_frames,
                full_screen=full_screen,
                advance=advance,
                protocol=self.config.protocol,
                capture=self.config.capture,
                delay=self.config.delay,
            )


def _loggable(value: Any) -> Any:
    """What training loops log, as JSON. A number that is not finite becomes null."""
    if isinstance(value, Tensor | np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _loggable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_loggable, value)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)
