"""What an agent on disk can show: its play, what it makes of a screenshot, and what it holds."""

import functools
import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean, mode

import numpy as np

from dellcli.agent.deployed.loop import DeployedAgent
from dellcli.agent.deployed.stored import StoredRepertoire
from dellcli.agent.export.reading import describe_export, is_export
from dellcli.agent.pictures.screenshots import identify_pictures, read_pictures
from dellcli.agent.pictures.video import VideoWriter, draw_percept
from dellcli.agent.saved import SavedAgent
from dellcli.agent.set_up import with_screen_found
from dellcli.dataset.video import decode
from dellcli.envs.capture import Capture, draw_capture
from dellcli.envs.console import open_console
from dellcli.envs.installed import check_delay, find_game
from dellcli.envs.play import play, watch_opening
from dellcli.envs.screen import to_frame, to_frames, to_grey
from dellcli.errors import DellError
from dellcli.rl.player.inputs import in_two_steps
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
    screen: str = "clean",
    delay: int = 0,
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
        check_delay([game], delay)
        whole = draw_capture(screen, seed)
        capture = with_screen_found(whole, game, saved)
        opening = watch_opening(game, derive(seed, "opening"), capture is not None, capture)
        identity = saved.identify(to_frames(opening))
        if identity.task is None:
            raise DellError(f"The agent in {folder} has learned nothing yet.")
        if not identity.known:
            log.warning("The agent does not know this game, and plays the nearest that it does.")
        trouble = _trouble_seeing(saved, identity.task, opening) if capture and identity.known else None
        if trouble:
            log.warning("The policy for %s cannot see: %s.", saved.game_of(identity.task), trouble)
        actor = saved.agent.actor(identity.task, derive(seed, "actor"))
        scores = play(
            game,
            actor,
            episodes,
            derive(seed, "score"),
            cores.choose_threads(None),
            full_screen=saved.agent.full_screen,
            capture=capture,
            delay=delay,
        )
        film = Film(saved, seed, writer, explain) if writer else None
        recorded = _record(film, game, derive(seed, "video"), whole, delay) if film else None
    verdict = {"task": identity.task, "label": saved.game_of(identity.task), "known": identity.known and not trouble}
    verdict |= {"screen": screen} if capture else {}
    verdict |= {"delay": delay} if delay else {}
    return files.document(
        "play", verdict | {"game": game, "scores": scores, "mean": fmean(scores), "video_score": recorded}
    )


def _trouble_seeing(saved: SavedAgent, task: int, opening: np.ndarray) -> str | None:
    """Only if it lasts through most of the opening, since a flash or a title can hide the game for a while."""
    if not saved.agent.full_screen:
        return None
    policy = in_two_steps(saved.agent.actor(task, 0))
    troubles = []
    for step, picture in enumerate(opening):
        policy.read(policy.restore(picture[None]), np.array([step == 0]))
        troubles.append(policy.trouble)
    return mode(troubles)


class Film:
    """An agent that is shown screens, and a video of them with its verdicts."""

    def __init__(self, saved: SavedAgent, seed: int, writer: VideoWriter, explain: bool) -> None:
        self.agent = DeployedAgent(StoredRepertoire(saved), seed, joystick=True)
        self.full_screen = saved.agent.full_screen
        self.writer = writer
        self.explain = explain
        self.explainer = functools.cache(lambda task: None if task is None else saved.agent.explain(task))

    def add(self, picture: np.ndarray, grey: np.ndarray, note: str) -> None:
        """`grey` is the same picture, as the agent gets it."""
        fit = self.agent.fit
        panels = [picture]
        notes = [note]
        if self.explain:
            found = fit.screen(grey) if fit else grey
            seen = found if self.full_screen else to_frame(found)
            percept = perceive(seen) if (perceive := self.explainer(self.agent.task)) else None
            panels.append(draw_percept(seen, percept))
            if percept:
                sight = "player in sight" if percept.player else "no player in sight"
                notes.append("cannot see" if percept.trouble or self.agent.trouble else sight)
        doubt = "" if self.agent.known else " (unsure)"
        self.writer.add(panels, f"task {self.agent.task}: {self.agent.game}{doubt}", ", ".join(notes))


def _record(film: Film, game: str, seed: int, capture: Capture | None, delay: int) -> float:
    rng = np.random.default_rng(derive(seed, "capture"))
    with closing(open_console(game, seed, delay)) as console:
        grey = capture(console.grey, rng) if capture else console.grey
        while not console.over:
            console.step(film.agent(grey))
            grey = capture(console.grey, rng) if capture else console.grey
            film.add(grey if capture else console.screen, grey, f"score {console.score:.0f}")
        return console.score


def _explain_recording(saved: SavedAgent, recording: Path, video: Path) -> None:
    """The agent watches, and its actions go nowhere."""
    box = decode.without_bars([*decode.spaced(recording, 0, None, decode.SAMPLES).values()])
    with VideoWriter.open(video, panels=2) as writer, compute.torch_threads(1):
        film = Film(saved, 0, writer, explain=True)
        film.agent.steers = False
        for number, whole in enumerate(decode.pictures(recording)):
            picture = decode.cut(whole, box)
            grey = to_grey(picture)
            film.agent(grey)
            film.add(picture, grey, f"{number / decode.FPS:.1f} s")


def identify_images(folder: Path, images: Sequence[Path], explain: Path | None = None) -> Json:
    if explain and len(images) > 1:
        raise DellError("--explain draws one recording at a time.")
    if explain and explain.resolve() == images[0].resolve():
        raise DellError(f"--explain would write over {images[0]}. Name another file.")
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
    if explain:
        _explain_recording(saved, images[0], explain)
    return files.document("identification", {"images": results})


def describe_agent(folder: Path) -> Json:
    if is_export(folder):
        return files.document("agent-info", describe_export(folder))
    saved = SavedAgent.load(folder)
    tasks = []
    for task, label in saved.manifest.tasks.items():
        experience = saved.manifest.experience_of(task)
        milestones = [each.model_dump() for each in experience.milestones]
        tasks.append({"task": task} | label.model_dump() | {"experience": experience.steps, "milestones": milestones})
    return files.document(
        "agent-info", {"system": saved.manifest.system.model_dump(), "tasks": tasks} | saved.sizes().model_dump()
    )
