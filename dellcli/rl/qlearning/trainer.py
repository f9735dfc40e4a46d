"""Learning one game step by step, in a loop that somebody else drives."""

from collections import deque
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np
import torch
from gymnasium.vector import VectorEnv
from torch import Tensor

from dellcli.envs.division import Division, divide
from dellcli.errors import DellError
from dellcli.interfaces import Json, Tensors, ignore
from dellcli.rl.actions import action_mask
from dellcli.rl.decision import Decision
from dellcli.rl.inputs.perception import Perception, calibration_of
from dellcli.rl.inputs.streams import ArrayStream
from dellcli.rl.networks.network import Network, NetworkKind
from dellcli.rl.options import ReplayOptions
from dellcli.rl.player.exploration import decisions_in_a_beat
from dellcli.rl.player.inputs import Restoring
from dellcli.rl.player.policy import HOLD
from dellcli.rl.policy import store_policy
from dellcli.rl.qlearning.algorithm import QLearning
from dellcli.rl.qlearning.explorer import Explorer, Start, Transition, side_by_side
from dellcli.rl.qlearning.fitting import fit_to_game, read_as_before, with_coding
from dellcli.rl.qlearning.replay import SEGMENT, Replay
from dellcli.rl.qlearning.rounds import Rounds
from dellcli.rl.qlearning.schedule import EXPLORING_SHARE, USUAL, LessonSchedule
from dellcli.rl.rollout import Play, Recording, wander, warm_up_length

WARM_UP = 4096  # steps, summed over the environments
FEWEST_WARM_UP = 3  # in each: the first update needs two states, each with its motion
CHECKS = 3  # at most, of the calibration. Each takes as many decisions as the warm-up did
ROUND = 256  # steps between updates, summed over the environments
REPORTS = 10
LATEST_EPISODES = 8


