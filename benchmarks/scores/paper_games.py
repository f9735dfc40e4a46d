"""One lesson of each of the paper's games that can be normalised, as in its Table 2."""

from functools import partial
from pathlib import Path
from statistics import fmean, median, stdev

from benchmarks.scores.default_run import SEEDS, default_agent
from benchmarks.tables import markdown, number, paragraphs
from dellcli.benchmark.references import Reference, shipped_references
from dellcli.benchmark.reports import read_report
from dellcli.config import AgentFlags
from dellcli.envs.games import PAPER_GAMES
from dellcli.experiments.eval_games import paper_table_2
from dellcli.experiments.single_game import learn_single_game
from dellcli.storage import workfolder
from dellcli.storage.files import Json
from dellcli.training.config import configure_training

USES = ["sprite"]
SEED = SEEDS[0]


def lesson(game: str) -> Json:
    config = configure_training(AgentFlags(threads=1, device="cpu"))
    return learn_single_game(game, config, SEED).model_dump(include={"scores", "learn_steps"})


def default_runs_lessons() -> dict[str, Json]:
    """The default agent shares nothing between games, so these are lessons of each game alone."""
    lessons = [session for session in read_report(default_agent()).sessions if session.mode == "learn"]
    return {each.game: each.model_dump(include={"scores", "learn_steps"}) for each in lessons}


def measure(folder: Path) -> Json:
    learned = default_runs_lessons()
    games = {}
    for game in PAPER_GAMES:
        reference = shipped_references()[game]
        if not reference.flaw():
            others = {"paper": paper_table_2()[game]["trained"], "reference": reference.model_dump()}
            ours = learned.get(game) or workfolder.once(folder, game, partial(lesson, game))
            games[game] = ours | others
    return {"seed": SEED, "games": games}


def normalised(result: Json) -> dict[str, list[float]]:
    """Our score and the paper's, in each game."""
    games = [(Reference(**game["reference"]), game) for game in result["games"].values()]
    return {
        "ours": [reference.normalise(fmean(game["scores"])) for reference, game in games],
        "paper": [reference.normalise(game["paper"]) for reference, game in games],
    }


def table(result: Json) -> str:
    rows = []
    for name, game in result["games"].items():
        scores = game["scores"]
        ours = f"{number(fmean(scores), 0)} ± {number(stdev(scores) / len(scores) ** 0.5, 0)}"
        rows.append([name, number(game["reference"]["min_reward"], 0), ours, number(game["paper"], 0)])
    for average in (fmean, median):
        title = "Normalised mean" if average is fmean else "Normalised median"
        rows.append([title, 0, *(f"**{number(average(scores))}**" for scores in normalised(result).values())])
    return paragraphs(
        markdown(["Game", "Random play", "`sprite`", "The paper"], rows),
        f"That is seed {result['seed']} alone, and ± is the standard error over {len(scores)} episodes.",
    )
