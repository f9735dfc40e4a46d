"""The default run's agent on a simulated video capture, and in a window that a camera sees."""

from functools import partial
from pathlib import Path

from benchmarks.consoles._leads import compared, deployed, mean_lead, played
from benchmarks.scores.default_run import default_agent
from benchmarks.tables import markdown, number, paragraphs, with_error
from dellcli.storage.files import Json

USES = ["sprite"]
EPISODES = 8
SCREENS = ("video", "window")


def on_screen(agent: Path, screen: str, game: str) -> Json:
    return {"agent": played(partial(deployed, agent), game, screen, EPISODES)}


def measure(folder: Path) -> Json:
    agent = default_agent()
    screens = {screen: compared(agent, folder / screen, partial(on_screen, agent, screen)) for screen in SCREENS}
    return {"episodes": EPISODES} | screens


def table(result: Json) -> str:
    video, window = (result[screen] for screen in SCREENS)
    rows = []
    for game, row in video["games"].items():
        cells = [game, with_error(row["at_home"]["random"]), with_error(row["at_home"]["agent"])]
        for there in (row, window["games"][game]):
            cells += [with_error(there["agent"]), number(there["lead_kept"])]
        rows.append(cells)
    rows.append(["Mean", "", "", "", f"**{mean_lead(video)}**", "", f"**{mean_lead(window)}**"])
    return paragraphs(
        markdown(["Game", "Random play", "Clean", "`video`", "Lead kept", "`window`", "Lead kept"], rows),
        f"Each score on a capture is of {result['episodes']} episodes.",
    )
