"""The paper's Table 1: how well each mapper tells the unseen games apart."""

from pathlib import Path

from benchmarks.tables import markdown, number, paragraphs
from dellcli.config import AgentFlags
from dellcli.experiments.eval_mapper import eval_mapper
from dellcli.storage.files import Json

MAPPERS = ("cec-span", "cec", "meta", "nearest")
USES = ["encoder:sprites", "selector:herding", "environment:atari", *(f"mapper:{name}" for name in MAPPERS)]
WAYS = 20
SESSION_RATES = {
    "accuracy": "Named right",
    "missed_new": "A new game taken for a known one",
    "false_unknown": "A known game called unknown",
}
# Table 1 of Lekkala et al., at five shots, by the number of games.
PAPER = {"cec": {5: 0.79, 10: 0.80, 20: 0.81}, "meta": {5: 0.93, 10: 0.84, 20: 0.75, 30: 0.56}}


def measure(folder: Path) -> Json:
    mappers = {}
    for name in MAPPERS:
        report, _ = eval_mapper([], AgentFlags(mapper=name, threads=1, out=folder / name), [])
        mappers[name] = {row.ways: row.model_dump() for row in report.rows}
    return {"mappers": mappers}


def accuracy(result: Json, mapper: str, ways: int = WAYS) -> float:
    """On single frames, at five shots."""
    return result["mappers"][mapper][str(ways)]["frames"]["5"]["value"]


def table(result: Json) -> str:
    sizes = [*map(int, result["mappers"][MAPPERS[0]])]
    frames, sessions = [], []
    for name, rows in result["mappers"].items():
        cells = [f"`{name}`"]
        for ways in sizes:
            ours = number(accuracy(result, name, ways), 3) if str(ways) in rows else ""
            paper = PAPER.get(name, {}).get(ways)
            cells.append(f"{ours} ({paper:.2f})" if paper else ours)
        frames.append(cells)
        rates = rows[str(WAYS)]["sessions"]
        sessions.append([f"`{name}`", *(number(rates[key]["value"], 3) for key in SESSION_RATES)])
    return paragraphs(
        markdown(["Single frames named right", *(f"{ways} games" for ways in sizes)], frames),
        markdown([f"Sessions, among {WAYS} games", *SESSION_RATES.values()], sessions),
    )
