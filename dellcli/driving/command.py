"""From the flags of `dell agent drive` to its play. However that ends, the keys are let go and the agent is saved."""

import importlib.util
import logging
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from dellcli.agent.load import load_agent
from dellcli.config import DriveFlags
from dellcli.driving import sources
from dellcli.driving.loop import Connection, Driver
from dellcli.driving.scoreboard import Scoreboard
from dellcli.driving.sticks import Keys, OwnStick, Stick
from dellcli.envs.screen import CONSOLE
from dellcli.errors import DellError, validate
from dellcli.runtime.realtime import STEP_SECONDS, promptly
from dellcli.storage import files
from dellcli.storage.files import Json

log = logging.getLogger(__name__)

VIDEO, REPORT = "play.mp4", "report.json"
FIT_AT = (75, 300)  # the steps at which the fit is drawn, so that it can be looked at during the play
SHORTEST_LESSON = 8192  # steps


def drive(folder: Path | str, **flags: Any) -> Json:
    """Do what `dell agent drive` does, and return its report. `stick` and `new_game` may be functions."""
    given = validate(DriveFlags, flags, "drive")
    _check_outputs(given)
    with ExitStack() as stack:
        console = connect(given, stack)
        agent = _load(Path(folder), given, stack)
        driver = Driver(agent=agent, flags=given, console=console)
        failure = _play(driver, Path(folder))
    found = {"game": agent.game, "known": agent.known, "trouble": agent.trouble, "stopped_by": failure and str(failure)}
    found |= {"corners": None if agent.corners is None else agent.corners.round(1).tolist()}
    report = files.document("drive", found | driver.played.model_dump())
    if given.record:
        files.write_bytes(given.record / REPORT, files.to_json(report).encode())
    if isinstance(failure, DellError) and given.learn:
        raise DellError(f"{failure} The agent was saved.")
    if failure:
        raise failure
    return report


def connect(flags: DriveFlags, stack: ExitStack) -> Connection:
    """The stack closes it, and lets go of the stick."""
    if (flags.window or flags.region) and not all(map(importlib.util.find_spec, ("mss", "Xlib"))):
        raise DellError('Reading the screen needs the extra `drive`. In the checkout: pip install ".[drive]"')
    window = None
    if flags.window:
        from dellcli.driving.window import Window

        window = stack.enter_context(closing(Window(flags.window)))
    stick: Stick = Keys(window, flags.keys) if window and not flags.stick else OwnStick(flags.stick, flags.new_game)
    scoreboard = stack.enter_context(closing(Scoreboard(flags.score_box))) if flags.score_box else None
    if region := flags.region:
        pictures = sources.from_the_screen(lambda: region)
    elif flags.video_device:
        pictures = sources.from_a_device(flags.video_device)
    elif flags.video:
        pictures = sources.from_a_file(flags.video)
    else:
        assert window is not None
        pictures = sources.from_the_screen(window.box_on_screen)
    stack.callback(pictures.close)
    stack.callback(stick.hold, 0)
    return Connection(pictures=pictures, stick=stick, scoreboard=scoreboard, window=window)


def _check_outputs(flags: DriveFlags) -> None:
    if flags.record and (flags.record.is_file() or files.contents(flags.record)):
        raise DellError(f"{flags.record} is not an empty folder. Choose another for --record.")
    if flags.fit and flags.fit.suffix.lower() != ".png":
        raise DellError(f"--fit takes a name that ends in .png, unlike {flags.fit}.")


def _load(folder: Path, flags: DriveFlags, stack: ExitStack) -> Any:
    """A lesson is made to fit into the time, since its rates fall over its budget."""
    if not flags.learn:
        agent: Any = load_agent(folder, seed=flags.seed, corners=flags.corners)
        agent.steers = bool(flags.window or flags.stick)
    else:
        from dellcli.registry.catalogue import catalogue

        most = max(int(60 * flags.minutes / STEP_SECONDS), SHORTEST_LESSON) if flags.minutes else None
        usual = catalogue().preset("default").learn_steps
        steps = flags.learn_steps or min(most or usual, usual)
        agent = load_agent(folder, seed=flags.seed, corners=flags.corners, learn=True, learn_steps=steps, realtime=True)
    load_agent(folder)(np.zeros(CONSOLE, np.uint8))  # which compiles the player before the game is running
    if "torch" in sys.modules:
        from dellcli.runtime import compute

        stack.enter_context(compute.torch_threads(1))
    return agent


def _play(driver: Driver, folder: Path) -> Exception | None:
    """Returns what stopped it, unless that was its own end or the user."""
    flags, agent = driver.flags, driver.agent
    failure = None
    with ExitStack() as stack:
        film = _open_film(flags.record, stack) if flags.record else None

        def after_step(driver: Driver, action: int) -> None:
            if film:
                score = f", score {scoreboard.score}" if (scoreboard := driver.console.scoreboard) else ""
                doubt = "" if agent.known else " (unsure)"
                film.add([driver.picture], f"{agent.game or 'a new game'}{doubt}", f"action {action}{score}")
            if driver.played.steps in FIT_AT:
                _draw_fit(driver)

        driver.after_step = after_step
        try:
            with _ending_like_ctrl_c(), promptly():
                driver.run()
        except KeyboardInterrupt:
            pass
        except Exception as error:
            failure = error
        finally:
            try:
                driver.console.stick.hold(0)
            finally:
                if flags.learn:
                    _save(agent, folder)
        _draw_fit(driver)
    return failure


def _save(agent: Any, folder: Path) -> None:
    """If another program has changed the agent meanwhile, both are kept."""
    try:
        agent.save()
    except DellError:
        copy = Path(tempfile.mkdtemp(prefix=f"{folder.resolve().name}-driven-", dir=folder.resolve().parent))
        agent.save(copy)
        log.warning("Another program has changed %s, or is using it. What was learned here is in %s.", folder, copy)


def _open_film(folder: Path, stack: ExitStack) -> Any:
    from dellcli.agent.pictures.video import VideoWriter

    return stack.enter_context(VideoWriter.open(folder / VIDEO))


def _draw_fit(driver: Driver) -> None:
    flags = driver.flags
    if flags.fit and driver.played.steps:
        with files.replacing(flags.fit) as file:
            Image.fromarray(driver.agent.draw_fit(flags.score_box)).save(file, "PNG", compress_level=1)


@contextmanager
def _ending_like_ctrl_c() -> Iterator[None]:
    """For a kill, or a terminal that is closed. Only the main thread can take signals."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    usual = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
