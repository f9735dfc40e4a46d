"""What an environment plugin implements. The Atari emulator is one."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from gymnasium.vector import VectorEnv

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


class Environment:
    """A family of games. Their actions are numbered as Atari's joystick is, from 0 to 17."""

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
        return next((game for game in self.games() if spelling_key(game.name) == spelling_key(name)), None)

    def variants(self, game: Game) -> Sequence[Game]:
        """All the forms of the game that `find` knows."""
        return [game]


def spelling_key(name: str) -> str:
    """What all the spellings of a name have in common."""
    bare = unicodedata.normalize("NFKC", GYM_SUFFIX.sub("", name.strip())).casefold().removeprefix("ale/")
    # Marks are kept: in Thai and other scripts they are the vowels and tones that tell words apart.
    return "".join(each for each in bare if unicodedata.category(each).startswith(("L", "M", "Nd", "Nl")))
