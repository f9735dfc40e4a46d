"""Everything about a stream that can be decided, and refused, before it starts."""

from dataclasses import dataclass
from pathlib import Path

from dellcli.agent.learning import FEWEST_STEPS
from dellcli.benchmark.config import RunConfig, check_resumable, draft_run
from dellcli.benchmark.estimate import estimate_stream_seconds
from dellcli.benchmark.rehearsal import rehearse, unfitted_agent
from dellcli.benchmark.stream.records import PROTOCOL_VERSION
from dellcli.config import StreamFlags
from dellcli.envs.environment import ACTIONS, FRAME_SKIP
from dellcli.envs.games import AtariGame
from dellcli.envs.installed import find_game
from dellcli.errors import DellError
from dellcli.interfaces import StepwiseRequest
from dellcli.storage import workfolder
from dellcli.storage.files import Json

COMMAND = "bench --stream"
NOT_IN_A_STREAM = {
    "switch": "the agent decides by itself when to learn",
    "episodes": "nothing is scored apart from the play",
    "episode_steps": "episodes are played whole",
    "matrix": "nothing is scored apart from the play",
    "baseline": "nothing is scored apart from the play",
    "hints": "the agent is told nothing",
    "transfer": "only a game that looks like a known one starts from its policy",
    "track": "it logs nothing to TensorBoard",
}


@dataclass(frozen=True, kw_only=True)
class StreamConfig:
    run: RunConfig  # for the agent, its budget and the schedule
    visit_steps: int
    delay: int

    @property
    def config(self) -> Json:
        """As the report and the output folder record it."""
        shared = {key: each for key, each in self.run.config.items() if key not in NOT_IN_A_STREAM}
        return shared | {"protocol_version": PROTOCOL_VERSION, "visit_steps": self.visit_steps, "delay": self.delay}

    @property
    def folder(self) -> Path:
        return self.run.out or workfolder.default_folder(f"stream-{self.run.label}", self.config)

    @property
    def estimated_minutes(self) -> float:
        run = self.run
        names, visits = run.schedule.names, run.schedule.sessions
        learned = sum(min(run.training.learn_steps, visits.count(game) * self.visit_steps) for game in names)
        seconds = estimate_stream_seconds(
            run.training, names, steps=len(visits) * self.visit_steps, learned=learned, minima=run.references is None
        )
        return seconds / 60


def configure_stream(flags: StreamFlags) -> StreamConfig:
    for name, reason in NOT_IN_A_STREAM.items():
        if getattr(flags, name):
            raise DellError(f"--{name.replace('_', '-')} has no use with --stream, where {reason}.")
    run = draft_run(flags)
    if run.training.learn_steps < FEWEST_STEPS:
        raise DellError(f"--learn-steps must be at least {FEWEST_STEPS} in a stream.")
    if flags.delay % FRAME_SKIP:
        for game in run.schedule.names:
            if not isinstance(find_game(game), AtariGame):
                raise DellError(f"{game} has steps and no frames, so --delay must be a multiple of {FRAME_SKIP}.")
    stream = StreamConfig(run=run, visit_steps=flags.visit_steps or run.training.learn_steps, delay=flags.delay)
    workfolder.check(stream.folder, COMMAND, stream.config)
    check_resumable(stream.folder)
    rehearse(run.training, run.schedule.names)
    request = StepwiseRequest(budget=run.training.learn_steps, seed=0, actions=tuple(range(ACTIONS)))
    unfitted_agent(run.training).open_lesson(request)
    return stream
