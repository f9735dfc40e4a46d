"""What a dataset holds, in figures and as a contact sheet."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from dellcli.dataset.folder import Clip, Dataset
from dellcli.envs.environment import ACTIONS
from dellcli.envs.games import known_game, split_variant
from dellcli.envs.screen import SIZE
from dellcli.errors import DellError
from dellcli.storage import files
from dellcli.storage.files import Json

SAMPLES, COLUMNS, LABEL, GAP = 4, 4, 14, 8


def describe_dataset(root: Path) -> Json:
    dataset = Dataset.open(root)
    for _ in dataset.forked_plays():  # reading one checks it
        pass
    overlap = [
        name
        for name in dataset.games
        if (game := known_game(split_variant(name)[0])) and game.published_max is not None
    ]
    games = [_describe_game(clips) for clips in dataset.clips.values()]
    return files.document("dataset-info", {"games": games, "frames": len(dataset), "overlap": overlap})


def _describe_game(clips: list[Clip]) -> Json:
    events = []
    for clip in clips:
        rewards, actions = clip.rewards(), clip.actions()
        if (rewards is not None and rewards.max() > 1) or (actions is not None and actions.max() >= ACTIONS):
            raise DellError(f"The clip {clip.entry.name} of {clip.game.name} has rewards or actions out of range.")
        events += [] if rewards is None else [int(rewards.sum())]
    counts = {
        "clips": len(clips),
        "frames": sum(map(len, clips)),
        "forks": len(clips[0].game.forks),
        "reward_events": sum(events) if events else None,
    }
    return clips[0].game.model_dump(exclude={"folder"}) | counts


def draw_sheet(root: Path, path: Path) -> None:
    dataset, rng = Dataset.open(root), np.random.default_rng(0)
    if not dataset.games:
        raise DellError(f"{root} holds no frames to draw.")
    width, height, columns = SAMPLES * SIZE + GAP, SIZE + LABEL + GAP, min(COLUMNS, len(dataset.games))
    sheet = Image.new("L", (columns * width, -(-len(dataset.games) // columns) * height), "white")
    for n, game in enumerate(dataset.games):
        left, top = n % columns * width, n // columns * height
        ImageDraw.Draw(sheet).text((left + 2, top), game, "black", font_size=12)
        sheet.paste(
            Image.fromarray(np.hstack(list(dataset.only([game]).sample(SAMPLES, rng)[:, 0]))),
            (left, top + LABEL),
        )
    with files.replacing(path) as file:
        sheet.save(file, "PNG")
