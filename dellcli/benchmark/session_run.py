"""The paper's kind of run: sessions that learn or are scored, and then a closing pass."""

import logging
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean

from dellcli.agent.saved import SavedAgent
from dellcli.benchmark.estimate import episode_length, estimate_seconds
from dellcli.benchmark.meanings import Need
from dellcli.benchmark.metrics import References, compute_metrics, game_results
from dellcli.benchmark.records import PROTOCOL_VERSION, Log, Report
from dellcli.benchmark.run import Run
from dellcli.benchmark.session import Harness, Rules
from dellcli.benchmark.tracking import TensorBoard, Tracker, require_tensorboard
from dellcli.runtime.progress import progress_bar
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SessionRun(Run[Log]):
    command = "bench"
    log_type = Log
    report_type = Report

    rules: Rules
    matrix: bool
    track: str | None  # it changes no result, so it is not recorded

    @property
    def config(self) -> Json:
        matrix = {"matrix": True} if self.matrix else {}
        return super().config | {"protocol_version": PROTOCOL_VERSION} | self.rules._asdict() | matrix

    @property
    def offers(self) -> set[Need]:
        repeats = len(self.schedule.sessions) > len(self.schedule.games)
        offered: dict[Need, object] = {
            "maximum": self.has_maximum,
            "baseline": self.baselines,
            "checkpoints": self.rules.checkpoints,
            "matrix": self.matrix,
            "revisit": repeats and self.rules.switch != "first",
        }
        return {need for need, is_met in offered.items() if is_met}

    def check(self) -> None:
        if self.track:
            require_tensorboard()
        self.training.check_room(len(self.schedule.games if self.rules.switch == "first" else self.schedule.sessions))

    # The work that is expected.

    @property
    def baselines(self) -> int:
        return len(self.schedule.games) - 1 if self.rules.baseline else 0

    @property
    def lessons(self) -> int:
        """Unless every session learns, each game is learned once."""
        return len(self.schedule.sessions if self.rules.switch == "always" else self.schedule.games) + self.baselines

    @property
    def scorings(self) -> int:
        alpha, beta = len(self.schedule.games), len(self.schedule.sessions)
        matrix_cells = alpha * (self.lessons + 1) if self.matrix else 0
        return beta + alpha + self.baselines + matrix_cells + self.lessons * (self.rules.scorings - 1)

    @property
    def estimated_minutes(self) -> float:
        games, sessions = self.schedule.names, len(self.schedule.sessions)
        seconds = estimate_seconds(
            self.training,
            games,
            sessions=sessions,
            lessons=self.lessons,
            scorings=self.scorings,
            probes={"auto": sessions - len(games), "score": sessions - 1}.get(self.rules.switch, 0),
            minima=self.references is None,
        )
        return seconds / 60

    def _steps_left(self, history: Log) -> int:
        learning = self.lessons * self.training.learn_steps - history.steps_learned
        done = sum(max(len(session.checkpoints), 1) for session in history.sessions) + len(history.closing)
        scorings = self.scorings - done
        return max(learning + scorings * self.training.episodes * episode_length(self.training), 1)

    # The run itself.

    def new_log(self, saved: SavedAgent) -> Log:
        return Log(identifies=saved.agent.identifies, full_screen=saved.agent.full_screen, initial_sizes=saved.sizes())

    def play(self, saved: SavedAgent, history: Log, references: References) -> None:
        def save() -> None:
            saved.manifest.log = history.model_dump()
            saved.save(self.home)

        sessions = self.schedule.sessions
        if history.sessions:
            log.info("Resuming after session %d.", len(history.sessions))
        with (
            files.locked(self.home),
            progress_bar("Benchmark", self._steps_left(history)) as advance,
            closing(TensorBoard(self.folder, history.steps_learned) if self.track else Tracker()) as tracker,
        ):
            harness = Harness(self, self.rules, saved, history, references, advance, tracker)
            if self.matrix and not history.matrix:
                history.matrix.append(harness.matrix_row(None))
            for index in range(len(history.sessions), len(sessions)):
                session = harness.session(index)
                history.sessions.append(session)
                if self.matrix and session.mode == "learn":
                    history.matrix.append(harness.matrix_row(index))
                save()
                harness.track("scores", {session.game: fmean(session.scores)})
                harness.track("sizes", session.sizes.model_dump())
                log.info(
                    "Session %d/%d: %s, %s (%s), task %d, score %.0f",
                    *(index + 1, len(sessions), session.game, session.mode, session.reason),
                    *(session.task, fmean(session.scores)),
                )
            for game in self.schedule.names[len(history.closing) :]:
                history.closing.append(harness.closing(game))
                save()
                harness.track("final_scores", {game: fmean(history.closing[-1].scores)})

    def report(self, history: Log, references: References, envelope: Json) -> Report:
        games = game_results(history, self.schedule, references)
        return Report(
            **dict(history),
            protocol_version=PROTOCOL_VERSION,
            metrics=compute_metrics(history, games, self.rules.switch),
            games=games,
            overlap=self.overlap,
            **envelope,
        )
