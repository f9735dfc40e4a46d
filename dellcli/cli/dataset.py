"""`dell dataset`."""

from pathlib import Path
from typing import Any

import click

from dellcli.cli import flags
from dellcli.cli.output import show
from dellcli.reporting.table import Table
from dellcli.storage.files import Json

destination = click.option("--out", type=flags.PATH, required=True, help="The dataset to start or add to.")


@click.group()
def dataset() -> None:
    """Build and inspect pretraining datasets.

    \b
    Example:
      dell dataset info recorded
    """


def _show_info(result: Json, as_json: bool, closing: str = "") -> None:
    keys = ("name", "type", "clips", "frames", "reward_events", "forks", "min_reward", "max_reward")
    header = ["Game", "Type", "Clips", "Frames", "Reward events", "Forked plays", "Minimum", "Maximum"]
    overlap = ", ".join(result["overlap"])
    note = (
        f"Benchmark games, which weights trained on this cannot be scored on: {overlap}."
        if overlap
        else "It holds no benchmark game."
    )
    title = f"{len(result['games'])} games, {result['frames']:,} frames"
    show(
        result,
        as_json,
        [Table(title, header, [list(map(game.get, keys)) for game in result["games"]], note)],
        closing,
    )


@dataset.command()
@click.argument("games", nargs=-1)
@destination
@click.option("--frames", type=click.IntRange(6, 200_000), default=3600, help="For each game.")
@click.option(
    "--forks", is_flag=True, help=flags.by_default("Also store where the player is, from forks of the emulator.", "off")
)
@flags.together(flags.seed, flags.threads, flags.as_json)
def record(
    games: tuple[str, ...], out: Path, frames: int, forks: bool, seed: int, threads: int | None, as_json: bool
) -> None:
    """Record random play of GAMES. By default they are the 47 pretraining games.

    \b
    Example:
      dell dataset record Galaxian Kaboom --out recorded
    """
    from dellcli.dataset import record
    from dellcli.dataset.info import describe_dataset
    from dellcli.envs.installed import find_games
    from dellcli.runtime.cores import choose_threads

    record.record(out, find_games(games or ["pretraining"]), frames, seed, choose_threads(threads), forks)
    _show_info(describe_dataset(out), as_json)


@dataset.command()
@click.argument("folder", type=flags.PATH)
@click.option("--sheet", type=flags.PATH, help=flags.by_default("Draw a contact sheet into this PNG file.", "none"))
@flags.as_json
def info(folder: Path, sheet: Path | None, as_json: bool) -> None:
    """Validate a dataset, and say what it holds.

    \b
    Example:
      dell dataset info recorded --sheet sheet.png
    """
    from dellcli.dataset.info import describe_dataset, draw_sheet

    result = describe_dataset(folder)
    if sheet:
        draw_sheet(folder, sheet)
    _show_info(result, as_json, f"Wrote {sheet}" if sheet else "")


@dataset.command("import-video")
@click.argument("video", type=flags.PATH, required=False)
@click.option(
    "--game", help=flags.by_default("Any name: the game need not be one of the emulator's.", "none; --out needs it")
)
@click.option(
    "--score-box",
    metavar="LEFT,TOP,RIGHT,BOTTOM",
    help=flags.by_default("Round the score, in the video's own pixels.", "no rewards"),
)
@click.option(
    "--crop", metavar="LEFT,TOP,RIGHT,BOTTOM", help=flags.by_default("The game's picture.", "all but black bars")
)
@click.option("--start", help=flags.by_default("Seconds, or M:SS.", "0"))
@click.option("--end", help=flags.by_default("Seconds, or M:SS.", "the video's end"))
@click.option("--type", help=flags.by_default("The game's genre.", "the game table's"))
@click.option("--description", help=flags.by_default("A line about the game.", "the game table's"))
@click.option("--out", type=flags.PATH, help=flags.by_default("The dataset to start or add to.", "none"))
@click.option(
    "--preview", type=flags.PATH, help=flags.by_default("Draw sample frames and readings into this PNG file.", "none")
)
@click.option("--manifest", type=flags.PATH, help=flags.by_default("A YAML list of videos, in place of VIDEO.", "none"))
@click.option("--jobs", type=flags.COUNT, help=flags.by_default("A manifest's videos at a time.", "one for each core"))
@flags.as_json
def import_video(
    out: Path | None,
    preview: Path | None,
    manifest: Path | None,
    jobs: int | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Add a gameplay video to a dataset, with rewards read off the screen. --preview alone imports nothing.

    \b
    Example:
      dell dataset import-video play.mp4 --game Pong --score-box 200,0,290,45 --out videos
    """
    from dellcli.dataset.video import importing, request
    from dellcli.dataset.video.manifest import import_manifest
    from dellcli.dataset.video.preview import draw_preview
    from dellcli.errors import validate

    given = {key: value for key, value in given.items() if value is not None}
    if manifest:
        if given or preview or not out:
            raise click.UsageError("--manifest takes --out and --jobs. Each video's settings go in the file.")
        result = import_manifest(manifest, out, jobs)
        rows = [[each["video"], each["status"], each.get("frames"), each.get("error")] for each in result["videos"]]
        show(result, as_json, [Table("Videos", ["Video", "Status", "Frames", "Error"], rows)])
        raise SystemExit(any(each["status"] == "failed" for each in result["videos"]))
    if "video" not in given or not (out or preview) or (out and "game" not in given):
        raise click.UsageError("Give a VIDEO with --game and --out, or with --preview; or give a --manifest.")
    job = validate(request.VideoRequest, {"game": "unnamed"} | given, "import-video")
    result, said = (draw_preview(job, preview), [f"Wrote {preview}"]) if preview else ({}, [])
    if out:
        result = importing.import_video(job, out)
        rewards = "no rewards" if result["reward_events"] is None else f"{result['reward_events']:,} reward events"
        said.append(f"{result['game']}: {result['frames']:,} frames and {rewards}, {result['status']}.")
    show(result, as_json, closing="\n".join(said))
