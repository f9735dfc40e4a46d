"""The README's figures, in words that need no manual."""

from statistics import fmean, median

from benchmarks.consoles._leads import mean_lead
from benchmarks.measurements import Measurement
from benchmarks.recognition import mappers
from benchmarks.scores.default_run import of_each_seed
from benchmarks.scores.paper_games import normalised
from benchmarks.tables import markdown, number, over_seeds

NAMES = ("scores/default_run", "scores/paper_games", "scores/stream", "consoles/desktop", "recognition/mappers")
SOURCES = [Measurement(name) for name in NAMES]


def headline() -> str:
    run, paper_games, stream, stella, recognition = (source.result() for source in SOURCES)
    games = normalised(paper_games)
    accuracy = mappers.accuracy(recognition, "cec-span")
    scores = of_each_seed(run, "final_TNMR_trimmed")
    minutes = fmean(run["seconds"]) / 60
    rows = {
        "How well does it play five games, after learning them in turn?": (
            f"**{over_seeds(scores)}** in the middle three games, over {len(scores)} seeds"
        ),
        "What does that take?": (
            f"**{minutes:.0f} minutes** on {run['provenance']['hardware']['cores']} cores, "
            f"for an agent of {fmean(of_each_seed(run, 'MS')):.1f} MB"
        ),
        "How does it compare with the paper, on the paper's ten games?": (
            f"**{number(median(games['ours']))}** against {number(median(games['paper']))}, as medians on one seed"
        ),
        f"How often does it tell which of {mappers.WAYS} games is on, from one frame?": f"**{accuracy:.0%}**",
        "How far above random play is it in another emulator, in real time?": (
            f"**{mean_lead(stella)}** times as far as in its own, on one seed"
        ),
        "How well does it play eight harder games, which change unannounced and answer late?": (
            f"Only **{number(stream['report']['metrics']['last_cycle_score'])}**, as the median on one seed"
        ),
    }
    return markdown(["Question", "Answer"], rows.items())
