"""What an environment plugin implements. The Atari emulator is one."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from gymnasium.vector import VectorEnv

from dellcli.errors import DellError

ACTIONS = 18
FRAME_SKIP = 4
MAX_FRAMES = 108_000

GYM_SUFFIX = re.compile(r"(-ram)?(NoFrameskip|Deterministic)?-v\d+$", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Game:
    name: str  # letters, digits, - and _
    type: str = "other"
    description: str = ""
    published_max: float | None = None  # the score that counts as 1. Without it, the game's scores stay raw
    max_source: str | None = None  # where that figure comes from


@dataclass(frozen=True, kw_only=True)
class EnvRequest:
    """Later versions may add fields."""

    game: Game
    num_envs: int
    threads: int  # the cores that it may keep busy
    max_steps: int  # after which an episode is truncated
    full_screen: bool  # if not, DeLL shrinks the frames to 84x84, unless they come at that size
    protocol: str  # "dell" or "atari-100k"
    shared_threads: int = 1  # the cores that it shares with other environments, which are sent their steps with it
    delay: int = 0  # frames by which actions are late, if the environment `has_frames`


class Environment:
    """A family of games. Their actions are numbered as Atari's joystick is, from 0 to 17."""

    has_frames = False  # if so, it makes actions late itself. DeLL delays any other's by whole steps

    def games(self) -> Sequence[Game]:
        raise NotImplementedError

    def actions(self, game: Game) -> tuple[int, ...]:
        """Those that the game uses. It must accept the others too."""
        raise NotImplementedError

    def make(self, request: EnvRequest) -> VectorEnv:
        """Grey uint8 (N, H, W) frames, and resets in the step that ends an episode, with `final_obs` in the info.

        `reset` gets a list of seeds, which must fix all that follows. The info may hold `lives`. If there are
        `send` and `recv`, the two halves of `step`, DeLL uses them to play several episodes at once.
        """
        raise NotImplementedError

    def find(self, name: str) -> Game | None:
        """The game that `name` means. An exact name wins, and one that could mean several is refused."""
        games = self.games()
        found = [game for game in games if game.name == name.strip()]
        found = found or [game for game in games if game_key(game.name) == game_key(name)]
        found = found or [game for game in games if _differ_by_a_suffix(game.name, name)]
        if len(found) > 1:
            raise DellError(f"'{name}' could mean {' or '.join(game.name for game in found)}. Give the exact name.")
        return found[0] if found else None

    def variants(self, game: Game) -> Sequence[Game]:
        """All the forms of the game that `find` knows."""
        return [game]


def frame_limit(episode_steps: int | None) -> int:
    return episode_steps * FRAME_SKIP if episode_steps else MAX_FRAMES


def game_key(name: str) -> str:
    """As `spelling_key`, but it tells Catch-v0 from Catch-v1."""
    return spelling_key(name) + _suffix(name)


def _suffix(name: str) -> str:
    found = GYM_SUFFIX.search(name.strip())
    return found[0].casefold() if found else ""


def _differ_by_a_suffix(one: str, other: str) -> bool:
    """Only one of them has it. Two versions are two games."""
    return spelling_key(one) == spelling_key(other) and not (_suffix(one) and _suffix(other))


def spelling_key(name: str) -> str:
    """What all the spellings of a name have in common, with or without a suffix of gymnasium's."""
    bare = unicodedata.normalize("NFKC", GYM_SUFFIX.sub("", name.strip())).casefold().removeprefix("ale/")
    # Marks are kept: in Thai and other scripts they are the vowels and tones that tell words apart.
    return "".join(each for each in bare if unicodedata.category(each).startswith(("L", "M", "Nd", "Nl")))
