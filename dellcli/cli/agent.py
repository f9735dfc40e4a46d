"""`dell agent`."""

from pathlib import Path
from statistics import fmean
from typing import Any

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.config import AgentFlags
from dellcli.reporting.table import Table
from dellcli.storage.files import Json

folder = click.argument("folder", type=flags.PATH)
OUTCOMES = {
    "new": "learned as task",
    "replaced": "has a new policy in task",
    "kept": "keeps its earlier policy, which the new one has not beaten, in task",
}

TASK_COLUMNS = {
    "task": "Task",
    "game": "Game",
    "score": "Score",
    "episodes": "Episodes",
    "learn_steps": "Steps in its last lesson",
    "experience": "Experience in steps",
}
BOX = "LEFT,TOP,RIGHT,BOTTOM"
CONSOLE = {
    "window": ("TITLE", flags.by_default("Play the window that has this in its title.", "none")),
    "keys": ("KEYS", flags.by_default("For up, down, left, right, fire and reset.", "Up,Down,Left,Right,space,F2")),
    "stick": ("FILE.py:FUNCTION", flags.by_default("Call this with each action, in place of keys.", "none")),
    "new-game": ("FILE.py:FUNCTION", flags.by_default("With --stick, call this to start a game.", "none")),
    "corners": ("X,Y,X,Y,X,Y,X,Y", flags.by_default("The game's, clockwise from the top left.", "it finds them")),
    "score-box": (BOX, flags.by_default("Where the score is in the picture.", "none")),
    "region": (BOX, flags.by_default("Take the picture from this part of the screen.", "none")),
    "video-device": ("NUMBER", flags.by_default("Take it from this capture card or camera.", "none")),
}


@click.group()
def agent() -> None:
    """Teach, play and inspect an agent that lives in a folder.

    \b
    Example:
      dell agent learn my-agent Gopher
    """


@agent.command()
@folder
@flags.together(flags.method, flags.components, flags.seed, flags.as_json)
def new(folder: Path, as_json: bool, **arguments: Any) -> None:
    """Create an agent that has learned nothing, for a loop of your own to teach.

    \b
    Example:
      dell agent new my-agent
    """
    from dellcli.training.agent_learn import create_agent

    created = create_agent(folder, flags.typed(AgentFlags, arguments))
    show(created, as_json, closing=f"Created {folder}. Open it with dellcli.load_agent(folder, learn=True).")


@agent.command()
@folder
@click.argument("game")
@flags.together(
    flags.method,
    flags.components,
    flags.budget,
    flags.screen,
    flags.delay,
    flags.seed,
    flags.allow_overlap,
    flags.machine,
    flags.as_json,
)
def learn(folder: Path, game: str, as_json: bool, **arguments: Any) -> None:
    """Create the agent, teach it a new game, or improve one that it knows.

    \b
    Example:
      dell agent learn my-agent SpaceInvaders
    """
    from dellcli.training.agent_learn import learn_game

    lesson = learn_game(folder, game, flags.typed(AgentFlags, arguments))
    scores = f"It scores {fmean(lesson['scores']):,.1f} over {len(lesson['scores'])} episodes."
    show(lesson, as_json, closing=f"{lesson['game']} {OUTCOMES[lesson['outcome']]} {lesson['task']}. {scores}")


@agent.command()
@folder
@click.option("--minutes", type=float, required=True, help="The time to spend. One lesson is given in any case.")
@flags.together(flags.budget, flags.screen, flags.delay, flags.seed, flags.machine, flags.registry, flags.as_json)
def practise(folder: Path, minutes: float, as_json: bool, **arguments: Any) -> None:
    """Give further lessons to the known games that are gaining most.

    \b
    Example:
      dell agent practise my-agent --minutes 30
    """
    from dellcli.training import practise

    result = practise.practise(folder, minutes, flags.typed(AgentFlags, arguments))
    rows = [[each[key] for key in ("game", "experience", "outcome", "score")] for each in result["lessons"]]
    show(result, as_json, [Table("Lessons", ["Game", "Experience in steps", "Policy", "Score"], rows)])


@agent.command()
@folder
@click.argument("game")
@click.option("--episodes", type=click.IntRange(1, 10_000), default=3, help="Episodes to score.")
@click.option("--video", type=flags.PATH, help=flags.by_default("Also record an episode, as .mp4 or .gif.", "none"))
@click.option(
    "--explain", is_flag=True, help=flags.by_default("Draw what the agent sees beside the game, in the video.", "off")
)
@flags.together(flags.screen, flags.delay, flags.seed, flags.device, flags.registry, flags.as_json)
def play(as_json: bool, **arguments: Any) -> None:
    """Recognise GAME from its pixels, and play it.

    \b
    Example:
      dell agent play my-agent SpaceInvaders --video play.mp4 --explain
    """
    from dellcli.agent.pictures.inspect import play_game

    result = play_game(**arguments)
    table = Table(
        f"Playing task {result['task']} ({result['label']})",
        ["Episode", "Score"],
        list(enumerate(result["scores"], 1)),
    )
    recorded = (
        f"\n{arguments['video']} shows one more, which scored {result['video_score']:,.0f}."
        if arguments["video"]
        else ""
    )
    show(result, as_json, [table], f"Mean: {result['mean']:,.1f}{recorded}")


