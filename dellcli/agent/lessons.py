"""Teaching an agent on disk one more game."""

from pathlib import Path
from statistics import fmean
from typing import Any

from dellcli import compute, files, workfolder
from dellcli.agent import store
from dellcli.agent.blueprint import Blueprint, check_overlap
from dellcli.agent.choice import Setup, set_up, with_budget
from dellcli.agent.saved import Label, SavedAgent, agent_folder
from dellcli.agent.teaching import OPENING_STEPS, Course, teach
from dellcli.atari.games import find_game
from dellcli.atari.play import play, watch
from dellcli.errors import DellError
from dellcli.files import Json
from dellcli.progress import progress_bar
from dellcli.registry.catalogue import catalogue
from dellcli.seeds import derive

BUDGET = ("learn_steps", "episodes", "device", "threads")


def give_lesson(saved: SavedAgent, game: str, setup: Setup, seed: int) -> Json:
    """Teach, score and label. The labels say whether the game is known, as the user has named it."""
    known = [task for task, label in saved.manifest.tasks.items() if label.game == game]
    course = Course(
        game=game,
        budget=setup.learn_steps,
        seed=seed,
        threads=setup.threads,
        opening=watch(game, OPENING_STEPS, derive(seed, "opening"))[0],
        revise=max(known, default=None),
    )
    with (
        compute.torch_threads(setup.torch_threads),
        progress_bar(f"Learning {game}", course.budget) as advance,
    ):
        learned, lesson = teach(saved.agent, course, advance)
        with compute.seeded(seed):
            actor = saved.agent.actor(learned.task, derive(seed, "actor"))
            scores = play(game, actor, setup.episodes, derive(seed, "score"), setup.threads)
    saved.label(learned, Label(game=game, score=fmean(scores), episodes=len(scores), learn_steps=course.budget))
    return lesson | {"game": game, "task": learned.task, "scores": scores}


def learn_game(folder: Path, game: str, *, seed: int = 0, allow_overlap: bool = False, **choices: Any) -> Json:
    """Create the agent in `folder`, or teach the one there. `choices` are those of `set_up`."""
    game, folder = find_game(game).name, agent_folder(folder)
    exists = (folder / store.MANIFEST).exists()
    if not exists and any(not path.match(store.STORED) for path in files.contents(folder)):
        holds = "an unfinished run" if (folder / workfolder.CONFIG).exists() else "no agent"
        raise DellError(f"{folder} is not empty and holds {holds}. Choose another folder.")
    if not exists:
        _check(set_up(**choices), game, allow_overlap)  # before a folder is made
    with files.locked(folder):
        if (folder / store.MANIFEST).exists():
            setup = _setup_of(folder, choices)
            _check(setup, game, allow_overlap)
            saved = SavedAgent.load(folder, setup.device)
        else:
            setup = set_up(**choices)
            saved = SavedAgent.create(setup.blueprint, seed, setup.device, setup.threads)
        check_overlap(saved.manifest.exposure, [game], allow_overlap)
        lesson = give_lesson(saved, game, setup, derive(seed, "lesson", saved.manifest.lessons))
        saved.save(folder)
    return files.document("lesson", lesson | saved.sizes())


def _check(setup: Setup, game: str, allow_overlap: bool) -> None:
    setup.blueprint.check_room(1, setup.learn_steps)
    if setup.blueprint.weights:
        check_overlap(setup.blueprint.exposure, [game], allow_overlap)


def _setup_of(folder: Path, choices: Json) -> Setup:
    """An agent keeps the components that it was made with. Repeating the flags that made it is no change."""
    manifest = SavedAgent.load(folder).manifest
    if manifest.log:
        raise DellError(f"{folder} belongs to an unfinished benchmark run. Finish that first.")
    budget = {name: choices[name] for name in BUDGET if name in choices}
    if any(value for name, value in choices.items() if name not in (*BUDGET, "preset")):
        method: Json = {"method": choices.get("method") or manifest.system.method}
        asked = set_up(**choices | method).blueprint.system
        if found := list(workfolder.differences(manifest.system.model_dump(), asked.model_dump())):
            raise DellError(f"The agent in {folder} keeps the components it was made with: {'; '.join(found[:3])}.")
    return with_budget(Blueprint(manifest.system, None, catalogue().preset(choices.get("preset", "default"))), **budget)
