"""What an agent on disk can show: its play, what it makes of a screenshot, and what it holds."""

import functools
import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean

from dellcli.agent.loop import DeployedAgent
from dellcli.agent.repertoire import StoredRepertoire
from dellcli.agent.saved import SavedAgent
from dellcli.agent.screenshots import identify_pictures, read_pictures
from dellcli.agent.video import VideoWriter, draw_percept
from dellcli.envs.console import open_console
from dellcli.envs.installed import find_game
from dellcli.envs.play import play, watch_opening
from dellcli.envs.screen import to_frame
from dellcli.errors import DellError
from dellcli.runtime import compute, cores
from dellcli.runtime.seeds import derive
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)


def play_game(
    folder: Path,
    game: str,
    *,
    episodes: int = 3,
    seed: int = 0,
    video: Path | None = None,
    explain: bool = False,
    device: str = "cpu",
) -> Json:
    """Identify and score as the benchmark does. A video shows one more episode, with its own score."""
    if explain and not video:
        raise DellError("--explain draws into a video. Name one with --video FILE.")
    game, saved = find_game(game).name, SavedAgent.load(folder, compute.choose_device(device, heavy=False))
    with ExitStack() as stack:
        writer = stack.enter_context(VideoWriter.open(video, panels=1 + explain)) if video else None
        stack.enter_context(compute.torch_threads(1))
        stack.enter_context(compute.seeded(seed))
        identity = saved.agent.identify(watch_opening(game, derive(seed, "opening")))
        if identity.task is None:
            raise DellError(f"The agent in {folder} has learned nothing yet.")
        if not identity.known:
            log.warning("The agent does not know this game, and plays the nearest that it does.")
        actor = saved.agent.actor(identity.task, derive(seed, "actor"))
        scores = play(
            game,
            actor,
            episodes,
            derive(seed, "score"),
            cores.choose_threads(None),
            full_screen=saved.agent.full_screen,
        )
        recorded = _record(saved, game, seed, writer, explain) if writer else None
    verdict = {"task": identity.task, "label": saved.game_of(identity.task), "known": identity.known}
    return files.document(
        "play", verdict | {"game": game, "scores": scores, "mean": fmean(scores), "video_score": recorded}
    )


def _record(saved: SavedAgent, game: str, seed: int, writer: VideoWriter, explain: bool) -> float:
    agent = DeployedAgent(StoredRepertoire(saved), seed, joystick=True)
    explainer = functools.cache(lambda task: None if task is None else saved.agent.explain(task))
    with closing(open_console(game, derive(seed, "video"))) as console:
        while not console.over:
            console.step(agent(console.grey))
            panels, notes = [console.screen], [f"score {console.score:.0f}"]
            if explain:
                seen = console.grey if saved.agent.full_screen else to_frame(console.grey)
                percept = perceive(seen) if (perceive := explainer(agent.task)) else None
                panels.append(draw_percept(seen, percept))
                notes += [] if percept is None else ["player in sight" if percept.player else "no player in sight"]
            doubt = "" if agent.known else " (unsure)"
            writer.add(panels, f"task {agent.task}: {agent.game}{doubt}", ", ".join(notes))
        return console.score


def identify_images(folder: Path, images: Sequence[Path]) -> Json:
    saved = SavedAgent.load(folder)
    if not saved.agent.identifies:
        raise DellError(f"The agent in {folder} has no mapper, so it cannot tell games apart.")
    results = []
    for path in images:
        identity = identify_pictures(saved.agent, read_pictures(path))
        nearest = saved.game_of(identity.task)
        results.append(
            {"image": str(path), "game": nearest if identity.known else "unknown", "nearest": nearest}
            | {"task": identity.task, "confidence": identity.confidence}
        )
    return files.document("identification", {"images": results})


def describe_agent(folder: Path) -> Json:
    saved = SavedAgent.load(folder)
    tasks = [{"task": task} | label.model_dump() for task, label in saved.manifest.tasks.items()]
    return files.document(
        "agent-info", {"system": saved.manifest.system.model_dump(), "tasks": tasks} | saved.sizes().model_dump()
    )