@agent.command()
@folder
@flags.together(*(click.option(f"--{name}", metavar=form, help=text) for name, (form, text) in CONSOLE.items()))
@click.option("--video", type=flags.PATH, help=flags.by_default("Take the picture from this recording.", "none"))
@click.option("--patience", type=float, default=30, help="Seconds without a point, after which a game starts again.")
@click.option("--learn", is_flag=True, help=flags.by_default("Learn from the score on the screen, and save.", "off"))
@click.option(
    "--learn-steps", type=flags.COUNT, help=flags.by_default("Steps for a new game.", "100000, or what --minutes hold")
)
@click.option("--minutes", type=float, help=flags.by_default("Stop after this long.", "at Ctrl-C"))
@click.option("--episodes", type=flags.COUNT, help=flags.by_default("Stop after this many games.", "at Ctrl-C"))
@flags.episode_steps
@click.option("--record", type=flags.PATH, help=flags.by_default("A folder for what it saw and did.", "none"))
@click.option("--fit", type=flags.PATH, help=flags.by_default("Draw where it found the game, into this .png.", "none"))
@flags.together(flags.seed, flags.registry, flags.as_json)
def drive(folder: Path, as_json: bool, **arguments: Any) -> None:
    """Play a desktop emulator or another console, in real time.

    \b
    Examples:
      dell agent drive my-agent --window Stella --fit fit.png
      dell agent drive my-agent --window Stella --learn --score-box 300,440,460,470 --minutes 30
      dell agent drive my-agent --video-device 0 --stick relay.py:hold
    """
    from dellcli.driving.command import drive

    result = drive(folder, **{name: value for name, value in arguments.items() if value is not None})
    rows = [[number, each["steps"], each["score"], each["end"]] for number, each in enumerate(result["episodes"], 1)]
    tables = [Table("Games", ["Game", "Steps", "Score", "Ended by"], rows)] if rows else []
    game = result["game"] if result["known"] else "a game that it could not be sure of"
    show(
        result,
        as_json,
        tables,
        f"It played {result['steps']:,} steps of {game}, and missed {result['missed_steps']:,}.",
    )


@agent.command()
@folder
@click.argument("images", type=flags.PATH, nargs=-1, required=True)
@click.option(
    "--explain",
    type=flags.PATH,
    help=flags.by_default("Draw what the agent sees in one recording, into this .mp4 or .gif.", "none"),
)
@flags.together(flags.registry, flags.as_json)
def identify(folder: Path, images: tuple[Path, ...], explain: Path | None, as_json: bool) -> None:
    """Name the game in each screenshot, GIF or video, or say "unknown".

    \b
    Examples:
      dell agent identify my-agent screenshot.png play.mp4
      dell agent identify my-agent recording.mov --explain seen.mp4
    """
    from dellcli.agent.pictures.inspect import identify_images

    result = identify_images(folder, images, explain)
    rows = [[each["image"], each["game"], each["nearest"], each["confidence"]] for each in result["images"]]
    show(
        result,
        as_json,
        [Table("Screenshots", ["Image", "Game", "Nearest", "Confidence that it is known"], rows)],
    )


@agent.command()
@folder
@flags.together(flags.registry, flags.as_json)
def info(folder: Path, as_json: bool) -> None:
    """Show the tasks, sizes, experience and scores of an agent or an export.

    \b
    Example:
      dell agent info my-agent
    """
    from dellcli.agent.pictures.inspect import describe_agent

    result = describe_agent(folder)
    columns = [key for key in TASK_COLUMNS if all(key in task for task in result["tasks"])]
    header = [TASK_COLUMNS[key] for key in columns]
    rows = [[task[key] for key in columns] for task in result["tasks"]]
    if result.get("export"):
        kind, buffer = "export", "with its buffer"
    else:
        kind, buffer = "agent", f"buffer {result['buffer_kb']:.1f} KB"
    table = Table(f"An {kind} of the method {result['system']['method']}", header, rows)
    show(result, as_json, [table, *_over_time(result["tasks"])], f"Model {result['model_mb']:.2f} MB, {buffer}.")


def _over_time(tasks: list[Json]) -> list[Table]:
    """For the tasks that have been scored more than once."""
    rows = [
        [task["task"], task["game"], each["steps"], each["score"], each["episodes"]]
        for task in tasks
        if len(task.get("milestones", ())) > 1
        for each in task["milestones"]
    ]
    return (
        [Table("Scores over time", ["Task", "Game", "Experience in steps", "Score", "Episodes"], rows)] if rows else []
    )


@agent.command()
@folder
@click.option("--out", type=flags.PATH, required=True, help="The folder to write: an empty one, or an earlier export.")
@flags.together(flags.registry, flags.as_json)
def export(folder: Path, out: Path, as_json: bool) -> None:
    """Write an agent that recognises games and plays them without torch, timm or the emulator.

    \b
    Example:
      dell agent export my-agent --out small-agent
    """
    from dellcli.agent.export.writing import export_agent

    result = export_agent(folder, out)
    closing = f"Wrote {out}, {result['megabytes']:.1f} MB. Its model card, {result['card']}, says how to run it."
    show(result, as_json, closing=closing)
