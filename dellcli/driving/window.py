"""A desktop emulator's window, on X11.

Keys are sent to the window itself, and never through the keyboard. So none can reach another program, or stay down in
one, whatever happens to this process.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from Xlib import XK, X, display, error
from Xlib.protocol import event

from dellcli.config import Box
from dellcli.errors import DellError

GONE = (error.BadWindow, error.BadDrawable, error.ConnectionClosedError)


class Window:
    def __init__(self, title: str) -> None:
        try:
            self._display = display.Display()
        except (error.DisplayError, OSError) as cause:
            raise DellError(f"--window needs an X11 display ({cause}). Elsewhere, use --region with --stick.") from None
        self._root = self._display.screen().root
        self._window, self.title = self._only_one_called(title)

    def box_on_screen(self) -> Box:
        """Where it is now. It is cut to what can be read, which is a pixel at least."""
        left, top, right, bottom = self._box()
        screen = self._root.get_geometry()
        left = min(max(left, 0), screen.width - 1)
        top = min(max(top, 0), screen.height - 1)
        return left, top, min(max(right, left + 1), screen.width), min(max(bottom, top + 1), screen.height)

    def obstacle(self) -> str | None:
        """Why it cannot be played at the moment, if it cannot. One that was closed is an error."""
        try:
            cause = self._obstacle()
        except GONE:
            raise DellError(f"The window '{self.title}' was closed.") from None
        return cause and f"The window '{self.title}' {cause}"

    def activate(self) -> None:
        """Ask for it to be raised and given the focus. A window manager has the last word."""
        wish = event.ClientMessage(
            window=self._window, client_type=self._atom("_NET_ACTIVE_WINDOW"), data=(32, [2, X.CurrentTime, 0, 0, 0])
        )
        self._root.send_event(wish, X.SubstructureRedirectMask | X.SubstructureNotifyMask)
        self._window.set_input_focus(X.RevertToParent, X.CurrentTime, onerror=error.CatchError())
        self._display.sync()

    def key_code(self, name: str) -> int:
        """Of a key by its X11 name, in any case."""
        symbols = (XK.string_to_keysym(each) for each in (name, name.lower(), name.capitalize()))
        if not (code := self._display.keysym_to_keycode(next(filter(None, symbols), 0))) or not name:
            raise DellError(f"There is no key called '{name}'. Use X11's names, such as Up, space, z or F2.")
        return int(code)

    def send_key(self, code: int, is_down: bool) -> None:
        kind = event.KeyPress if is_down else event.KeyRelease
        places = {"root_x": 0, "root_y": 0, "event_x": 0, "event_y": 0, "same_screen": 1}
        windows = {"root": self._root, "window": self._window, "child": X.NONE}
        with suppress(*GONE):
            key = kind(time=X.CurrentTime, detail=code, state=0, **windows, **places)
            self._window.send_event(key, X.KeyPressMask | X.KeyReleaseMask, onerror=error.CatchError())
            self._display.flush()

    def close(self) -> None:
        with suppress(*GONE):
            self._display.sync()
            self._display.close()

    def _box(self) -> Box:
        size = self._window.get_geometry()
        corner = self._root.translate_coords(self._window, 0, 0)
        return corner.x, corner.y, corner.x + size.width, corner.y + size.height

    def _obstacle(self) -> str | None:
        if self._window.get_attributes().map_state != X.IsViewable:
            return "is hidden"
        box = self._box()
        if box != self.box_on_screen():
            return "is partly off the screen"
        stack = self._root.query_tree().children  # from the bottom up
        if any(_covers(other, box) for other in stack[stack.index(_ancestry(self._window)[-1]) + 1 :]):
            return "is covered"
        return None if self._has_focus() else "does not have the focus"

    def _has_focus(self) -> bool:
        focus = self._display.get_input_focus().focus
        with suppress(error.BadWindow):
            return not isinstance(focus, int) and self._window in _ancestry(focus)
        return False

    def _only_one_called(self, title: str) -> tuple[Any, str]:
        """A whole title wins over part of one."""
        titled = list(self._titled(self._root))
        wanted = title.strip().casefold()
        found = [each for each in titled if each[1].casefold() == wanted]
        found = found or [each for each in titled if wanted in each[1].casefold()]
        if len(found) == 1:
            return found[0]
        listed = "".join(f"\n  {name!r}" for _, name in found or titled)
        if found:
            raise DellError(
                f"{len(found)} windows have '{title}' in their titles. Give more of one, or close the rest:{listed}"
            )
        raise DellError(
            f"No window has '{title}' in its title. " + (f"These are open:{listed}" if titled else "None is open.")
        )

    def _titled(self, parent: Any) -> Iterator[tuple[Any, str]]:
        """The windows on show that have titles. A window manager's frame may repeat the title of the one inside it."""
        for child in parent.query_tree().children:
            with suppress(*GONE):
                if child.get_attributes().map_state == X.IsViewable:
                    inner = list(self._titled(child))
                    name = child.get_full_text_property(self._atom("_NET_WM_NAME")) or child.get_wm_name()
                    yield from inner or ([(child, str(name))] if name else [])

    def _atom(self, name: str) -> int:
        return int(self._display.get_atom(name))


def _ancestry(window: Any) -> list[Any]:
    """The window, and those that hold it, short of the root."""
    tree = window.query_tree()
    return [window, *_ancestry(tree.parent)] if tree.parent and tree.parent != tree.root else [window]


def _covers(other: Any, box: Box) -> bool:
    with suppress(*GONE):
        attributes = other.get_attributes()
        if attributes.map_state == X.IsViewable and attributes.win_class == X.InputOutput:
            at = other.get_geometry()
            return at.x < box[2] and at.x + at.width > box[0] and at.y < box[3] and at.y + at.height > box[1]
    return False
