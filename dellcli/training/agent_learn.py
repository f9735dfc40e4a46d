"""`dell agent learn`: teaching an agent on disk a game that the user names."""

from dataclasses import replace
from pathlib import Path

from dellcli.agent.saved import SavedAgent
from dellcli.agent.set_up import with_screen_found
from dellcli.config import KINDS, AgentConfig, AgentFlags
from dellcli.envs.installed import check_delay, find_game
from dellcli.envs.play import watch_opening
from dellcli.errors import DellError
from dellcli.runtime import compute
from dellcli.runtime.progress import progress_bar
from dellcli.runtime.seeds import derive
from dellcli.storage import files, store, workfolder
from dellcli.storage.files import Json
from dellcli.storage.manifest import agent_folder
from dellcli.training.config import TrainingConfig, configure_training, with_budget
from dellcli.training.lesson import LessonResult, Teacher
from dellcli.training.new_agent import new_agent

CHOICES = (
    "method",
    *(kind for kind in KINDS if kind in AgentFlags.model_fields),
    "strategies",
    "pretrained",
    "settings",
)


def teach_named(saved: SavedAgent, game: str, config: TrainingConfig, seed: int) -> LessonResult:
    """The labels, not the mapper, say whether the game is known."""
    known = saved.manifest.task_named(game)
    config = replace(config, capture=with_screen_found(config.capture, game, saved))
    opening = watch_opening(game, derive(seed, "opening"), capture=config.capture)
    with compute.torch_threads(config.torch_threads), progress_bar(f"Learning {game}", config.learn_steps) as advance:
        return Teacher(config, game, advance=advance).give_lesson(saved, opening, known, seed, derive(seed, "score"))


def create_agent(folder: Path, flags: AgentFlags) -> Json:
    """An agent that has learned nothing, for a loop of one's own to teach."""
    config = configure_training(flags)
    with_contents = DellError(f"{folder} is not empty. Choose another folder.")
    if files.contents(folder):
        raise with_contents
    saved = new_agent(config, flags.seed)
    with files.locked(folder):
        if files.contents(folder):  # another process came first
            raise with_contents
        saved.save(folder)
    return files.document("new-agent", {"system": config.agent.model_dump()} | saved.sizes().model_dump())


def learn_game(folder: Path, game: str, flags: AgentFlags) -> Json:
    """Create the agent in `folder`, or teach the one there."""
    game, folder = find_game(game).name, agent_folder(folder)
    check_delay([game], flags.delay)
    exists = (folder / store.MANIFEST).exists()
    if not exists and any(not path.match(store.STORED) for path in files.contents(folder)):
        holds = "an unfinished run" if (folder / workfolder.CONFIG).exists() else "no agent"
        raise DellError(f"{folder} is not empty and holds {holds}. Choose another folder.")
    if not exists:  # refusals come before a folder is made
        config = configure_training(flags)
        config.check_room(1)
        config.exposure.overlap([game], flags.allow_overlap)
    with files.locked(folder):
        if exists or (folder / store.MANIFEST).exists():
            config = config_of(folder, flags)
            config.check_room(1)
            saved = SavedAgent.load(folder, config.device)
            saved.manifest.exposure = saved.manifest.exposure.plus(config.built_in_games, [])
            saved.manifest.exposure.overlap([game], flags.allow_overlap)
        else:
            saved = new_agent(config, flags.seed)
        result = teach_named(saved, game, config, derive(flags.seed, "lesson", saved.manifest.lessons))
        saved.save(folder)
    return files.document("lesson", result.model_dump() | {"game": game} | saved.sizes().model_dump())


def config_of(folder: Path, flags: AgentFlags) -> TrainingConfig:
    """An agent keeps the components that it was made with. Repeating the flags that made it is no change."""
    saved = SavedAgent.load(folder)
    manifest = saved.manifest
    if manifest.log:
        raise DellError(f"{folder} belongs to an unfinished benchmark run. Finish that first.")
    if any(getattr(flags, name) for name in CHOICES):
        asked = configure_training(flags.model_copy(update={"method": flags.method or manifest.system.method}))
        if found := list(workfolder.differences(_named(manifest.system, flags), _named(asked.agent, flags))):
            raise DellError(f"The agent in {folder} keeps the components it was made with: {'; '.join(found[:3])}.")
        if flags.pretrained and asked.weights and asked.weights.encoder_hash() != saved.encoder_hash():
            raise DellError(
                f"The agent in {folder} keeps the weights it was made with, which are not {flags.pretrained}'s."
            )
    return with_budget(manifest.system, None, flags)


def _named(system: AgentConfig, flags: AgentFlags) -> Json:
    """Only what the flags speak of, since a default may have changed since the agent was made."""
    named: Json = {"method": system.method}
    parts = {part.kind: part.name for part in system.components()}
    named |= {kind: parts.get(kind) for kind in KINDS if getattr(flags, kind, None)}
    named["strategies"] = [each.name for each in system.strategies if each.name in flags.strategies]
    return named | {key: system.option(key) for key in flags.settings or {}}
