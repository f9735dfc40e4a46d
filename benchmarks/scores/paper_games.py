"""One lesson of each of the paper's games that can be normalised, as in its Table 2."""

from functools import partial
from pathlib import Path
from statistics import fmean, median

from benchmarks.scores.default_run import SEEDS, default_agent
from benchmarks.tables import markdown, mean_and_error, number, paragraphs, with_error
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
    references = shipped_references()
    published = paper_table_2()
    games = {}
    for game in PAPER_GAMES:
        reference = references[game]
        if not reference.flaw():
            others = {"paper": published[game]["trained"], "reference": reference.model_dump()}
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
        ours = with_error(mean_and_error(game["scores"]))
        rows.append([name, number(game["reference"]["min_reward"], 0), ours, number(game["paper"], 0)])
    columns = normalised(result).values()
    for title, average in (("Normalised mean", fmean), ("Normalised median", median)):
        rows.append([title, 0, *(f"**{number(average(scores))}**" for scores in columns)])
    episodes = min(len(game["scores"]) for game in result["games"].values())
    return paragraphs(
        markdown(["Game", "Random play", "`sprite`", "The paper"], rows),
        f"That is seed {result['seed']} alone, and ± is the standard error over {episodes} episodes.",
    )
