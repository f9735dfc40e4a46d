"""The Atari-100k benchmark (Kaiser et al., 2020): its rules, its scale and its published results."""

from dataclasses import replace

import numpy as np

from dellcli.benchmark.references import Reference, human_normalised
from dellcli.benchmark.statistics import interquartile_mean
from dellcli.config import AgentFlags
from dellcli.envs.games import human_table
from dellcli.errors import DellError
from dellcli.experiments.records import GameRow, HumanSummary
from dellcli.training.config import TrainingConfig, configure_training

STEPS, EPISODES = 100_000, 100

# As re-measured by Agarwal et al. (NeurIPS 2021).
PUBLISHED = {
    "CURL": HumanSummary(mean=0.261, median=0.092, iqm=0.113, games=26),
    "SimPLe": HumanSummary(mean=0.332, median=0.134, iqm=0.130, games=26),
    "Data-efficient Rainbow": HumanSummary(mean=0.350, median=0.189, iqm=0.183, games=26),
    "DrQ(ε)": HumanSummary(mean=0.465, median=0.313, iqm=0.280, games=26),
    "SPR": HumanSummary(mean=0.616, median=0.396, iqm=0.337, games=26),
}


def configure(games: list[str], flags: AgentFlags) -> TrainingConfig:
    if unknown := [game for game in games if game not in human_table()]:
        raise DellError(f"Atari-100k normalises by human scores, and none is known for {', '.join(unknown)}.")
    if flags.screen != "clean":
        raise DellError("Atari-100k is played on clean screens. Leave out --screen or --protocol.")
    training = configure_training(flags)
    if training.learn_steps > STEPS:
        raise DellError(f"Atari-100k allows {STEPS:,} steps, not {training.learn_steps:,}.")
    episodes = EPISODES if (flags.episodes, flags.preset) == (None, "default") else training.episodes
    return replace(training, protocol="atari-100k", episodes=episodes)


def references(games: list[str]) -> dict[str, Reference]:
    """Both ends of the scale are published ones, so nothing is measured."""
    unmeasured = {"min_deviation": 0, "min_episodes": 0, "max_source": "a human tester (DQN Zoo)"}
    return {
        game: Reference.model_validate(
            unmeasured | {"min_reward": row["random"], "idle_reward": row["random"], "max_reward": row["human"]}
        )
        for game, row in human_table().items()
        if game in games
    }


def human_summary(rows: list[GameRow]) -> HumanSummary | None:
    """As Agarwal et al. define them: the median is over the games' means, and the IQM over every run of every game."""
    known = [row for row in rows if row.human_normalised is not None]
    if not known:
        return None
    scores = np.array([[human_normalised(row.name, score) for score in row.trained_by_seed] for row in known])
    return HumanSummary(
        mean=scores.mean(),
        median=float(np.median(scores.mean(1))),
        iqm=interquartile_mean(scores),
        games=len(known),
    )