class Trainer:
    """Q-learning that is driven step by step. `ReplayLearner.trainer` makes one.

    Call `act` with N frames, step the environments, and call `observe` with what followed.

    It plays at random until it is `warmed_up`, which gives it `fitted`, a `replay` and an untrained `network`. It then
    learns, by the algorithm that is given to `start` or else by a plain one. A frame that follows the end of an
    episode must be the first of the next.
    """

    fitted: Tensors
    network: Network
    replay: Replay

    def __init__(
        self,
        options: ReplayOptions,
        perception: Perception,
        kind: NetworkKind,
        *,
        actions: tuple[int, ...],
        envs: int = 1,
        budget: int | None = None,
        seed: int = 0,
        initial: Tensors | None = None,
        lesson: int = 0,
        progress: Callable[[Json], None] = ignore,
        threads: int = 1,
        experience: int = 0,
        is_same_game: bool = False,
    ) -> None:
        """`initial` is a policy whose calibration is kept if it fits this game. `lesson` is the network's.

        With `experience`, the steps that `initial` has had, it goes on from that point of the schedules, and reads the
        game as `initial` does. Unless it `is_same_game` for certain, the first steps then show whether that still fits.
        """
        self.options = options
        self.perception = perception
        self.kind = kind
        self.legal = actions
        self.envs = envs
        self.budget = budget
        self.seed = seed
        self.initial = initial
        self.lesson = lesson
        self.progress = progress
        self.threads = threads
        self.goes_on = experience > 0

        self.decisions = 0  # in each environment
        self.warmed_up = False
        self._due = (USUAL if budget is None else budget) // (envs * options.repeat)
        self._schedule = self._schedule_after(experience)
        self._is_same_game = is_same_game
        self._window_length = warm_up_length(WARM_UP // (envs * options.repeat), self._due, FEWEST_WARM_UP)
        self._round_length = max(ROUND // (envs * options.repeat), 1)
        # A policy that knows the scale of its inputs needs only enough of them for a first update.
        self._is_standardised = self.goes_on and initial is not None and "centre" in initial
        soonest = min(max(self._round_length, FEWEST_WARM_UP), self._window_length)
        self._warm_up_length = soonest if self._is_standardised else self._window_length
        self._window = Recording(self._warm_up_length)  # what the game is next fitted to, or its fit checked on
        self._fits_left = 1
        self._rng = np.random.default_rng(seed)
        self._start: Start | None = None  # where the explorer took over, until it has played on
        self._round_began: int | None = None
        self._stalled = 0.0  # the share of the environments
        self._rounds: Rounds | None = None
        self._actions = np.zeros(envs, np.int64)
        self._lives = np.zeros(envs, int)
        self._held: Decision | None = None
        self._points = 0.0  # since the warm-up
        self._running = np.zeros(envs)  # the points of each episode that is under way
        self.scores: deque[float] = deque(maxlen=LATEST_EPISODES)  # without the points that a warm-up earned
        self._reports = 0

    @property
    def steps(self) -> int:
        """Summed over the environments."""
        return self.decisions * self.envs * self.options.repeat

    @property
    def done(self) -> bool:
        """Whether the budget is spent."""
        return self.budget is not None and self.decisions + self._is_complete() >= self._due

    @property
    def inputs(self) -> Restoring:
        """What reads the frames, once it has warmed up."""
        return self._explorer.inputs

    @torch.no_grad()
    def act(self, frames: np.ndarray, taken: np.ndarray | None = None) -> np.ndarray:
        """uint8 (N, H, W) -> joystick actions, (N,). It learns from `taken` in place of its own, if they are given."""
        self.see(frames)
        if self._held is None:
            if self.warmed_up:
                self._rounds_now()
            self._actions = self._decide() if taken is None else np.array(taken, np.int64)
            self._held = Decision(self._actions, self.options.repeat, self._lives)
        return self._actions.copy()

    def observe(self, rewards: Any, terminated: Any, truncated: Any, lives: Any = 0) -> None:
        """What the last actions led to: (N,) each, or single values for one environment. Rewards are raw."""
        if self._held is None or self._is_complete():
            raise DellError("Call `act` before each `observe`.")
        self._held.add(*(np.broadcast_to(each, self.envs) for each in (rewards, terminated, truncated, lives)))
        self._lives = self._held.lives

    @torch.no_grad()
    def see(self, frames: np.ndarray) -> None:
        """Take in the frames that a decision led to. `act` does this itself."""
        if self._held is None or not self._is_complete():
            return
        if frames.ndim != 3 or len(frames) != self.envs:
            raise DellError(f"The trainer needs {self.envs} grey frames, (N, H, W), and got {frames.shape}.")
        decision = self._held
        self._held = None
        self._start = None
        if self.warmed_up:
            self._remember(self._explorer.see(decision, frames))
        else:
            self.decisions += 1
        if self._fits_left:
            self._window.add(decision, frames, self.decisions == 1)
        if self._window.count == self._window.length:
            self._end_window()
            self._explore_from(frames, decision)

    def finish_in_workers(self, env: VectorEnv) -> bool:
        """Call this after each `see`. Returns whether it spent the rest of the budget there and then.

        It can once the fit to the game is final, if the environments, the encoder's stream and the network can all
        play in workers. The result is the same as step by step.
        """
        start = self._start
        if start is None or self._fits_left or self.budget is None or self.done or not self._is_portable():
            return False
        division = divide(env, partial(Explorer, start))
        if division is None:
            return False
        with closing(division):
            self._play_divided(division)
        return True

    def start(self, algorithm: QLearning) -> None:
        """After the warm-up, and before the next `act`."""
        algorithm.schedule = self._schedule
        self._rounds = Rounds(algorithm, self.kind, background=self.threads > 1)

    @property
    def algorithm(self) -> QLearning:
        """It is at rest until the next `act`."""
        rounds = self._started()
        rounds.wait()
        return rounds.algorithm

    def policy(self) -> Tensors:
        """What it has learned so far, as it is stored and played."""
        return store_policy(self.fitted | self.algorithm.averaged.stored() | self.kind.tag())

    def checkpoint(self) -> Tensors | None:
        """Its policy so far, for a request's `expose`."""
        return self.policy() | {"lesson": torch.tensor(self.lesson)} if self.warmed_up else None

    def report(self) -> None:
        """Pass on what the algorithm and its strategies have logged."""
        if logged := self.algorithm.take_log():
            self.progress({"steps": self.steps} | logged)

    def _is_complete(self) -> bool:
        return self._held is not None and not self._held.steps_left

    def _started(self) -> Rounds:
        if not self.warmed_up:
            raise DellError("The trainer is still playing at random, and has learned nothing yet.")
        if self._rounds is None:
            self.start(QLearning(self.network, self.options, self.fitted, self.seed))
        assert self._rounds is not None
        return self._rounds

    def _schedule_after(self, experience: int) -> LessonSchedule:
        end = experience + self._due * self.envs * self.options.repeat
        return LessonSchedule(self.options, experience, end, is_practice=self.budget is None and experience > 0)

    def _end_window(self) -> None:
        play = self._window.play()
        self._window = Recording(self._window_length)
        self._fits_left -= 1
        if not self.warmed_up:
            self._fit(play)
        elif self.goes_on:
            self._check_earlier_fit(play)
        else:
            self._check_fit(play)

    def _fit(self, play: Play) -> None:
        fit = read_as_before if self.goes_on else fit_to_game
        self.fitted, codes = fit(self.perception, self.kind.cls, play, self.initial)
        room = max(self.options.replay_mb * 10**6 // codes[0].numel(), 2)
        self.replay = Replay(self.envs, codes.shape[2], room if self.budget is None else min(self._due, room))
        mask = action_mask(self.legal)
        self.network = self.kind.make(self.fitted, self.options.hidden, mask, self.lesson)
        self.network.move_to(self.kind.device)
        self._begin_replay(play, codes)
        if self._is_standardised:
            self.network.normalise_as(self.fitted | {"mask": mask})
        self._chance = float(play.points.mean())
        self.warmed_up = True
        if calibration_of(self.fitted):
            self._fits_left = int(not self._is_same_game) if self.goes_on else self._checks()

    def _checks(self) -> int:
        """As many as fit in while the play is still mostly random."""
        exploring = int(EXPLORING_SHARE * min(self._due, USUAL // (self.envs * self.options.repeat)))
        return min(CHECKS, max(exploring // self._window_length - 1, 0))

    def _check_fit(self, play: Play) -> None:
        old = calibration_of(self.fitted)
        new = self.perception.encoder.recalibrate(play.frames, play.actions, old)
        if new is old:
            self._fits_left = 0
        elif new is not None:
            self._refit(play, new)

    def _check_earlier_fit(self, play: Play) -> None:
        """If the encoder knows a better calibration, and would not choose the earlier again, all experience is void.

        Doubt is not enough, since a policy's own play shows the player less clearly than random play does.
        """
        encoder = self.perception.encoder
        old = calibration_of(self.fitted)
        better = encoder.recalibrate(play.frames, play.actions, old)
        if better is old or better is None:
            return
        new = encoder.calibrate(play.frames, play.actions, old)
        if new is not old:
            self._refit(play, new)
            self.goes_on = False
            self._fits_left = self._checks()
            self._schedule = self.algorithm.schedule = self._schedule_after(0)
            self.algorithm.optimiser.anchor.clear()

    def _refit(self, play: Play, calibration: Tensors) -> None:
        """Another calibration gives the inputs another meaning, so the replay starts again from these frames."""
        algorithm = self.algorithm
        fitted, codes = with_coding(self.kind.cls, play, *self.perception.fit_calibrated(play, calibration), None)
        self.fitted |= fitted  # in place, since the algorithm holds it too
        for name in self.fitted.keys() - fitted.keys():
            del self.fitted[name]
        self._begin_replay(play, codes)
        algorithm.averaged.normalise_as(self.network.normalisation())
        self._started().catch_up()
        self.progress({"steps": self.steps, "recalibrated": 1})

    def _begin_replay(self, play: Play, codes: Tensor) -> None:
        calibration = calibration_of(self.fitted)
        tempo = self.perception.encoder.tempo(calibration) if calibration else 1
        self.fitted[HOLD] = torch.tensor(max(tempo // self.options.repeat, 1), dtype=torch.int16)
        self.replay.added = 0
        for step in zip(codes, play.actions[1:], play.points[1:], play.terminated[1:], play.truncated[1:], strict=True):
            self.replay.add(*step)
        self.network.standardise(codes.flatten(0, 1))

    def _explore_from(self, frames: np.ndarray, last: Decision) -> None:
        self._start = Start(
            inputs=partial(self.perception.array_stream, self.fitted),
            encode=self.kind.coder(self.fitted),
            frames=frames,
            last=last,
            decisions=self.decisions,
            legal=self.legal,
            repeat=self.options.repeat,
            hold=int(self.fitted[HOLD]),
            seed=self.seed,
        )
        self._explorer = Explorer(self._start, list(range(self.envs)))

    def _is_portable(self) -> bool:
        return self.kind.is_portable and not isinstance(self.perception.array_stream(self.fitted), ArrayStream)

    def _play_divided(self, division: Division) -> None:
        """The workers are always one round ahead with their orders."""
        rounds = self._rounds_now()
        sent = min(self.decisions + self._left_of_round(), self._due)
        division.send((sent - self.decisions) * self.options.repeat, rounds.present)
        while not self.done:
            self._rounds_now()
            if following := min(self._round_length, self._due - sent):
                division.send(following * self.options.repeat, rounds.following)
                sent += following
            for transition in side_by_side(division.receive()):
                self._remember(transition)

    def _remember(self, transition: Transition) -> None:
        *kept, reset, stalled = transition
        self.replay.add(*map(torch.from_numpy, kept))
        self.decisions += 1
        self._running += transition.points
        self.scores.extend(self._running[reset].tolist())
        self._running[reset] = 0
        self._stalled = float(stalled.mean())
        self._points += float(transition.points.mean())

    def _decide(self) -> np.ndarray:
        if self.warmed_up:
            return self._explorer.decide(self._started().present)
        if self.decisions % decisions_in_a_beat(self.options.repeat):
            return self._actions
        return wander(torch.tensor(self.legal), torch.from_numpy(self._actions), self.decisions == 0).numpy()

    def _left_of_round(self) -> int:
        return self._round_length - (self.decisions - self._warm_up_length) % self._round_length

    def _rounds_now(self) -> Rounds:
        """With a new round begun, if one is due."""
        rounds = self._started()
        if self._left_of_round() == self._round_length and self._round_began != self.decisions:
            self._round_began = self.decisions
            self._begin_round(rounds)
        return rounds

    def _begin_round(self, rounds: Rounds) -> None:
        count = max(self.options.replay_ratio * self._round_length * self.envs // SEGMENT, 1)
        segments = self.replay.sample(count, SEGMENT, self._rng)
        rounds.wait()
        if (due := self.decisions * REPORTS // self._due) > self._reports:
            self._reports = due
            self.report()
        share = self._schedule.share(self.steps)
        epsilon = self._exploration_rate(share, rounds.algorithm.warm)
        rounds.algorithm.log(epsilon=epsilon, stalled=self._stalled)
        rounds.begin(segments, share, epsilon)

    def _exploration_rate(self, share: float, warm: bool) -> float:
        """A warm network is trusted for as long as the warm-up lasted, and then while it earns more than that did."""
        played = self.decisions - self._warm_up_length
        if warm and (played < self._warm_up_length or self._points / played > self._chance):
            return self.options.epsilon
        return self._schedule.epsilon(share)
