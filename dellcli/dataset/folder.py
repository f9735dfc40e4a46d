"""The dataset format: a folder of clips for each game, and one meta file that lists them."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from dellcli.envs.environment import game_key, spelling_key
from dellcli.envs.forks import ForkedPlay
from dellcli.envs.games import known_game
from dellcli.envs.installed import is_exact_name
from dellcli.errors import DellError, validate
from dellcli.storage import files

META = "meta.json"
FRAME_SHAPE = (84, 84)

PlainName = Annotated[str, Field(pattern=r"^\w[\w-]*$", max_length=100)]


class ClipEntry(BaseModel):
    name: PlainName
    frames: int = Field(gt=0)
    fps: float
    source: str
    has_rewards: bool
    has_actions: bool
    video: str | None = None  # a checksum of the file that it was imported from,
    start: float | None = None  # and the second in it at which it begins


class GameEntry(BaseModel):
    name: str
    folder: PlainName
    type: str | None = None
    description: str | None = None
    min_reward: float | None = None
    max_reward: float | None = None
    clips: list[ClipEntry] = []
    forks: list[PlainName] = []  # recordings of forked play


class Meta(BaseModel):
    games: list[GameEntry] = []

    def find(self, name: str) -> GameEntry | None:
        key = game_key(new_entry(name).name)
        return next((game for game in self.games if game_key(game.name) == key), None)

    def entry(self, name: str) -> GameEntry:
        """The game's entry, added if it is new."""
        found = self.find(name)
        if found is None:
            found = new_entry(name)
            while any(game.folder == found.folder for game in self.games):
                found.folder += "_"
            self.games.append(found)
        return found


def new_entry(name: str) -> GameEntry:
    game = known_game(name)
    if game and (game.name == name or not is_exact_name(name)):  # a plugin may have a game of a like name
        return GameEntry(
            name=game.name,
            folder=game.name,
            type=game.type,
            description=game.description,
            max_reward=game.published_max,
        )
    # Only the letters and digits of a name reach the file system.
    if not 0 < len(spelling_key(name)) <= 60:
        raise DellError(f"A game's name needs 1 to 60 letters or digits, unlike '{name}'.")
    return GameEntry(name=name.strip(), folder=spelling_key(name))


def read_meta(root: Path) -> Meta:
    if not (root / META).is_file():
        raise DellError(f"{root} is not a dataset: it has no {META}. `dell dataset record` makes one.")
    return validate(Meta, files.read_document(root / META, "dataset"), root / META)


@contextmanager
def editing(root: Path) -> Iterator[Meta]:
    """Change the meta file, starting a dataset if the folder is empty. A clip exists once it is listed."""
    if not (root / META).exists() and files.contents(root):
        raise DellError(f"{root} is not empty and is not a dataset. Choose another --out.")
    with files.locked(root, wait=True):
        meta = read_meta(root) if (root / META).exists() else Meta()
        yield meta
        files.write_document(root / META, "dataset", meta.model_dump())


def array_path(root: Path, game: GameEntry, clip: str, part: str) -> Path:
    return root / game.folder / f"{clip}.{part}.npy"


def delete_clip(root: Path, game: GameEntry, clip: ClipEntry) -> None:
    """Once the meta file no longer lists it."""
    for part in ("frames", "rewards", "actions"):
        array_path(root, game, clip.name, part).unlink(missing_ok=True)


def write_array(path: Path, array: np.ndarray) -> None:
    with files.replacing(path) as file:
        np.save(file, array)


def forks_path(root: Path, game: GameEntry, name: str) -> Path:
    return root / game.folder / f"{name}.npz"


def write_forks(path: Path, play: ForkedPlay) -> None:
    """Whole screens are flat enough to shrink a hundredfold."""
    with files.replacing(path) as file:
        np.savez_compressed(file, **vars(play))


def read_forks(path: Path) -> ForkedPlay:
    try:
        with np.load(path) as arrays:
            return ForkedPlay(**arrays)
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile, zlib.error) as error:
        raise DellError(f"{path} is missing or damaged: {error}.") from None


