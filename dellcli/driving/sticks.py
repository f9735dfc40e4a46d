"""Where the actions go: to the keys of a window, or to a function of the user's."""

import pkgutil
import runpy
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from dellcli.errors import DellError
from dellcli.rl.player.joystick import BUTTON_OF, DIRECTION_OF, DIRECTIONS

if TYPE_CHECKING:
    from dellcli.driving.window import Window

TAP_SECONDS = 0.15  # for which a key is held to start a game, and then let go


class Stick(Protocol):
    def hold(self, action: int) -> None:
        """One of the joystick's 18 actions, until the next. Action 0 lets go of everything."""

    def start_game(self) -> None: ...


class Keys:
    """`names` are those of the keys for up, down, left, right, fire and reset."""

    def __init__(self, window: "Window", names: Sequence[str]) -> None:
        self._window = window
        *self._codes, self._reset = map(window.key_code, names)
        self._held: set[int] = set()

    def hold(self, action: int) -> None:
        right, down = DIRECTIONS[DIRECTION_OF[action]]
        pressed = down < 0, down > 0, right < 0, right > 0, BUTTON_OF[action]
        self._press({code for code, is_down in zip(self._codes, pressed, strict=True) if is_down})

    def start_game(self) -> None:
        """Some games then wait for the button, which their policies may have no use for."""
        for codes in ({self._reset}, set(), {self._codes[-1]}, set()):
            self._press(codes)
            time.sleep(TAP_SECONDS)

    def _press(self, codes: set[int]) -> None:
        """A key counts as held from before it is sent until after it is let go, so that Ctrl-C leaves none down."""
        if codes - self._held and self._window.obstacle():
            codes = set()
        before = self._held
        self._held = before | codes
        for code in before - codes:
            self._window.send_key(code, is_down=False)
        for code in codes - before:
            self._window.send_key(code, is_down=True)
        self._held = codes


class OwnStick:
    """Without functions, the agent only watches."""

    def __init__(self, hold: Any, start_game: Any) -> None:
        self._hold = _function(hold, "--stick")
        self._start_game = _function(start_game, "--new-game")

    def hold(self, action: int) -> None:
        self._hold(action)

    def start_game(self) -> None:
        self._start_game()


def _function(given: Callable[..., Any] | str | None, flag: str) -> Callable[..., Any]:
    if not isinstance(given, str):
        return given or (lambda *arguments: None)
    place, _, name = given.strip().rpartition(":")
    try:
        is_file = place.endswith(".py")
        found = runpy.run_path(str(Path(place).expanduser()))[name] if is_file else pkgutil.resolve_name(given.strip())
    except (OSError, ImportError, AttributeError, KeyError, ValueError) as cause:
        raise DellError(f"{flag} takes FILE.py:FUNCTION or MODULE:FUNCTION, and cannot find {given}: {cause}") from None
    if not callable(found):
        raise DellError(f"{flag} takes FILE.py:FUNCTION or MODULE:FUNCTION, and {given} is not a function.")
    return found
