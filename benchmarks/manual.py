"""Writing the results into the README, the manual and the leaderboard.

A page marks a result's place with a line `<!-- result: NAME -->`, and a later line `<!-- end -->`.
"""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import dellcli
from benchmarks.headline import SOURCES, headline
from benchmarks.leaderboard import REPORTS
from benchmarks.measurements import HOME, ROOT, Measurement
from benchmarks.tables import paragraphs

PLACE = re.compile(r"(<!-- result: (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
LEADERBOARD = HOME / "leaderboard.md"


def pages() -> list[Path]:
    return [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def figures(name: str, page: Path) -> str:
    """A result's table, and where it comes from."""
    if name == "headline":
        return paragraphs(headline(), *_warning(SOURCES))
    measurement = Measurement(name)
    result = measurement.result()
    link = Path(os.path.relpath(measurement.path, page.parent)).as_posix()
    version = result["provenance"]["packages"]["dellcli"]
    hardware = result["provenance"]["hardware"]
    machine = f"{hardware['cores']} {hardware['machine']} cores"
    source = f"*This is [`{name}`]({link}), from DeLL {version} on {machine}.*"
    return f"{measurement.module.table(result)}\n\n{paragraphs(source, *_warning([measurement]))}"


def _warning(sources: Iterable[Measurement]) -> list[str]:
    changes = dict.fromkeys(change for source in sources for change in source.changes())
    return [f"**These figures are out of date: {'; '.join(changes)}.**"] if changes else []


def with_figures(page: Path) -> str:
    text = page.read_text(encoding="utf-8")
    return PLACE.sub(lambda place: f"{place[1]}\n{figures(place[2], page)}\n\n{place[3]}", text)


def leaderboard() -> str:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / LEADERBOARD.name
        dellcli.compare(REPORTS, out=path)
        return path.read_text(encoding="utf-8")


def rewritten() -> dict[Path, str]:
    """The new text of each page that differs from its results."""
    texts = {page: with_figures(page) for page in pages()} | {LEADERBOARD: leaderboard()}
    return {page: text for page, text in texts.items() if text != page.read_text(encoding="utf-8")}