@dataclass(frozen=True)
class Clip:
    """One episode or stretch of video. Its arrays are mapped when asked for, never loaded whole."""

    root: Path
    game: GameEntry
    entry: ClipEntry

    def __len__(self) -> int:
        return self.entry.frames

    def frames(self) -> np.ndarray:
        """uint8 (T, 84, 84)."""
        return self._map("frames", (len(self), *FRAME_SHAPE))

    def rewards(self) -> np.ndarray | None:
        """uint8 (T,): 1 where the score rose on the way to that frame."""
        return self._map("rewards", (len(self),)) if self.entry.has_rewards else None

    def actions(self) -> np.ndarray | None:
        """uint8 (T,): the joystick action that led to that frame."""
        return self._map("actions", (len(self),)) if self.entry.has_actions else None

    def _map(self, part: str, shape: tuple[int, ...]) -> np.ndarray:
        path = array_path(self.root, self.game, self.entry.name, part)
        try:
            array = np.load(path, mmap_mode="r")
        except (OSError, ValueError, EOFError) as error:
            raise DellError(f"{path} is missing or damaged: {error}.") from None
        if array.shape != shape or array.dtype != np.uint8:
            raise DellError(f"{path} holds {array.dtype} {array.shape}, but should hold uint8 {shape}.")
        return array


class Dataset:
    """The clips of one or more dataset folders, by game."""

    def __init__(self, clips: dict[str, list[Clip]]) -> None:
        self.clips = clips

    @classmethod
    def open(cls, *roots: Path) -> "Dataset":
        """Open folders as one dataset, checking that every array is whole."""
        by_key: dict[str, list[Clip]] = {}
        for root in dict.fromkeys(roots):
            for game in read_meta(root).games:
                for entry in game.clips:
                    clip = Clip(root, game, entry)
                    clip.frames(), clip.rewards(), clip.actions()
                    by_key.setdefault(game_key(game.name), []).append(clip)
        return cls({by_key[key][0].game.name: by_key[key] for key in sorted(by_key)})

    @property
    def games(self) -> list[str]:
        return list(self.clips)

    @property
    def types(self) -> list[str]:
        return sorted({clip.game.type for clips in self.clips.values() for clip in clips if clip.game.type})

    def __len__(self) -> int:
        return sum(len(clip) for clips in self.clips.values() for clip in clips)

    def only(self, games: Sequence[str]) -> "Dataset":
        return Dataset({game: self.clips[game] for game in games})

    def fork_files(self) -> list[tuple[str, Path]]:
        """Each recording of forked play, with its game."""
        found = [
            (game, forks_path(clip.root, clip.game, name))
            for game, clips in self.clips.items()
            for clip in clips
            for name in clip.game.forks
        ]
        return list(dict.fromkeys(found))

    def forked_plays(self) -> Iterator[ForkedPlay]:
        """One at a time, since each takes about 150 MB."""
        return (read_forks(path) for _, path in self.fork_files())

    def fingerprint(self) -> str:
        """Changes when clips or forks come or go. Their names are made from their sources."""
        listing: list[tuple] = [
            (game, clip.entry.name, len(clip)) for game, clips in self.clips.items() for clip in clips
        ]
        listing += [(game, path.stem) for game, path in self.fork_files()]
        return hashlib.sha256(repr(listing).encode()).hexdigest()[:16]

    def sample(self, count: int, rng: np.random.Generator, length: int = 1) -> np.ndarray:
        """Runs of consecutive frames, uint8 (count, length, 84, 84)."""
        runs = np.empty((count, length, *FRAME_SHAPE), np.uint8)
        for rows, clip, steps in self.stretches(count, rng, length):
            runs[rows] = clip.frames()[steps]
        return runs

    def stretches(
        self, count: int, rng: np.random.Generator, length: int
    ) -> Iterator[tuple[np.ndarray, Clip, np.ndarray]]:
        """`count` runs, with every game equally likely: n of their numbers, a clip, and (n, length) steps in it."""
        owners = rng.integers(len(self.clips), size=count)
        for index, clips in enumerate(self.clips.values()):
            sizes = np.array([len(clip) for clip in clips])
            rows = np.flatnonzero(owners == index)
            chosen = rng.choice(len(clips), len(rows), p=sizes / sizes.sum())
            for which in np.unique(chosen):
                mine = rows[chosen == which]
                starts = rng.integers(max(sizes[which] - length, 0) + 1, size=len(mine))
                yield mine, clips[which], np.minimum(starts[:, None] + np.arange(length), sizes[which] - 1)
